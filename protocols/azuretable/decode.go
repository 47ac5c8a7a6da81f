package azuretable

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// maxRowName is the longest that a row's two keys can be together. A longer name is digested.
const maxRowName = 2<<10 + 1

// call is one request that is understood.
type call struct {
	*relay
	req   *httprelay.Request
	batch bool
	ops   []*operation // at least one
	// written holds the state that each operation leaves its ownership row in.
	written []rowState
	shifted time.Duration // added to the times that it wrote
}

// Decode implements httprelay.Service.
func (r *relay) Decode(req *httprelay.Request) httprelay.Call {
	c := &call{relay: r, req: req, batch: r.isBatch(req)}
	e, err := c.describe()
	if err != nil {
		req.NotUnderstood(err.Error())
		return httprelay.Call{Event: wire.Event{Native: httprelay.Name(req.Method)}}
	}
	decoded := httprelay.Call{Event: e, Reply: c.reply, Shift: c.shiftReply}
	if e.Op != wire.List {
		decoded.Fake = c.fake
	}
	// A signature that covers Content-MD5 would not survive a change to the body.
	if c.concernsOwnership() && e.Op != wire.List && e.Op != wire.Settle && req.Header.Get("Content-MD5") == "" {
		decoded.ShiftRequest = c.shiftRequest
	}
	return decoded
}

func (r *relay) isBatch(req *httprelay.Request) bool {
	return req.Method == http.MethodPost && r.resource(req) == "$batch"
}

// concernsOwnership reports whether the call reads or writes rows that record ownership.
func (c *call) concernsOwnership() bool {
	first := c.ops[0]
	return c.ownership.covers(first.table) && (first.key != nil || first.native == "QueryEntities")
}

func (c *call) describe() (wire.Event, error) {
	if err := c.readOperations(); err != nil {
		return wire.Event{}, err
	}
	e := c.event()
	if c.concernsOwnership() {
		if err := c.describeOwnership(&e); err != nil {
			return wire.Event{}, err
		}
	}
	if e.Op == wire.Publish {
		e.Can |= wire.CanDuplicate
	}
	return e, nil
}

func (c *call) readOperations() (err error) {
	if c.batch {
		c.ops, err = c.readBatch(c.req)
		return err
	}
	o, err := c.identify(c.req, func() []byte { return bodyOf(&c.req.Message) })
	c.ops = []*operation{o}
	return err
}

// bodyOf returns nil for a body that can't be read. httprelay reports that.
func bodyOf(m *httprelay.Message) []byte {
	body, _ := m.Body()
	return body
}

// event describes the request. A batch is a delete only if all its parts are.
func (c *call) event() wire.Event {
	e := wire.Event{Op: c.ops[0].op, Native: c.ops[0].native, Entity: c.ops[0].table}
	for _, o := range c.ops {
		if o.op != e.Op {
			e.Op = wire.Publish
		}
		if o.key != nil {
			e.Items = append(e.Items, wire.Item{Partition: c.rowName(*o.key), ETag: c.condition(o)})
		}
		if o.conditional() {
			e.Can |= wire.CanAge
		}
	}
	if c.batch {
		e.Native = "Batch"
	}
	if e.Op == wire.Settle {
		e.Outcome = wire.Complete
	}
	return e
}

func (c *call) rowName(key rowKey) string {
	name := key.String()
	if len(name) > maxRowName {
		return c.Hop.Digest([]byte(name))
	}
	return name
}

// condition returns the ETag that a write needs its row to have, or "" for any.
func (c *call) condition(o *operation) string {
	switch {
	case o.native == "InsertEntity":
		return azurestorage.NoETag
	case o.conditional():
		return c.etag(o.header.Get("If-Match"))
	default:
		return ""
	}
}

// etag digests an ETag. SDKs differ in whether they escape the colons in one.
func (c *call) etag(text string) string {
	if text == "" {
		return ""
	}
	return c.Hop.Digest([]byte(strings.ReplaceAll(text, "%3A", ":")))
}

// etagAt returns the ETag of a row that was written at a time.
func etagAt(timestamp string) string { return `W/"datetime'` + url.QueryEscape(timestamp) + `'"` }

func (c *call) reply(resp *httprelay.Response, e *wire.Event) {
	if !resp.OK() {
		return
	}
	results, err := c.results(resp)
	if err != nil {
		resp.NotUnderstood(err.Error())
		return
	}
	if i := slices.IndexFunc(results, result.failed); i >= 0 {
		e.Code = errorCode(results[i].status, results[i].header, results[i].body)
		e.Refusal, e.Uncertain = c.Classify(results[i].status, e.Code), results[i].status == http.StatusInternalServerError
		return
	}
	for i := range e.Items {
		e.Items[i].ETag = c.etag(results[i].header.Get("ETag"))
	}
	switch {
	case e.Op != wire.List:
		c.rememberWritten(e)
	case e.Group != "":
		if e.Items, err = c.listedRows(results[0].body); err != nil {
			resp.NotUnderstood(err.Error())
		}
	}
	if e.Op == wire.List {
		e.Can |= wire.CanAge
	}
}

// results returns the answer to each operation, or for a failed batch the one that failed.
func (c *call) results(resp *httprelay.Response) ([]result, error) {
	if c.batch {
		return readBatchResults(resp, len(c.ops))
	}
	only := result{status: resp.Status, header: resp.Header}
	if c.concernsOwnership() {
		only.body = bodyOf(&resp.Message)
	}
	return []result{only}, nil
}

func (c *call) shiftRequest(by time.Duration) {
	c.shifted = by
	for _, o := range c.ops {
		row, _ := readObject(o.body)
		row.shift(by, c.ownership.timeColumns()...)
	}
}

// shiftReply shifts the service's own times, and those in the columns of ownership rows.
func (c *call) shiftReply(resp *httprelay.Response, by time.Duration) {
	azurestorage.ShiftHeaders(resp, by)
	var bodies [][]byte
	if c.batch {
		results, _ := readBatchResults(resp, len(c.ops))
		for _, r := range results {
			bodies = append(bodies, r.body)
		}
	} else if strings.Contains(resp.Header.Get("Content-Type"), "json") {
		bodies = [][]byte{bodyOf(&resp.Message)}
	}
	for _, body := range bodies {
		rows, _ := readRows(body)
		for _, row := range rows {
			c.shiftRow(row, by)
		}
	}
}

func (c *call) shiftRow(row object, by time.Duration) {
	if _, hasETag := row["odata.etag"]; hasETag { // else an SDK makes the ETag from the Timestamp
		row.shift(by, "Timestamp")
	}
	if c.concernsOwnership() {
		row.shift(by, c.ownership.timeColumns()...)
	}
}

package azureblob

import (
	"net/http"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// call is one request that is understood.
type call struct {
	*relay
	operation
	req    *httprelay.Request
	target target
	// isLeaseOp marks an operation on the lease itself, not one under it.
	isLeaseOp bool
}

// target is a blob, or a container when it has no blob.
type target struct{ container, blob string }

// Decode says what a request is, from its head alone: a blob's content is never read.
func (r *relay) Decode(req *httprelay.Request) httprelay.Call {
	c := &call{relay: r, req: req}
	c.target.container, c.target.blob = r.Resource(req)
	if !c.identify() {
		return httprelay.Call{
			Event: wire.Event{Native: httprelay.Name(req.Method), Entity: c.target.container},
			Shift: azurestorage.ShiftHeaders,
		}
	}
	decoded := httprelay.Call{Event: c.event(), Reply: c.reply, Shift: azurestorage.ShiftHeaders}
	if c.success != 0 {
		decoded.Fake = c.fake
	}
	if strings.HasPrefix(c.native, "List") {
		decoded.Shift = shiftListing
	}
	return decoded
}

// identify finds the operation, and reports whether it is a known one.
func (c *call) identify() (known bool) {
	query := c.req.URL.Query()
	at := route{onBlob, c.req.Method, strings.ToLower(query.Get("comp"))}
	switch {
	case c.target.container == "":
		at.level = onAccount
	case strings.EqualFold(query.Get("restype"), "container"):
		at.level = onContainer
	case c.target.blob == "":
		c.target = target{"$root", c.target.container}
	}
	switch {
	case at.method == http.MethodPut && at.comp == "lease":
		c.operation, c.isLeaseOp = leaseOperations[strings.ToLower(c.header("x-ms-lease-action"))]
		return c.isLeaseOp
	case at == route{onBlob, http.MethodPut, ""} && c.header("x-ms-copy-source") != "":
		c.operation, known = copyBlob, true
	default:
		c.operation, known = operations[at]
	}
	return known
}

func (c *call) header(name string) string { return c.req.Header.Get(name) }

func (c *call) event() wire.Event {
	e := wire.Event{Op: c.op, Native: c.native, Entity: c.target.container, Outcome: c.outcome}
	item := wire.Item{Partition: c.target.blob, ETag: c.etag(c.header("If-Match")), Lock: c.lock(c.header("x-ms-lease-id"))}
	if c.isLeaseOp {
		c.describeLease(&e, &item)
	}
	if item != (wire.Item{}) {
		e.Items = []wire.Item{item}
	}
	if c.op != wire.List && c.header("If-Match")+c.header("If-None-Match") != "" {
		e.Can |= wire.CanAge
	}
	switch c.native {
	case "ListBlobs":
		c.describeListRequest(&e)
	case "PutBlob", "SetBlobMetadata":
		c.describeRecord(&e)
	}
	if e.Op == wire.Publish {
		e.Can |= wire.CanDuplicate
	}
	return e
}

func (c *call) reply(resp *httprelay.Response, e *wire.Event) {
	e.Log = e.Op == wire.Settle && e.Group != ""
	if !resp.OK() {
		return
	}
	if c.op == wire.List {
		e.Can |= wire.CanAge
	}
	switch {
	case c.native == "ListBlobs":
		c.describeListReply(resp, e)
	case len(e.Items) == 1:
		e.Items[0].ETag = c.etag(resp.Header.Get("ETag"))
		c.trackLease(resp, &e.Items[0])
	}
}

// etag returns an ETag without its quotes, which a listing may leave out.
func (c *call) etag(text string) string {
	if text == "*" {
		return ""
	}
	return c.nameOrDigest(strings.Trim(text, `"`))
}

// nameOrDigest returns text that has the form of a name, and a digest of any other.
func (c *call) nameOrDigest(text string) string {
	if httprelay.Name(text) == text {
		return text
	}
	return c.Hop.Digest([]byte(text))
}

func shiftListing(resp *httprelay.Response, by time.Duration) {
	azurestorage.ShiftHeaders(resp, by)
	if !strings.Contains(resp.Header.Get("Content-Type"), "xml") {
		return
	}
	if body, ok := resp.Body(); ok {
		resp.SetBody(azurestorage.ShiftElements(body, by, "Last-Modified", "Creation-Time", "LastAccessTime"))
	}
}

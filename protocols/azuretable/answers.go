package azuretable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Refusal implements httprelay.Service. The service may give an error's code only in its body.
func (r *relay) Refusal(resp *httprelay.Response) (wire.Refusal, string) {
	if resp.Status < http.StatusBadRequest {
		return wire.Accepted, ""
	}
	code := errorCode(resp.Status, resp.Header, bodyOf(&resp.Message))
	return r.Classify(resp.Status, code), code
}

func errorCode(status int, header http.Header, body []byte) string {
	var failure struct {
		Error struct{ Code string } `json:"odata.error"`
	}
	_ = json.Unmarshal(body, &failure) // a gateway's error has no such body
	return cmp.Or(httprelay.Name(header.Get("x-ms-error-code")), httprelay.Name(failure.Error.Code), strconv.Itoa(status))
}

// rowErrors are the statuses with which one part of a batch fails. Other errors refuse the request itself.
var rowErrors = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusPreconditionFailed}

// Refuse implements httprelay.Service. As from the service, a row's error in a batch
// comes inside a 202. It is given for the first part.
func (r *relay) Refuse(req *httprelay.Request, code string) *httprelay.Response {
	name, status := r.Find(code)
	if !r.isBatch(req) || name == "" || !slices.Contains(rowErrors, status) {
		return r.Service.Refuse(req, code)
	}
	header := http.Header{"Content-Type": {azurestorage.JSONType}, "X-Ms-Error-Code": {name}}
	return r.answerBatch(req, result{status, header, azurestorage.JSONError(name, "0:")})
}

func (r *relay) answerBatch(req *httprelay.Request, results ...result) *httprelay.Response {
	batch, changeset := "batchresponse_"+httprelay.NewID(), "changesetresponse_"+httprelay.NewID()
	body := fmt.Appendf(nil, "--%s\r\nContent-Type: multipart/mixed; boundary=%s\r\n\r\n", batch, changeset)
	for _, inner := range results {
		body = fmt.Appendf(body, "--%s\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n", changeset)
		body = fmt.Appendf(body, "HTTP/1.1 %d %s\r\nDataServiceVersion: 3.0;\r\n", inner.status, http.StatusText(inner.status))
		for _, name := range slices.Sorted(maps.Keys(inner.header)) {
			body = fmt.Appendf(body, "%s: %s\r\n", headerSpelling(name), inner.header.Get(name))
		}
		body = fmt.Appendf(body, "\r\n%s\r\n", inner.body)
	}
	body = fmt.Appendf(body, "--%s--\r\n--%s--\r\n", changeset, batch)
	return r.Answer(req, http.StatusAccepted, body, "Content-Type", "multipart/mixed; boundary="+batch)
}

// headerSpelling writes a header's name as the service does, since SDKs search a batch's reply as text.
func headerSpelling(name string) string {
	return cmp.Or(map[string]string{"Etag": "ETag", "X-Ms-Error-Code": "x-ms-error-code"}[name], name)
}

// fake makes up the service's answer to a request that succeeded.
func (c *call) fake() *httprelay.Response {
	timestamp := c.Time().UTC().Format(wholeSeconds + ".0000000Z")
	results := make([]result, len(c.ops))
	for i, o := range c.ops {
		results[i] = o.success(timestamp)
	}
	if c.batch {
		return c.answerBatch(c.req, results...)
	}
	resp := c.Answer(c.req, results[0].status, results[0].body)
	for name := range results[0].header {
		resp.SetHeader(headerSpelling(name), results[0].header.Get(name))
	}
	return resp
}

// success is the answer to an operation that took effect at a time.
func (o *operation) success(timestamp string) result {
	r := result{status: http.StatusNoContent, header: http.Header{}}
	if o.op == wire.Publish {
		r.header.Set("ETag", etagAt(timestamp))
	}
	switch {
	case o.native == "SetServiceProperties":
		r.status = http.StatusAccepted
	case o.native != "InsertEntity" && o.native != "CreateTable":
	case o.header.Get("Prefer") == "return-no-content":
		r.header.Set("Preference-Applied", "return-no-content")
	default:
		r.status, r.body = http.StatusCreated, bytes.TrimSpace(o.body)
		r.header.Set("Content-Type", azurestorage.JSONType)
		if o.op == wire.Publish { // an insert's body is an object with keys
			r.body = fmt.Appendf(nil, `{"odata.etag":%q,"Timestamp":%q,%s`, etagAt(timestamp), timestamp, r.body[1:])
		}
	}
	return r
}

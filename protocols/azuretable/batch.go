package azuretable

import (
	"bytes"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// maxParts bounds the parts that are decoded. The service takes 100.
const maxParts = 1000

var (
	errBadBatch      = errors.New("a table batch can't be read")
	errBadBatchReply = errors.New("the reply to a table batch can't be read")
)

// part is one request or response of a batch. Its body is part of the batch's own
// bytes; mime/multipart would copy it, and is stricter than the service about lines.
type part struct {
	line   string
	header http.Header
	body   []byte
}

// readBatch decodes a changeset of writes to one table, or a single query.
func (r *relay) readBatch(req *httprelay.Request) ([]*operation, error) {
	parts, ok := readParts(req.Header, bodyOf(&req.Message), 2)
	if !ok {
		return nil, errBadBatch
	}
	ops := make([]*operation, len(parts))
	for i, p := range parts {
		method, rest, _ := strings.Cut(p.line, " ")
		target, err := url.Parse(rest[:max(0, strings.LastIndex(rest, " HTTP/"))])
		if err != nil {
			return nil, errBadBatch
		}
		inner := &httprelay.Request{Message: httprelay.Message{Header: p.header}, Method: method, URL: target}
		o, err := r.identify(inner, func() []byte { return p.body })
		ops[i] = o
		writesRow, onlyQuery := o.op != wire.List && o.key != nil, o.op == wire.List && len(parts) == 1
		if err != nil || !writesRow && !onlyQuery || !strings.EqualFold(o.table, ops[0].table) {
			return nil, errBadBatch
		}
	}
	return ops, nil
}

// result is the answer to one operation.
type result struct {
	status int
	header http.Header
	body   []byte
}

func (r result) failed() bool { return r.status >= http.StatusBadRequest }

// readBatchResults reads the answers inside a batch's reply, which is a 202 even if they failed.
func readBatchResults(resp *httprelay.Response, operations int) ([]result, error) {
	parts, _ := readParts(resp.Header, bodyOf(&resp.Message), 2)
	results := make([]result, len(parts))
	for i, p := range parts {
		_, rest, _ := strings.Cut(p.line, " ")
		code, _, _ := strings.Cut(rest, " ")
		status, err := strconv.Atoi(code)
		if err != nil {
			return nil, errBadBatchReply
		}
		results[i] = result{status, p.header, p.body}
	}
	if len(results) != operations && !slices.ContainsFunc(results, result.failed) {
		return nil, errBadBatchReply
	}
	return results, nil
}

// readParts finds the HTTP messages in a multipart body that is nested at most depth deep.
func readParts(header http.Header, body []byte, depth int) (parts []part, ok bool) {
	kind, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if kind == "application/http" {
		line, rest, _ := bytes.Cut(bytes.TrimLeft(body, "\r\n"), []byte("\n"))
		header, body := readHeader(rest)
		return []part{{string(bytes.TrimSpace(line)), header, body}}, true
	}
	if kind != "multipart/mixed" || params["boundary"] == "" || depth == 0 {
		return nil, false
	}
	delimiter := []byte("\n--" + params["boundary"])
	_, rest, found := bytes.Cut(body, delimiter[1:])
	for found && !bytes.HasPrefix(rest, []byte("--")) {
		var section []byte
		section, rest, found = bytes.Cut(rest, delimiter)
		_, section, _ = bytes.Cut(section, []byte("\n")) // the end of the delimiter's line
		header, body := readHeader(section)
		inner, ok := readParts(header, body, depth-1)
		parts = append(parts, inner...)
		if !ok || len(parts) > maxParts {
			return nil, false
		}
	}
	return parts, found && len(parts) > 0
}

// maxPartHeaders bounds the headers that are kept of one part.
const maxPartHeaders = 100

// readHeader reads lines up to an empty one or the end, and returns what follows.
func readHeader(text []byte) (http.Header, []byte) {
	header := http.Header{}
	for {
		line, rest, _ := bytes.Cut(text, []byte("\n"))
		if len(bytes.TrimSpace(line)) == 0 {
			return header, rest
		}
		if name, value, _ := bytes.Cut(line, []byte(":")); len(header) < maxPartHeaders {
			header.Set(string(name), string(bytes.TrimSpace(value)))
		}
		text = rest
	}
}

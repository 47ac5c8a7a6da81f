package httprelay

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Message is what a request and a response have in common.
type Message struct {
	// Header is for reading; SetHeader changes it.
	Header http.Header

	head []byte // as it came, up to and including the empty line
	body body
}

// Request is a client's request.
type Request struct {
	Message
	Method string
	URL    *url.URL

	closeAfter bool // the connection ends after its response
}

// Response is the answer to a Request.
type Response struct {
	Message
	Status int
	// Sent is when its request was forwarded, and Received when the response arrived, in run
	// time. The upstream acted between the two.
	Sent, Received time.Duration

	closeAfter bool
}

// NewRequest makes a request of the proxy's own, with no headers yet.
func NewRequest(method string, target *url.URL) *Request {
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\n\r\n", method, target.RequestURI())
	return &Request{Message: Message{Header: http.Header{}, head: head}, Method: method, URL: target}
}

// Do makes a request of the proxy's own, on a connection that serves nothing else.
func Do(conn io.ReadWriter, req *Request) (*Response, error) {
	if err := req.writeTo(conn); err != nil {
		return nil, err
	}
	in := bufio.NewReader(conn)
	head, err := readHead(in)
	if err != nil {
		return nil, err
	}
	return parseResponse(head, in, req.Method)
}

// NewResponse makes up a response. header holds names and values in turn.
func NewResponse(status int, body []byte, header ...string) *Response {
	r := &Response{Status: status}
	r.Header = http.Header{}
	r.head = fmt.Appendf(nil, "HTTP/1.1 %d %s\r\n\r\n", status, http.StatusText(status))
	for pair := range slices.Chunk(header, 2) {
		r.SetHeader(pair[0], pair[1])
	}
	if status != http.StatusNoContent && status != http.StatusNotModified {
		r.SetBody(body)
	}
	return r
}

// OK reports whether the status is a success.
func (r *Response) OK() bool { return r.Status/100 == 2 }

// outcomeUnknown reports whether the status is that of a server or a gateway which
// failed partway, so that the request may have taken effect.
func (r *Response) outcomeUnknown() bool {
	return r.Status == http.StatusInternalServerError || r.Status == http.StatusBadGateway || r.Status == http.StatusGatewayTimeout
}

// SetHeader replaces a header, or removes it when value is empty.
func (m *Message) SetHeader(name, value string) {
	value = strings.Map(func(r rune) rune {
		if r < ' ' && r != '\t' {
			return ' '
		}
		return r
	}, value)
	lines := slices.Collect(bytes.Lines(m.head))
	fields := slices.DeleteFunc(lines[1:len(lines)-1], func(line []byte) bool {
		key, _, _ := bytes.Cut(line, []byte(":"))
		return strings.EqualFold(string(key), name)
	})
	m.Header.Del(name)
	if value != "" {
		m.Header.Set(name, value)
		fields = append(fields, []byte(name+": "+value+"\r\n"))
	}
	m.head = slices.Concat(lines[0], bytes.Join(fields, nil), []byte("\r\n"))
}

// SetTarget replaces the request's path and query.
func (r *Request) SetTarget(u *url.URL) {
	line, fields, _ := bytes.Cut(r.head, []byte("\n"))
	version := line[bytes.LastIndexByte(line, ' '):]
	r.URL, r.head = u, slices.Concat([]byte(r.Method+" "+u.RequestURI()), version, []byte("\n"), fields)
}

// Body reads the whole body, which is otherwise streamed. It returns false for
// one that is compressed, cut short, too long or too deep; that passes untouched.
func (m *Message) Body() ([]byte, bool) {
	switch encoding := m.Header.Get("Content-Encoding"); {
	case encoding != "" && encoding != "identity":
		m.body.whyUndecoded = "a body is compressed"
	case m.body.buffer(MaxBody):
		if !tooDeep(m.body.buffered) {
			return m.body.buffered, true
		}
		m.body.whyUndecoded = fmt.Sprintf("a body is nested deeper than the limit of %d levels", maxDepth)
	case m.body.err == nil:
		m.body.whyUndecoded = fmt.Sprintf("a body is over the limit of %d MiB for one that is decoded", MaxBody>>20)
	}
	return nil, false
}

// NotUnderstood records that the message matters and could not be decoded, which
// makes the verdicts that depend on it inconclusive.
func (m *Message) NotUnderstood(reason string) {
	m.body.whyUndecoded = cmp.Or(m.body.whyUndecoded, reason)
}

// SetBody replaces a body that Body has returned.
func (m *Message) SetBody(b []byte) {
	m.body = body{buffered: b}
	m.SetHeader("Transfer-Encoding", "")
	m.SetHeader("Content-Length", strconv.Itoa(len(b)))
}

// parseRequest reads a head. The body is yet to come from in.
func parseRequest(head []byte, in *bufio.Reader) (*Request, error) {
	reader := readerOf(head)
	defer headReaders.Put(reader)
	parsed, err := http.ReadRequest(&reader.Reader)
	if err != nil {
		return nil, errNotHTTP // err would quote the wire
	}
	r := &Request{Method: parsed.Method, URL: parsed.URL, closeAfter: parsed.Close}
	r.Message = Message{Header: parsed.Header, head: head}
	r.Header.Set("Host", parsed.Host)
	if parsed.Body != http.NoBody {
		r.body = newBody(in, parsed.ContentLength, len(parsed.TransferEncoding) > 0)
	}
	return r, nil
}

// parseResponse reads the head of the response to a request with that method.
func parseResponse(head []byte, in *bufio.Reader, method string) (*Response, error) {
	reader := readerOf(head)
	defer headReaders.Put(reader)
	var request *http.Request // net/http takes nil for a GET, and only HEAD differs from that
	if method == http.MethodHead {
		request = &http.Request{Method: method}
	}
	parsed, err := http.ReadResponse(&reader.Reader, request)
	if err != nil {
		return nil, errNotHTTP
	}
	r := &Response{Status: parsed.StatusCode, closeAfter: parsed.Close}
	r.Message = Message{Header: parsed.Header, head: head}
	if parsed.Body != http.NoBody {
		r.body = newBody(in, parsed.ContentLength, len(parsed.TransferEncoding) > 0)
	}
	return r, nil
}

// headReader gives net/http a head to parse.
type headReader struct {
	bufio.Reader
	head bytes.Reader
}

var headReaders = sync.Pool{New: func() any { return new(headReader) }}

func readerOf(head []byte) *headReader {
	r := headReaders.Get().(*headReader)
	r.head.Reset(head)
	r.Reset(&r.head)
	return r
}

// writeTo sends the message, in one write unless its body is streamed.
func (m *Message) writeTo(w io.Writer) error { return m.body.writeTo(w, m.head) }

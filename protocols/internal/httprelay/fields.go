package httprelay

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,80}$`)

// Name returns text from the wire if it has the form of an operation's or an
// error's name, and otherwise "". Anything else could be a credential or a body.
func Name(text string) string {
	if plainName.MatchString(text) {
		return text
	}
	return ""
}

// MessageID returns a broker's id for a message, or its digest if it is not a plain name.
func MessageID(hop protocols.Hop, id string) string {
	if Name(id) == id {
		return id
	}
	return hop.Digest([]byte(id))
}

// ErrorCode returns the code that an error response gives, or else its status.
func ErrorCode(resp *Response, given string) string {
	if Name(given) != "" {
		return given
	}
	return strconv.Itoa(resp.Status)
}

// NewID returns a random GUID, for a request or a message that is made up.
func NewID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// ShiftTime adds to an HTTP date. Other text, and a date that stands for never, stay as they are.
func ShiftTime(text string, by time.Duration) string {
	t, err := http.ParseTime(text)
	if err != nil || t.Year() >= 9999 {
		return text
	}
	return t.Add(by).Round(time.Second).Format(http.TimeFormat)
}

// ShiftHeaders adds to the dates in those of the named headers that are present.
func (r *Response) ShiftHeaders(by time.Duration, names ...string) {
	for _, name := range names {
		if value := r.Header.Get(name); value != "" {
			r.SetHeader(name, ShiftTime(value, by))
		}
	}
}

// SetRetryAfter tells the client to wait, in whole seconds rounded up.
func (r *Response) SetRetryAfter(wait time.Duration) {
	if wait > 0 {
		r.SetHeader("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	}
}

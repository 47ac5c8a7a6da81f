package httprelay

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"
)

// FuzzResponse requires that net/http reads the same body before and after the relay.
func FuzzResponse(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"), true)
	f.Add([]byte("HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1;x\r\na\r\n0\r\nT: 1\r\n\r\n"), true)
	f.Add([]byte("HTTP/1.0 500\r\nDate: now\r\n\r\nto the end"), false)
	bodyOf := func(text []byte) ([]byte, error) {
		resp, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(text)), nil)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return io.ReadAll(resp.Body)
	}
	f.Fuzz(func(t *testing.T, text []byte, decoded bool) {
		in := bufio.NewReader(bytes.NewReader(text))
		head, err := readHead(in)
		if err != nil {
			return
		}
		resp, err := parseResponse(head, in, http.MethodGet)
		if err != nil {
			return
		}
		if decoded {
			resp.Body()
		}
		resp.SetHeader("Date", "later")
		var out bytes.Buffer
		want, bad := bodyOf(text)
		if resp.writeTo(&out) != nil || bad != nil {
			return
		}
		if got, err := bodyOf(out.Bytes()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%q became %q (%v)", text, &out, err)
		}
	})
}

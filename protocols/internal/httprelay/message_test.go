package httprelay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func readRequest(text []byte) (*Request, error) {
	in := bufio.NewReader(bytes.NewReader(text))
	head, err := readHead(in)
	if err != nil {
		return nil, err
	}
	return parseRequest(head, in)
}

// FuzzRequest requires that net/http reads the same body before and after the relay.
func FuzzRequest(f *testing.F) {
	f.Add([]byte(post))
	f.Add([]byte("PUT /a?b HTTP/1.1\nHost: h\nTransfer-Encoding: chunked\n\n1;x\r\na\r\n0\r\nT: 1\r\n\r\n"))
	f.Add([]byte("PUT / HTTP/1.1\r\nContent-Length: 9223372036854775807\r\n\r\nx"))
	bodyOf := func(text []byte) ([]byte, error) {
		req, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(text)))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(req.Body)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		req, err := readRequest(text)
		if err != nil {
			return
		}
		req.Body()
		req.SetHeader("X-Added", "1")
		req.SetTarget(req.URL)
		req, _ = readRequest(text)
		var out bytes.Buffer
		want, bad := bodyOf(text)
		if req.writeTo(&out) != nil || bad != nil {
			return
		}
		if got, err := bodyOf(out.Bytes()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%q became %q (%v)", text, &out, err)
		}
	})
}

func FuzzList(f *testing.F) {
	f.Add([]byte(`<?xml version="1.0"?><L><M><M/></M><M>é&amp;</M></L>`))
	f.Add([]byte(`{"a":{"M":[0]},"M":[{"b":"]"},2],"c":1}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, cut := range []func([]byte, string) (List, error){XMLList, JSONList} {
			list, err := cut(body, "M")
			if err != nil {
				continue
			}
			if joined := list.With(list.Members); json.Valid(body) && !json.Valid(joined) {
				t.Errorf("%q became %q", body, joined)
			}
		}
	})
}

func TestListsKeepWhatIsAroundThem(t *testing.T) {
	x, _ := XMLList([]byte("\ufeff<?xml version=\"1.0\"?><L a=\"1\"><M>1</M><M>2</M></L>"), "M")
	if got := x.With(x.Members[1:]); string(got) != "\ufeff<?xml version=\"1.0\"?><L a=\"1\"><M>2</M></L>" {
		t.Errorf("got %s", got)
	}
	j, _ := JSONList([]byte(`{"a": {"M": [0]}, "M": [ {"b": "]"}, 2 ] , "c": 1}`), "M")
	if got := j.With([][]byte{j.Members[1], j.Members[0]}); string(got) != `{"a": {"M": [0]}, "M": [2,{"b": "]"}] , "c": 1}` {
		t.Errorf("got %s", got)
	}
}

func TestAHeaderValueStaysOneHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := "a" + rapid.StringOf(rapid.RuneFrom([]rune("\r\n\x00: X"))).Draw(t, "value")
		var out bytes.Buffer
		_ = NewResponse(200, []byte("hi"), "Echo", value).writeTo(&out)
		resp, err := http.ReadResponse(bufio.NewReader(&out), nil)
		if err != nil || len(resp.Header) != 2 || !strings.HasPrefix(resp.Header.Get("Echo"), "a") {
			t.Fatalf("got %v, %v", resp, err)
		}
	})
}

func TestShiftTime(t *testing.T) {
	for text, want := range map[string]string{
		"Wed, 31 Dec 2025 23:59:30 GMT": "Thu, 01 Jan 2026 00:00:25 GMT",
		"Fri, 31 Dec 9999 23:59:59 GMT": "Fri, 31 Dec 9999 23:59:59 GMT",
		"soon":                          "soon",
	} {
		if got := ShiftTime(text, 55*time.Second); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestOnlyDeepXMLIsTooDeep(t *testing.T) {
	open := strings.Repeat("<a>", maxDepth+1)
	for body, want := range map[string]bool{
		open:                           true,
		"text" + open:                  true,
		open[3:] + "</a>":              false,
		strings.Repeat("<a/>", 20_000): false,
		"<a><![CDATA[" + open + "]]>":  false,
		`{"Body":"` + open + `"}`:      false,
	} {
		if tooDeep([]byte(body)) != want {
			t.Errorf("%.40s: want %v", body, want)
		}
	}
}

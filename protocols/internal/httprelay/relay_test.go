package httprelay

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// plain is a service whose every request is a publish. It reads the bodies of those to /decode.
type plain struct{ hop protocols.Hop }

func (*plain) Open(hop protocols.Hop) (protocols.Relay, error) { return &plain{hop}, nil }
func (*plain) Env() map[string]string                          { return nil }
func (*plain) Forward(*Request) error                          { return nil }
func (*plain) Received(*Response)                              {}
func (*plain) Refusal(*Response) (wire.Refusal, string)        { return wire.Accepted, "" }
func (*plain) Refuse(_ *Request, code string) *Response        { return NewResponse(500, []byte(code)) }
func (*plain) Throttle(*Request, time.Duration) *Response      { return NewResponse(503, nil) }
func (p *plain) Serve(ctx context.Context, conn protocols.Conn) error {
	return Serve(ctx, p.hop, conn, p)
}

func (*plain) Decode(req *Request) Call {
	call := Call{Event: wire.Event{Op: wire.Publish, Can: wire.CanDuplicate}, Fake: func() *Response { return NewResponse(201, []byte("fake")) }}
	switch req.URL.Path {
	case "/decode":
		req.Body()
	case "/long":
		call.Event.Wait = time.Minute
	}
	return call
}

func start(t *testing.T, addr string, decide func(*wire.Event)) *relaytest.Proxy {
	support := Support(0, wire.Publish)
	support.Requests[wire.Publish] |= wire.CanFake | wire.CanDuplicate
	protocol := protocols.Protocol{Support: support, New: func() protocols.Settings { return &plain{} }}
	return relaytest.Start(t, protocol, protocols.Upstream{Addr: addr}, decide)
}

func front(t *testing.T, handler http.HandlerFunc, decide func(*wire.Event)) *relaytest.Proxy {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return start(t, server.Listener.Addr().String(), decide)
}

func connect(t *testing.T, addr, first string) *net.TCPConn {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	go func() { _, _ = io.WriteString(conn, first) }()
	return conn.(*net.TCPConn)
}

// scripted is an upstream that expects and answers exact bytes in turn, one connection after another.
func scripted(t *testing.T, connections ...[]string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		for _, script := range connections {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			for i := 0; i < len(script); i += 2 {
				expect(t, conn, script[i])
				_, _ = io.WriteString(conn, script[i+1])
			}
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func expect(t *testing.T, r io.Reader, want string) {
	got := make([]byte, len(want))
	if n, _ := io.ReadFull(r, got); string(got[:n]) != want {
		t.Errorf("got %.300q, want %.300q", got[:n], want)
	}
}

func on(side wire.Side, action wire.Action) func(*wire.Event) {
	return func(e *wire.Event) {
		if e.Op == wire.Publish && e.Side == side && !e.Forged {
			e.Action = action
		}
	}
}

const (
	post  = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nhi"
	empty = "HTTP/1.1 204 No Content\r\n\r\n"
)

func TestBytesPassAsTheyCame(t *testing.T) {
	const chunked = "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\n\r\n"
	for name, script := range map[string][]string{
		"case, order and escapes": {
			"PUT /a%2Fb/../c%20%C3%A9?z=1&a=%2b+ HTTP/1.1\r\nx-ms-meta-MixedCase:  1\r\nhost: h\r\ncontent-length: 0\r\n\r\n",
			"HTTP/1.1 201 Made Up\r\netag: 1\r\nContent-Length: 1\r\n\r\nx",
		},
		"keep-alive":            {post, empty, post, empty},
		"chunks and trailers":   {"POST /decode HTTP/1.1\r\nHost: h\r\n" + chunked, "HTTP/1.1 200 OK\r\n" + chunked, post, empty},
		"HEAD with a length":    {"HEAD / HTTP/1.1\r\nHost: h\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", post, empty},
		"a body until the end":  {"GET / HTTP/1.0\r\n\r\n", "HTTP/1.0 200 OK\r\n\r\nall of it"},
		"an interim response":   {post, "HTTP/1.1 103 Early Hints\r\n\r\n" + empty},
		"an upgrade":            {"GET / HTTP/1.1\r\nHost: h\r\nUpgrade: x\r\n\r\n", "HTTP/1.1 101 Switching Protocols\r\n\r\n", "\x00\x01", "\x02"},
		"a request of nonsense": {"what is this\r\n", "no idea", "\x00", "\x01"},
		"a reply of nonsense":   {post, "no idea\n", "\x00", "\x01"},
		"a head over the limit": {"GET / HTTP/1.1\r\nA: " + strings.Repeat("a", 2*MaxHead) + "\r\n\r\n", empty},
	} {
		t.Run(name, func(t *testing.T) {
			conn := connect(t, start(t, scripted(t, script), nil).Addr, "")
			for i := 0; i < len(script); i += 2 {
				_, _ = io.WriteString(conn, script[i])
				expect(t, conn, script[i+1])
			}
		})
	}
}

func TestPipelinedRequestsSurviveAHalfClose(t *testing.T) {
	conn := connect(t, start(t, scripted(t, []string{post, empty, post, empty}), nil).Addr, "")
	_, _ = io.WriteString(conn, post+"\r\n"+post)
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != empty+empty || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnotherProtocolIsNamed(t *testing.T) {
	p := start(t, scripted(t, []string{"\x16\x03\x01", "x"}), nil)
	expect(t, connect(t, p.Addr, "\x16\x03\x01"), "x")
	if e := p.Await(func(e *wire.Event) bool { return e.Kind == wire.Blind }); !strings.Contains(e.Note, "speaks TLS") {
		t.Errorf("the note is %q", e.Note)
	}
}

func TestAnUpstreamThatClosedWhileIdleIsDialledAgain(t *testing.T) {
	p := start(t, scripted(t, []string{post, empty}, []string{post, empty}), on(wire.Request, wire.Action{Delay: 500 * time.Millisecond}))
	expect(t, connect(t, p.Addr, post+post), empty+empty)
}

func TestLongBodiesStreamBothWays(t *testing.T) {
	p := front(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		_, _ = io.Copy(w, r.Body)
	}, nil)
	body := bytes.Repeat([]byte("0123456789abcdef"), MaxBody/16+1)
	for path, body := range map[string][]byte{"/": body[:4*streamSize], "/decode": body} {
		var source io.Reader = bytes.NewReader(body)
		if path == "/decode" {
			source = io.MultiReader(source) // of unknown length, so chunked
		}
		req, _ := http.NewRequest(http.MethodPut, "http://"+p.Addr+path, source)
		req.Header.Set("Expect", "100-continue")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, resp.Body); err != nil || sum.Sum32() != crc32.ChecksumIEEE(body) {
			t.Errorf("%s: the body changed (%v)", path, err)
		}
	}
	if e := p.Await(func(e *wire.Event) bool { return e.Kind == wire.Blind }); !strings.Contains(e.Note, "limit of 32 MiB") {
		t.Errorf("the note is %q", e.Note)
	}
}

func TestActions(t *testing.T) {
	for _, c := range []struct {
		side    wire.Side
		action  wire.Action
		reached int32
		want    string // the status and body, or the error
	}{
		{wire.Request, wire.Action{Verb: wire.Fake}, 0, "201 fake"},
		{wire.Request, wire.Action{Verb: wire.Refuse, Code: "Oops"}, 0, "500 Oops"},
		{wire.Request, wire.Action{Verb: wire.Throttle, Mute: true, Time: time.Millisecond}, 0, "503 "},
		{wire.Request, wire.Action{Verb: wire.Duplicate}, 2, "200 real"},
		{wire.Request, wire.Action{Delay: time.Millisecond}, 1, "200 real"},
		{wire.Request, wire.Action{Verb: wire.Drop}, 0, "timeout"},
		{wire.Request, wire.Action{Verb: wire.Disconnect, How: wire.ByClose}, 0, "EOF"},
		{wire.Reply, wire.Action{Verb: wire.Refuse, Code: "Oops"}, 1, "500 Oops"},
		{wire.Reply, wire.Action{Delay: time.Millisecond}, 1, "200 real"},
		{wire.Reply, wire.Action{Verb: wire.Drop}, 1, "timeout"},
		{wire.Reply, wire.Action{Verb: wire.Disconnect, How: wire.ByReset}, 1, "reset"},
		{wire.Reply, wire.Action{Verb: wire.Disconnect, How: wire.BySilence}, 1, "timeout"},
	} {
		t.Run(fmt.Sprint(c.side, " ", c.action.Verb, " ", c.action.How), func(t *testing.T) {
			t.Parallel()
			var reached atomic.Int32
			p := front(t, func(w http.ResponseWriter, _ *http.Request) {
				reached.Add(1)
				_, _ = io.WriteString(w, "real")
			}, on(c.side, c.action))
			conn := connect(t, p.Addr, post)
			p.Await(func(e *wire.Event) bool { return e.Is(wire.Publish, c.side) })
			if c.want == "timeout" {
				_ = conn.SetDeadline(time.Now().Add(100 * time.Millisecond))
			}
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			got := fmt.Sprint(err)
			if err == nil {
				body, _ := io.ReadAll(resp.Body)
				got = fmt.Sprintf("%d %s", resp.StatusCode, body)
			}
			if !strings.Contains(got, c.want) || reached.Load() != c.reached {
				t.Errorf("got %q after %d requests, want %q after %d", got, reached.Load(), c.want, c.reached)
			}
			conn.Close()
			p.Await(func(e *wire.Event) bool { return e.Op == wire.Close })
		})
	}
}

func TestADelayedRequestArrivesAfterItsClientHasGone(t *testing.T) {
	p := start(t, scripted(t, []string{post, empty}), on(wire.Request, wire.Action{Delay: 100 * time.Millisecond}))
	conn := connect(t, p.Addr, post)
	p.Await(func(e *wire.Event) bool { return e.Is(wire.Publish, wire.Request) })
	conn.Close()
	p.Await(func(e *wire.Event) bool { return e.Is(wire.Publish, wire.Reply) })
}

func TestALongPollEndsWithItsClient(t *testing.T) {
	began, ended := make(chan struct{}), make(chan struct{})
	p := front(t, func(_ http.ResponseWriter, r *http.Request) {
		close(began)
		<-r.Context().Done()
		close(ended)
	}, nil)
	conn := connect(t, p.Addr, "GET /long HTTP/1.1\r\nHost: h\r\n\r\n")
	<-began
	conn.Close()
	select {
	case <-ended:
	case <-time.After(lingerFor / 2):
		t.Error("the upstream is still polling")
	}
}

func TestARequestCutShortIsNamedAndNotSent(t *testing.T) {
	p := front(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }, nil)
	conn := connect(t, p.Addr, "")
	_, _ = io.WriteString(conn, post[:len(post)-1])
	_ = conn.CloseWrite()
	p.Await(func(e *wire.Event) bool { return e.Op == wire.Close && strings.Contains(p.Log(), "request's body") })
}

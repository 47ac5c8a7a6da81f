// Package serve tests the serve command, its control API and the ways to install skewproxy.
package serve

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const patience = time.Minute

// server adds the calls that only these tests make.
type server struct{ *harness.Server }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func serve(t testing.TB, args ...string) *server {
	t.Helper()
	return &server{harness.Serve(t, args...)}
}

// ctl runs `skewproxy ctl` against the server.
func (s *server) ctl(t testing.TB, args ...string) harness.Result {
	t.Helper()
	return harness.Exec(t, slices.Concat([]string{"ctl", "--control", s.Control}, args)...)
}

type request struct{ method, path, body, agent string }

var direct = &http.Client{
	Timeout:       patience,
	Transport:     &http.Transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func send(t testing.TB, addr string, r request) (*http.Response, string) {
	t.Helper()
	req, err := http.NewRequest(r.method, "http://"+addr+r.path, strings.NewReader(r.body))
	must(t, err)
	req.Header.Set("User-Agent", r.agent)
	resp, err := direct.Do(req)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return resp, string(body)
}

// echo starts a server that sends back what it reads, and returns its address.
func echo(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	return l.Addr().String()
}

func dial(t testing.TB, addr string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

// roundTrip requires that text comes back from an echo server, and says how long it took.
func roundTrip(t testing.TB, conn net.Conn, text string) time.Duration {
	t.Helper()
	start, got := time.Now(), make([]byte, len(text))
	_, err := io.WriteString(conn, text)
	must(t, err)
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != text {
		t.Fatalf("sent %q and got %q: %v", text, got, err)
	}
	return time.Since(start)
}

// Package serve tests the serve command, its control API and the ways to install skewproxy.
package serve

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const patience = time.Minute

// server is a running `skewproxy serve`, with what its ready file says.
type server struct {
	Control string
	Proxies map[string]string
	Env     map[string]string

	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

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
	dir := t.TempDir()
	s := &server{log: filepath.Join(dir, "log"), exited: make(chan struct{})}
	ready := filepath.Join(dir, "ready.json")
	log, err := os.Create(s.log)
	must(t, err)
	defer log.Close()
	s.cmd = exec.Command(harness.Binary(t), slices.Concat([]string{"serve", "--control", "127.0.0.1:0", "--ready-file", ready}, args)...)
	s.cmd.Stdout, s.cmd.Stderr = log, log
	must(t, s.cmd.Start())
	go func() { _ = s.cmd.Wait(); close(s.exited) }()
	t.Cleanup(func() { s.stop(t) })
	for {
		if data, err := os.ReadFile(ready); err == nil {
			must(t, json.Unmarshal(data, s))
			return s
		}
		select {
		case <-s.exited:
			t.Fatalf("serve ended early:\n%s", s.output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *server) output() string {
	text, _ := os.ReadFile(s.log)
	return string(text)
}

// stop sends SIGTERM and returns the exit code.
func (s *server) stop(t testing.TB) int {
	t.Helper()
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.cmd.Process.Kill()
		<-s.exited
		t.Errorf("serve did not stop:\n%s", s.output())
	}
	return s.cmd.ProcessState.ExitCode()
}

// ctl runs `skewproxy ctl` against the server.
func (s *server) ctl(t testing.TB, args ...string) harness.Result {
	t.Helper()
	return harness.Exec(t, slices.Concat([]string{"ctl", "--control", s.Control}, args)...)
}

// call makes a request that must succeed, and returns the answer's body.
func (s *server) call(t testing.TB, method, path, body string) string {
	t.Helper()
	resp, text := send(t, s.Control, request{method: method, path: path, body: body})
	if resp.StatusCode >= 300 {
		t.Fatalf("%s %s: %d %s", method, path, resp.StatusCode, text)
	}
	return text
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

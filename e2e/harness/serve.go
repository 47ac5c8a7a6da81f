package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for what must happen, on a busy machine.
const Patience = 2 * time.Minute

// Server is a running `skewproxy serve`, with what its ready file says.
type Server struct {
	PID     int
	Control string
	Proxies map[string]string
	Env     map[string]string

	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Serve starts `skewproxy serve` on a free control port, and stops it when the test ends.
func Serve(t testing.TB, args ...string) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{log: filepath.Join(dir, "log"), exited: make(chan struct{})}
	ready := filepath.Join(dir, "ready.json")
	log, err := os.Create(s.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	s.cmd = exec.Command(Binary(t), slices.Concat([]string{"serve", "--control", "127.0.0.1:0", "--ready-file", ready}, args)...)
	s.cmd.Stdout, s.cmd.Stderr = log, log
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.cmd.Wait(); close(s.exited) }()
	t.Cleanup(func() { s.Stop(t) })
	s.Await(t, "the ready file", func() bool {
		data, err := os.ReadFile(ready)
		return err == nil && json.Unmarshal(data, s) == nil
	})
	return s
}

// Await waits for a condition, and fails the test if the server ends or Patience runs out first.
func (s *Server) Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.After(Patience); !holds(); {
		select {
		case <-s.exited:
			t.Fatalf("serve ended during the wait for %s:\n%s", what, s.Output())
		case <-giveUp:
			t.Fatalf("gave up waiting for %s:\n%s", what, s.Output())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Output returns what the server has printed and logged.
func (s *Server) Output() string {
	text, _ := os.ReadFile(s.log)
	return string(text)
}

// Stop sends SIGTERM and returns the exit code.
func (s *Server) Stop(t testing.TB) int {
	t.Helper()
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(Patience):
		_ = s.cmd.Process.Kill()
		<-s.exited
		t.Errorf("serve did not stop:\n%s", s.Output())
	}
	return s.cmd.ProcessState.ExitCode()
}

var control = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Call makes a request of the control API that must succeed, and returns the answer's body.
func (s *Server) Call(t testing.TB, method, path, body string) string {
	t.Helper()
	req, err := http.NewRequest(method, "http://"+s.Control+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	resp, err := control.Do(req)
	if err != nil {
		t.Fatalf("%v\n%s", err, s.Output())
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %d %s %v", method, path, resp.StatusCode, text, err)
	}
	return string(text)
}

// Metrics returns the server's samples, each by its name and labels as Prometheus writes them.
func (s *Server) Metrics(t testing.TB) map[string]float64 {
	t.Helper()
	samples := map[string]float64{}
	for line := range strings.Lines(s.Call(t, http.MethodGet, "/metrics", "")) {
		if at := strings.LastIndexByte(line, ' '); at > 0 && line[0] != '#' {
			samples[line[:at]], _ = strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		}
	}
	return samples
}

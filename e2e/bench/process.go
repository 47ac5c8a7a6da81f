package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// hop is a process that listens: a broker, or a proxy in front of one.
type hop struct {
	addr string
	cmd  *exec.Cmd // nil when the client goes to the broker directly
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check ends the benchmark; its processes end with it.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func launch(addr string, command ...string) hop {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "LOG_LEVEL=fatal"), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
			return hop{addr, cmd}
		}
		if time.Now().After(deadline) {
			check(fmt.Errorf("%s does not listen: %w", command[0], err))
		}
	}
}

func (h hop) stop() {
	if h.cmd != nil {
		_ = h.cmd.Process.Signal(syscall.SIGTERM)
		_ = h.cmd.Wait() // a proxy's verdict is of no interest here
	}
}

// cpu is the processor time that the process has used.
func (h hop) cpu() (total time.Duration) {
	if h.cmd == nil {
		return 0
	}
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", h.cmd.Process.Pid))) {
		if stat, err := os.ReadFile(path); err == nil {
			total += time.Duration(must(strconv.ParseInt(strings.Fields(string(stat))[0], 10, 64)))
		}
	}
	return total
}

// settle waits until the process is idle, so that what it has left to write slows no other.
func (h hop) settle() {
	for before := -time.Hour; h.cpu()-before > time.Millisecond; {
		before = h.cpu()
		time.Sleep(5 * time.Millisecond)
	}
}

// resident is the process's resident memory, in KiB.
func (h hop) resident() float64 {
	return must(strconv.ParseFloat(strings.TrimSuffix(procValue(fmt.Sprintf("/proc/%d/status", h.cmd.Process.Pid), "VmRSS"), " kB"), 64))
}

func procValue(path, key string) string {
	_, rest, _ := bytes.Cut(must(os.ReadFile(path)), []byte(key))
	line, _, _ := strings.Cut(string(rest), "\n")
	return strings.Trim(line, " \t:")
}

// lab holds the programs under test and their files.
type lab struct{ dir, skewproxy, toxiproxy string }

func newLab() lab {
	dir := must(os.MkdirTemp("", "skewproxy-bench-"))
	l := lab{dir, filepath.Join(dir, "skewproxy"), filepath.Join(dir, "toxiproxy")}
	for _, build := range [][]string{{"-C", "..", "-o", l.skewproxy, "./cmd/skewproxy"}, {"-o", l.toxiproxy, "github.com/Shopify/toxiproxy/v2/cmd/server"}} {
		if out, err := exec.Command("go", append([]string{"build"}, build...)...).CombinedOutput(); err != nil {
			check(fmt.Errorf("%w: %s", err, out))
		}
	}
	return l
}

func (l lab) file(pattern, text string) string {
	f := must(os.CreateTemp(l.dir, pattern))
	must(f.WriteString(text))
	check(f.Close())
	return f.Name()
}

func (lab) broker(t traffic) hop {
	addr := freeAddr()
	return launch(addr, must(os.Executable()), "-broker", t.protocol, "-listen", addr)
}

func (l lab) startToxiproxy(broker hop) hop {
	addr := freeAddr()
	config := l.file("*.json", fmt.Sprintf(`[{"name": "p", "listen": %q, "upstream": %q, "enabled": true}]`, addr, broker.addr))
	return launch(addr, l.toxiproxy, "-host", "127.0.0.1", "-port", "0", "-config", config)
}

func (l lab) startHAProxy(broker hop) hop {
	addr := freeAddr()
	return launch(addr, "haproxy", "-q", "-db", "-f", l.file("*.cfg", fmt.Sprintf(
		"global\n maxconn 6000\nlisten p\n mode tcp\n timeout connect 10s\n timeout client 1h\n timeout server 1h\n bind %s\n server s %s\n", addr, broker.addr)))
}

// watching has an assertion that follows every publish, and a fault that is armed on another operation.
const watching = "declare: [keeps-publishing]\nassertions: [idle-hang]\nfaults: [{type: drop, match: {op: settle}}]"

func (l lab) scenario(t traffic, broker hop, rest string) (addr, path string) {
	addr = freeAddr()
	return addr, l.file("*.yaml", fmt.Sprintf("proxies: {p: {protocol: %s, listen: %q, upstream: %q}}\n%s", t.protocol, addr, broker.addr, rest))
}

func (l lab) startServe(t traffic, broker hop, rest string, flags ...string) hop {
	addr, scenario := l.scenario(t, broker, rest)
	return launch(addr, append([]string{l.skewproxy, "serve", scenario, "--control", "127.0.0.1:0"}, flags...)...)
}

// startRun starts `skewproxy run --out` with the usual assertions. Its command only waits,
// since the benchmark is the client, and its fault never fires, so the run goes on.
func (l lab) startRun(t traffic, broker hop) hop {
	addr, scenario := l.scenario(t, broker, "assertions: ["+t.usual+"]\nfaults: [{type: drop, match: {op: settle}}]\nduration: 1h")
	return launch(addr, l.skewproxy, "run", scenario, "--out", must(os.MkdirTemp(l.dir, "out")), "--", "sleep", "3600")
}

package cli

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"skewproxy": Main, "client": scriptedClient})
}

// TestScripts runs the command as a user would, from the scripts in testdata/script.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata/script",
		Setup: startServer,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "gone": gone, "envfile": envfile},
	})
}

// startServer gives a script $SERVER, which takes connections and reads them to their end.
func startServer(env *testscript.Env) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	env.Defer(func() { listener.Close() })
	env.Setenv("SERVER", listener.Addr().String())
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}()
		}
	}()
	return nil
}

// exits CODE ARGS... runs skewproxy and requires an exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "0"
	if err := ts.Exec("skewproxy", args[1:]...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != args[0] {
		ts.Fatalf("exit %s, want %s", got, args[0])
	}
}

// envfile NAME FILE sets a variable to a file's text.
func envfile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], ts.ReadFile(args[1]))
}

func eventually(ts *testscript.TestScript, what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// await FILE TEXT waits until a file holds a text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, args[1], func() bool {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		return strings.Contains(string(data), args[1])
	})
}

// gone FILE waits until nothing listens at the address in a file, which shows that its process has ended.
func gone(ts *testscript.TestScript, _ bool, args []string) {
	addr := ts.ReadFile(args[0])
	eventually(ts, "the end of "+args[0], func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}

// scriptedClient does what its arguments say, in order.
func scriptedClient() {
	for i, arg := range os.Args[1:] {
		switch step, value, _ := strings.Cut(arg, "="); step {
		case "connect":
			if conn, err := net.Dial("tcp", os.Getenv("SKEWPROXY_ADDR")); err == nil {
				_ = conn.(*net.TCPConn).CloseWrite()
				_, _ = io.Copy(io.Discard, conn)
			}
		case "print":
			fmt.Println(os.ExpandEnv(strings.ReplaceAll(value, "%", "$")))
		case "stubborn":
			signal.Ignore(syscall.SIGTERM)
		case "mark": // see gone
			listener, _ := net.Listen("tcp", "127.0.0.1:0")
			defer listener.Close()
			_ = os.WriteFile(value, []byte(listener.Addr().String()), 0o600)
		case "spawn": // a child does the rest
			_ = exec.Command(os.Args[0], os.Args[i+2:]...).Start()
			time.Sleep(time.Minute)
		case "hang":
			time.Sleep(time.Minute)
		case "exit":
			code, _ := strconv.Atoi(value)
			os.Exit(code)
		}
	}
}

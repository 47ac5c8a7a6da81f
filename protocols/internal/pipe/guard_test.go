package pipe_test

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// script is a relay that treats a connection as its first byte says, and echoes any other.
type script map[byte]func(context.Context, protocols.Conn) error

func (s script) Open(protocols.Hop) (protocols.Relay, error) { return s, nil }
func (script) Env() map[string]string                        { return nil }

func (s script) Serve(ctx context.Context, conn protocols.Conn) error {
	var first [1]byte
	if _, err := conn.Read(first[:]); err != nil {
		return err
	}
	if serve := s[first[0]]; serve != nil {
		return serve(ctx, conn)
	}
	return pipe.New(conn, conn).PassRest()
}

func (s script) start(t *testing.T, memory *budget.Budget) *relaytest.Proxy {
	protocol := protocols.Protocol{Name: "script", New: func() protocols.Settings { return s }}
	return relaytest.Start(t, protocol, protocols.Upstream{Addr: "127.0.0.1:1"}, nil, func(c *proxy.Config) { c.Budget = memory })
}

// say sends text on a new connection, and returns all that comes back.
func say(t *testing.T, p *relaytest.Proxy, text string) string {
	conn, err := net.Dial("tcp", p.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() {
		_, _ = io.WriteString(conn, text)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func isAbandoned(e *wire.Event) bool { return e.Kind == wire.Blind && e.Refusal == wire.Failed }

func TestAPanicAnywhereEndsOnlyItsConnection(t *testing.T) {
	wait := func(ctx context.Context) error { <-ctx.Done(); return nil }
	bug := func(context.Context) error { panic("a planted bug") }
	type wrapped struct{ protocols.Stream }
	for name, serve := range map[string]func(context.Context, protocols.Conn) error{
		"in Serve":           func(ctx context.Context, _ protocols.Conn) error { return bug(ctx) },
		"among the requests": func(ctx context.Context, c protocols.Conn) error { return pipe.Both(ctx, c, c, bug, wait) },
		"among the replies":  func(ctx context.Context, c protocols.Conn) error { return pipe.Both(ctx, c, c, wait, bug) },
		"behind a wrapper":   func(ctx context.Context, c protocols.Conn) error { return pipe.Both(ctx, wrapped{c}, c, wait, bug) },
		"in a goroutine of its own": func(ctx context.Context, c protocols.Conn) error {
			go func() {
				defer pipe.Guard(c)
				_ = bug(ctx)
			}()
			return wait(ctx)
		},
		"with a lock left held": func(ctx context.Context, c protocols.Conn) error {
			var mu sync.Mutex
			mu.Lock()
			return pipe.Both(ctx, c, c, func(context.Context) error { mu.Lock(); return nil }, bug)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := script{'!': serve}.start(t, nil)
			say(t, p, "!")
			if e := p.Await(isAbandoned); !strings.Contains(e.Note, "bug") || !strings.Contains(p.Log(), "a planted bug") || !strings.Contains(p.Log(), "guard_test.go") {
				t.Errorf("the event says %q, and the log %s", e.Note, p.Log())
			}
			if answer := say(t, p, ".hello"); answer != "hello" {
				t.Errorf("another connection got %q", answer)
			}
		})
	}
}

func TestTheBudgetEndsOnlyTheConnectionThatOutgrowsIt(t *testing.T) {
	whole := func(size int) func(context.Context, protocols.Conn) error {
		return func(_ context.Context, c protocols.Conn) error {
			p := pipe.New(c, c)
			if _, err := p.Peek(size); err != nil {
				return err
			}
			return p.PassRest()
		}
	}
	memory := budget.New(2 << 20)
	p := script{'s': whole(2 << 20), 'l': whole(2<<20 + 1)}.start(t, memory)
	if answer := say(t, p, "l"+strings.Repeat("x", 3<<20)); answer != "" {
		t.Errorf("%d bytes of a frame over the budget passed", len(answer))
	}
	if e := p.Await(isAbandoned); !strings.Contains(e.Note, "limit of 2 MiB") || !strings.Contains(p.Log(), "limit of 2 MiB") {
		t.Errorf("the event says %q, and the log %s", e.Note, p.Log())
	}
	p.Await(func(e *wire.Event) bool { return e.Op == wire.Close })
	if answer := say(t, p, "s"+strings.Repeat("x", 2<<20)); len(answer) != 2<<20 {
		t.Errorf("%d bytes passed of a frame that fits once the other is given back", len(answer))
	}
}

func TestAStreamPassesWithNoMemoryToSpare(t *testing.T) {
	text := strings.Repeat("0123456789", 100_000)
	if answer := say(t, script{}.start(t, budget.New(0)), "."+text); answer != text {
		t.Errorf("%d of %d bytes passed", len(answer), len(text))
	}
}

package proxy_test

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// twoNodes is a cluster that echoes each byte, and observes the byte ! as a publish.
type twoNodes struct{ hop protocols.Hop }

func (c *twoNodes) Open(hop protocols.Hop) (protocols.Relay, error) { c.hop = hop; return c, nil }
func (*twoNodes) Env() map[string]string                            { return nil }

func (*twoNodes) Serve(_ context.Context, conn protocols.Conn) error {
	for b := make([]byte, 1); ; {
		if _, err := conn.Read(b); err != nil {
			return err
		}
		if b[0] == '!' {
			e := wire.Event{Op: wire.Publish, Side: wire.Request}
			conn.Observe(&e)
			conn.Cut(e.Action.How)
		} else if _, err := conn.Write(b); err != nil {
			return err
		}
	}
}

// startOutage returns the addresses of two nodes. The byte ! sets off the outage.
func startOutage(t *testing.T, outage wire.Action) (first, second string) {
	cluster := new(twoNodes)
	protocol := protocols.Protocol{Name: "two", New: func() protocols.Settings { return cluster }}
	p := relaytest.Start(t, protocol, protocols.Upstream{Addr: "first"}, func(e *wire.Event) {
		if e.Op == wire.Publish {
			e.Action = outage
			e.Action.Verb = wire.Disconnect
		}
	})
	return p.Addr, must(cluster.hop.Listen("127.0.0.1:0", "second"))
}

func echo(conn net.Conn, text string) error {
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	if text != "" {
		if _, err := io.WriteString(conn, text); err != nil {
			return err
		}
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

// visit connects, sends text and returns what comes of reading.
func visit(addr, text string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	return echo(conn, text)
}

func openTo(t *testing.T, addr string) net.Conn {
	conn := must(net.Dial("tcp", addr))
	t.Cleanup(func() { conn.Close() })
	if err := echo(conn, "."); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestAnOutageEndsAndRefusesConnectionsInItsOwnWay(t *testing.T) {
	for how, want := range map[wire.How]error{wire.ByReset: syscall.ECONNRESET, wire.ByClose: io.EOF} {
		first, second := startOutage(t, wire.Action{Outage: time.Hour, How: how})
		bystander := openTo(t, second)
		for i, err := range []error{visit(first, "!"), echo(bystander, ""), visit(first, ""), visit(second, "")} {
			if !errors.Is(err, want) {
				t.Errorf("by %s, connection %d met %v", how, i, err)
			}
		}
	}
}

func TestAnOutageOfOneNodeLeavesTheOther(t *testing.T) {
	first, second := startOutage(t, wire.Action{Outage: time.Hour, How: wire.ByReset, OneNode: true})
	same, other := openTo(t, first), openTo(t, second)
	for i, err := range []error{visit(first, "!"), echo(same, ""), visit(first, "")} {
		if !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("connection %d to the node that is away met %v", i, err)
		}
	}
	if err := errors.Join(echo(other, "."), visit(second, ".")); err != nil {
		t.Errorf("the other node: %v", err)
	}
}

func TestTheBrokerComesBackAfterAnOutage(t *testing.T) {
	const length = 50 * time.Millisecond
	first, _ := startOutage(t, wire.Action{Outage: length, How: wire.ByReset})
	if visit(first, "!") == nil {
		t.Fatal("the connection outlived the outage")
	}
	time.Sleep(length)
	if err := visit(first, "."); err != nil {
		t.Error(err)
	}
}

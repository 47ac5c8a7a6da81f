package badpeers

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

type side int

const (
	client side = iota
	upstream
)

func (s side) String() string { return [...]string{"client", "upstream"}[s] }
func (s side) other() side    { return 1 - s }

const small = 100 // the padding of an ordinary message

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a proxy whose clients and upstream are both played by the test.
type rig struct {
	dialect
	*harness.Server
	listener *net.TCPListener
}

func newRig(t *testing.T, d dialect) *rig {
	r := &rig{dialect: d}
	must(t, r.listen(harness.FreeAddr(t)))
	t.Cleanup(func() { r.listener.Close() })
	scenario := fmt.Sprintf("proxies: {p: {protocol: %s, upstream: %q}}\n", d.protocol, r.listener.Addr())
	if d.protocol != "tcp" && d.protocol != "azure-blob" {
		scenario += "assertions: no-duplicates\n" // so that bodies are read
	}
	r.Server = harness.Serve(t, harness.File(t, "scenario.yaml", scenario))
	return r
}

func (r *rig) listen(addr string) error {
	l, err := net.Listen("tcp", addr)
	if err == nil {
		r.listener = l.(*net.TCPListener)
	}
	return err
}

// pair is the two ends of one connection through the proxy.
type pair struct {
	*dialect
	ends [2]*net.TCPConn
	next int // the number of the next request
}

func adopt(t *testing.T, conn net.Conn, err error) *net.TCPConn {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn.(*net.TCPConn)
}

// dial connects a client, which says hello and makes its first request.
func (r *rig) dial(t *testing.T) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", r.Proxies["p"])
	c := adopt(t, conn, err)
	_, _ = c.Write(r.first()) // if it was turned away, its next read says so
	return c
}

func (d *dialect) first() []byte {
	if d.hello != nil {
		return d.hello
	}
	return d.request(0, small)
}

// open returns a connection on which one request has been answered.
func (r *rig) open(t *testing.T) *pair {
	t.Helper()
	p := &pair{dialect: &r.dialect}
	p.ends[client] = r.dial(t)
	must(t, r.listener.SetDeadline(time.Now().Add(harness.Patience)))
	conn, err := r.listener.Accept()
	p.ends[upstream] = adopt(t, conn, err)
	must(t, p.expect(upstream, r.first()))
	if r.hello != nil {
		must(t, cmp.Or(p.pass(upstream, r.welcome), p.pass(client, r.request(0, small))))
	}
	must(t, p.pass(upstream, r.reply(0, small)))
	p.next = 1
	return p
}

func (p *pair) send(from side, b []byte) error {
	_, err := p.ends[from].Write(b)
	return err
}

func (p *pair) expect(at side, want []byte) error {
	got := make([]byte, len(want))
	if n, err := io.ReadFull(p.ends[at], got); err != nil {
		return fmt.Errorf("the %s got %d of %d bytes: %w", at, n, len(want), err)
	} else if !bytes.Equal(got, want) {
		return fmt.Errorf("the %s got %.200q, want %.200q", at, got, want)
	}
	return nil
}

func (p *pair) pass(from side, b []byte) error {
	if err := p.send(from, b); err != nil {
		return err
	}
	return p.expect(from.other(), b)
}

// message is the nth that a side sends.
func (d *dialect) message(from side, n, size int) []byte {
	if from == client {
		return d.request(n, size)
	}
	return d.reply(n, size)
}

// exchange requires that the connection still works.
func (p *pair) exchange(t *testing.T) {
	t.Helper()
	for _, from := range []side{client, upstream} {
		must(t, p.ends[from].SetDeadline(time.Now().Add(harness.Patience)))
		must(t, p.ends[from.other()].SetDeadline(time.Now().Add(harness.Patience)))
		must(t, p.pass(from, p.message(from, p.next, small)))
	}
	p.next++
}

// awaitEnd reads until the peer's stream ends, by a close or a reset, and then closes the connection.
func awaitEnd(conn net.Conn) error {
	defer conn.Close()
	if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
		return fmt.Errorf("the connection was left hanging: %w", err)
	}
	return nil
}

// checkMemory bounds the most that the proxy has taken from the system, touched or not.
func (r *rig) checkMemory(t *testing.T, mib int) {
	t.Helper()
	if peak := int(r.Metrics(t)["go_memstats_sys_bytes"]) >> 20; peak == 0 || peak > mib {
		t.Errorf("the proxy has taken %d MiB, want at most %d", peak, mib)
	}
}

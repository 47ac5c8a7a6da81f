package kafka

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/internal/brokers"
	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

const patience = 30 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCluster starts a local cluster with the topic orders, of two partitions.
func startCluster(t *testing.T, options local.Options, messages int) protocols.Upstream {
	t.Helper()
	options.Nodes, options.Partitions = max(options.Nodes, 1), 2
	b, err := options.Start(t.Context(), nil, 0)
	check(t, err)
	t.Cleanup(func() { _ = b.Close() })
	check(t, b.Fill(t.Context(), brokers.Setup{Entity: "orders", Messages: messages}))
	return b.Upstream()
}

// start runs the relay before one node.
func start(t *testing.T, messages int, decide func(*wire.Event), tweaks ...func(*proxy.Config)) *relaytest.Proxy {
	t.Helper()
	return relaytest.Start(t, Protocol, startCluster(t, local.Options{}, messages), decide, tweaks...)
}

func with(s settings) func(*proxy.Config) { return func(c *proxy.Config) { c.Settings = &s } }

// once takes an action on the first event of a kind, which must allow it.
func once(t *testing.T, op wire.Op, side wire.Side, a wire.Action) func(*wire.Event) {
	done := false
	return func(e *wire.Event) {
		if e.Is(op, side) && !done {
			if done, e.Action = true, a; !e.Can.Has(a.Verb.Ability()) {
				t.Errorf("%s %s can't %s", op, side, a.Verb)
			}
		}
	}
}

func newClient(t *testing.T, addr string, opts ...kgo.Opt) (*kgo.Client, context.Context) {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addr), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }),
		kgo.FetchMaxWait(20 * time.Millisecond), kgo.DisableClientMetrics(),
	}, opts...)...)
	check(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return client, ctx
}

// peer is one end of a connection that a test speaks on frame by frame.
type peer struct {
	net.Conn
	t *testing.T
}

func newPeer(t *testing.T, conn net.Conn, err error) peer {
	t.Helper()
	check(t, err)
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return peer{conn, t}
}

func dial(t *testing.T, addr string) peer {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	return newPeer(t, conn, err)
}

// between runs the relay between two peers.
func between(t *testing.T, decide func(*wire.Event)) (p *relaytest.Proxy, client, broker peer) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	p = relaytest.Start(t, Protocol, protocols.Upstream{Addr: l.Addr().String()}, decide)
	client = dial(t, p.Addr)
	conn, err := l.Accept()
	return p, client, newPeer(t, conn, err)
}

func framed(body []byte) []byte { return append(be.AppendUint32(nil, uint32(len(body))), body...) }

func requestFrame(req kmsg.Request, correlation int32) []byte {
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, correlation)
	return framed(frame[lengthSize:])
}

func responseFrame(resp kmsg.Response, correlation uint32) []byte {
	header := be.AppendUint32(nil, correlation)
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		header = append(header, 0)
	}
	return framed(resp.AppendTo(header))
}

func (p peer) write(frames ...[]byte) {
	p.t.Helper()
	_, err := (*net.Buffers)(&frames).WriteTo(p.Conn)
	check(p.t, err)
}

func (p peer) read() []byte {
	p.t.Helper()
	frame := make([]byte, lengthSize)
	_, err := io.ReadFull(p, frame)
	check(p.t, err)
	frame = append(frame, make([]byte, be.Uint32(frame))...)
	_, err = io.ReadFull(p, frame[lengthSize:])
	check(p.t, err)
	return frame
}

// answer reads the response to a request.
func (p peer) answer(req kmsg.Request, correlation uint32) kmsg.Response {
	p.t.Helper()
	frame := p.read()
	resp := decodeResponse(frame, findAPI(req.Key(), req.GetVersion()))
	if resp.body == nil || be.Uint32(frame[lengthSize:]) != correlation {
		p.t.Fatalf("%T v%d: bad response %x", req, req.GetVersion(), frame)
	}
	return resp.body
}

func (p peer) ask(req kmsg.Request) kmsg.Response {
	p.t.Helper()
	p.write(requestFrame(req, 1))
	return p.answer(req, 1)
}

func (p peer) hearsNothing() {
	p.t.Helper()
	check(p.t, p.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if n, err := p.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Errorf("read %d bytes and %v, want silence", n, err)
	}
}

func (p peer) isClosed() {
	p.t.Helper()
	if n, err := p.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Errorf("read %d bytes and %v, want the end", n, err)
	}
}

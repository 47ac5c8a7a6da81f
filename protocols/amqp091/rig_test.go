package amqp091

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

type fakeHop struct {
	protocols.Hop
	upstream protocols.Upstream
	tls      bool
	start    time.Time
	needs    wire.Feature
}

func (h *fakeHop) Addr() string                 { return "127.0.0.1:9" }
func (h *fakeHop) TLS() bool                    { return h.tls }
func (h *fakeHop) Upstream() protocols.Upstream { return h.upstream }
func (h *fakeHop) Needs() wire.Feature          { return h.needs }
func (h *fakeHop) Now() time.Duration           { return time.Since(h.start) }
func (h *fakeHop) Digest(parts ...[]byte) string {
	return fmt.Sprint(crc32.ChecksumIEEE(slices.Concat(parts...)))
}

// peer is the relay's socket to the client or the broker.
type peer struct {
	net.Conn
	src  io.Reader
	feed *io.PipeWriter

	mu         sync.Mutex
	got        []byte
	halfClosed bool
}

func livePeer() *peer {
	r, w := io.Pipe()
	return &peer{src: r, feed: w}
}

func (p *peer) Read(b []byte) (int, error) { return p.src.Read(b) }

func (p *peer) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.got = append(p.got, b...)
	return len(b), nil
}

func (p *peer) CloseWrite() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.halfClosed = true
	return nil
}

func (p *peer) Close() error {
	if r, ok := p.src.(io.Closer); ok {
		return r.Close()
	}
	return nil
}

func (p *peer) take() (got []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	got, p.got = p.got, nil
	return got
}

type fakeConn struct {
	*peer
	broker *peer
	decide func(*wire.Event)

	events []wire.Event
	blind  string
	cut    wire.How
}

func (c *fakeConn) Target() string                                 { return "" }
func (c *fakeConn) Dial(context.Context) (protocols.Stream, error) { return c.broker, nil }
func (c *fakeConn) Blind(reason string)                            { c.blind = reason }
func (c *fakeConn) Cut(how wire.How)                               { c.cut = how }

func (c *fakeConn) Observe(e *wire.Event) {
	e.Seq = uint64(len(c.events) + 1)
	if c.decide != nil {
		c.decide(e)
	}
	kept := *e
	kept.Items = slices.Clone(e.Items)
	c.events = append(c.events, kept)
}

func newRelay(s *settings) protocols.Relay {
	r, _ := s.Open(&fakeHop{start: time.Now(), needs: wire.Digests, upstream: protocols.Upstream{URL: &url.URL{}}})
	return r
}

// rig plays both peers of a connection, in a bubble whose time is fake.
type rig struct {
	*fakeConn
	t *testing.T
}

// script runs a test on a connection that has channels 1 and 2 open.
func script(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(connect(t, newRelay(&settings{ConsumerTimeout: time.Hour}))) })
}

func connect(t *testing.T, relay protocols.Relay) *rig {
	r := &rig{&fakeConn{peer: livePeer(), broker: livePeer()}, t}
	go func() { _ = relay.Serve(t.Context(), r.fakeConn) }()
	r.up([]byte(frame.Greeting))
	capabilities := table("consumer_cancel_notify", "t\x01", "connection.blocked", "t\x01")
	r.up(frame.Build(0, frame.ConnectionStartOk, table("capabilities", "F\x00\x00\x00"+string(byte(len(capabilities)))+string(capabilities))))
	r.down(frame.Build(0, 10<<16|30))
	r.up(frame.Build(0, frame.ConnectionTuneOk, uint16(0), uint32(0), uint16(60)))
	r.open(1)
	r.open(2)
	return r
}

func (r *rig) open(ch uint16) {
	r.t.Helper()
	r.up(frame.Build(ch, frame.ChannelOpen, ""))
	r.down(frame.Build(ch, frame.ChannelOpen+1, []byte{}))
}

func (r *rig) confirming() {
	r.t.Helper()
	r.up(frame.Build(1, frame.ConfirmSelect, uint8(0)))
	r.down(frame.Build(1, frame.ConfirmSelect+1))
}

func (r *rig) consuming() {
	r.t.Helper()
	r.up(consume(1, ""))
	r.down(frame.Build(1, frame.BasicConsumeOk, "c"))
}

// next makes a fault fire once: on the next such event that allows it, and names the message if one is given.
func (r *rig) next(op wire.Op, side wire.Side, message string, a wire.Action) {
	earlier, fired := r.decide, false
	need := a.Verb.Ability() | wire.CanDelay
	r.decide = func(e *wire.Event) {
		if !fired && e.Is(op, side) && e.Can.Has(need) && (message == "" || e.Items[0].Message == message) {
			e.Action, fired = a, true
		} else if earlier != nil {
			earlier(e)
		}
	}
	r.t.Cleanup(func() {
		if !fired {
			r.t.Errorf("the fault on %v %s never fired", op, message)
		}
	})
}

func say(p *peer, frames [][]byte) {
	all := slices.Concat(frames...)
	go func() { _, _ = p.feed.Write(all) }()
	synctest.Wait()
}

func (r *rig) clientSays(frames ...[]byte) { say(r.peer, frames) }
func (r *rig) brokerSays(frames ...[]byte) { say(r.broker, frames) }

// clientGets and brokerGets require exactly these frames, since the last look.
func (r *rig) clientGets(frames ...[]byte) { r.t.Helper(); r.gets("client", r.peer, frames) }
func (r *rig) brokerGets(frames ...[]byte) { r.t.Helper(); r.gets("broker", r.broker, frames) }

func (r *rig) gets(who string, p *peer, frames [][]byte) {
	r.t.Helper()
	synctest.Wait()
	if got, want := p.take(), slices.Concat(frames...); !bytes.Equal(got, want) {
		r.t.Fatalf("the %s got\n%q\nwant\n%q", who, got, want)
	}
}

// up and down require that frames pass untouched.
func (r *rig) up(frames ...[]byte)   { r.t.Helper(); r.clientSays(frames...); r.brokerGets(frames...) }
func (r *rig) down(frames ...[]byte) { r.t.Helper(); r.brokerSays(frames...); r.clientGets(frames...) }

// saw requires the last events, each as its op, side, link, messages and marks.
func (r *rig) saw(want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.events[max(0, len(r.events)-len(want)):] {
		words := []string{e.Op.String(), e.Side.String(), e.Link}
		for _, item := range e.Items {
			words = append(words, item.Message, item.Refusal.String())
		}
		words = append(words, e.Outcome.String(), e.Refusal.String(), e.Code)
		if e.Forged {
			words = append(words, "forged")
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("events\n%q\nwant\n%q", got, want)
	}
}

func (r *rig) last() wire.Event { return r.events[len(r.events)-1] }

func table(pairs ...string) (b []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		b = append(append(append(b, byte(len(pair[0]))), pair[0]...), pair[1]...)
	}
	return b
}

// header returns a content header with the given property flags and properties.
func header(ch uint16, size int, flags uint16, properties ...any) []byte {
	const basicClass = frame.Method(60 << 16)
	f := frame.Build(ch, basicClass, append([]any{uint64(size), flags}, properties...)...)
	f[0] = frame.TypeHeader
	return f
}

func content(ch uint16, id string) []byte {
	return slices.Concat(header(ch, len(id), 1<<7, id), frame.New(frame.TypeBody, ch, []byte(id)))
}

func publishMethod(ch uint16, bits uint8) []byte {
	return frame.Build(ch, frame.BasicPublish, uint16(0), "", "q", bits)
}

func publish(ch uint16, id string) []byte { return append(publishMethod(ch, 0), content(ch, id)...) }
func mandatory(id string) []byte          { return append(publishMethod(1, 1), content(1, id)...) }

func returned(id string) []byte {
	return append(frame.Build(1, frame.BasicReturn, uint16(312), "NO_ROUTE", "", "q"), content(1, id)...)
}

func consume(ch uint16, tag string) []byte {
	return frame.Build(ch, frame.BasicConsume, uint16(0), "q", tag, uint8(0), []byte{})
}

func deliverMethod(tag uint64, redelivered uint8) []byte {
	return frame.Build(1, frame.BasicDeliver, "c", tag, redelivered, "", "q")
}

func deliver(tag uint64, id string) []byte { return append(deliverMethod(tag, 0), content(1, id)...) }
func ack(tag uint64) []byte                { return frame.Build(1, frame.BasicAck, tag, uint8(0)) }
func ackUpTo(tag uint64) []byte            { return frame.Build(1, frame.BasicAck, tag, uint8(1)) }
func nackOf(tag uint64) []byte             { return frame.Build(1, frame.BasicNack, tag, uint8(2)) }
func requeue(tag uint64) []byte            { return frame.Build(1, frame.BasicReject, tag, uint8(1)) }
func closeOk() []byte                      { return frame.Build(1, frame.ChannelCloseOk) }

func closeWith(code frame.Code, why string) []byte { return closeReason{code, why, 0}.frame(1) }

func refusalOfMethod(cause frame.Method, code frame.Code, why string) []byte {
	return closeReason{code, why, cause}.frame(1)
}

func verb(v wire.Verb) wire.Action { return wire.Action{Verb: v} }

// kept returns an action that holds an event, and what lets it go.
func kept() (wire.Action, func()) {
	g := make(chan struct{})
	return wire.Action{Held: true, Gate: g}, func() { close(g) }
}

package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	handshakeTimeout = 30 * time.Second
	// leastSilence is how long a broker has to send its first byte.
	leastSilence = 10 * time.Second
)

// conn is a client's connection, and those dialled for it.
type conn struct {
	stream
	hop     *hop
	id      uint64
	target  string
	socket  *net.TCPConn
	toxic   protocols.Stream // the socket behind its toxics, below TLS
	account *budget.Account

	ctx       context.Context
	cancel    context.CancelFunc
	cut       atomic.Bool
	silent    atomic.Bool
	abandoned atomic.Bool // skewproxy has ended it for a reason of its own
	// opened is the Seq of its Connect. asked is when the broker was first sent
	// something, and answered says that it has sent something too, or need not yet.
	opened   uint64
	asked    atomic.Int64
	answered atomic.Bool

	mu      sync.Mutex
	ender   ender
	dialled []*stream
}

// ender says who ended a connection and how. Its side is 0 until that is known.
type ender struct {
	side        wire.Side
	forged      bool
	unreachable bool // the upstream could not be dialled
}

func newConn(h *hop, socket *net.TCPConn, target string) *conn {
	c := &conn{hop: h, id: h.proxy.run.NextConn(), target: target, socket: socket}
	c.account = h.proxy.Budget.Open(c.refuseMemory)
	c.toxic = h.proxy.Toxics.Wrap(socket, c.account, func(wait time.Duration) {
		c.record(&wire.Event{Kind: wire.Stalled, Wait: wait})
	}).(protocols.Stream)
	c.stream = stream{Stream: c.toxic, owner: c, side: wire.Request}
	return c
}

func (c *conn) serve(ctx context.Context) {
	c.ctx, c.cancel = context.WithCancel(ctx)
	context.AfterFunc(c.ctx, c.closeAll)
	defer c.hop.proxy.outages.forget(c)
	if err := c.relay(); err != nil && c.ctx.Err() == nil && !isHangUp(err) {
		c.hop.Log().Warn().Uint64("conn", c.id).Msg(err.Error())
	}
	if c.silent.Load() {
		_, _ = c.Read(make([]byte, 4<<10)) // until the client gives up
	}
	_ = c.Stream.Close()
	c.cancel()
	c.closeAll()
	c.account.Close()
	c.checkAnswered(leastSilence / 4)
	c.recordClose()
}

// recordClose keeps its event out of serve's frame, which every idle connection
// has on its stack. Only a shallow stack is shrunk.
//
//go:noinline
func (c *conn) recordClose() {
	by := c.endedBy(ender{side: wire.Reply})
	closing := wire.Event{Op: wire.Close, Scope: wire.ScopeConnection, Side: by.side, Forged: by.forged}
	if by.unreachable {
		closing.Refusal, closing.Note = wire.Failed, "the upstream can't be reached"
	}
	c.record(&closing)
}

func (c *conn) relay() error {
	defer func() {
		if bug := recover(); bug != nil {
			c.Crash(bug)
		}
	}()
	if !c.connect() {
		return nil
	}
	if config := c.hop.proxy.TLS; config != nil {
		if err := c.handshake(config); err != nil {
			return err
		}
	}
	return c.hop.relay.Serve(c.ctx, c)
}

// connect observes the connection, and reports whether it is to be served.
func (c *conn) connect() bool {
	e := wire.Event{Op: wire.Connect, Side: wire.Request, OneWay: true, Can: wire.Support{}.Abilities(wire.Connect, wire.Request)}
	if how, away := c.hop.proxy.outages.admit(c, c.hop.Now()); away {
		e.Action.Verb, e.Note = wire.Drop, "the broker is away"
		c.record(&e)
		c.abort(how)
		return false
	}
	c.record(&e)
	c.opened = e.Seq
	if e.Action.Gate != nil {
		select {
		case <-e.Action.Gate:
		case <-c.ctx.Done():
			return false
		}
	}
	switch e.Action.Verb {
	case wire.Drop:
		c.Cut(wire.BySilence)
	case wire.Disconnect:
		c.Cut(e.Action.How)
	}
	return e.Reaches()
}

func (c *conn) handshake(config *tls.Config) error {
	ctx, cancel := context.WithTimeout(c.ctx, handshakeTimeout)
	defer cancel()
	secure := tls.Server(c.toxic, config)
	err := secure.HandshakeContext(ctx)
	if err == nil {
		c.Stream = secure
		return nil
	}
	c.endedBy(ender{side: wire.Request})
	if errors.As(err, new(tls.RecordHeaderError)) {
		return errors.New("the client spoke plain text to a TLS listener; turn TLS on in the client, or leave out --tls")
	}
	return fmt.Errorf("the client's TLS handshake failed; does it trust SKEWPROXY_CA_FILE? %w", err)
}

func (c *conn) Target() string { return c.target }

func (c *conn) Dial(ctx context.Context) (protocols.Stream, error) {
	upstream, err := c.hop.proxy.dial(ctx, c.target)
	if err != nil {
		c.endedBy(ender{side: wire.Reply, unreachable: true})
		return nil, err
	}
	s := &stream{Stream: upstream, owner: c, side: wire.Reply}
	c.mu.Lock()
	c.dialled = append(slices.DeleteFunc(c.dialled, func(s *stream) bool { return s.closed.Load() }), s)
	c.mu.Unlock()
	if c.ctx.Err() != nil {
		_ = s.Close()
		return nil, net.ErrClosed
	}
	return s, nil
}

// Observe treats what was read before a cut, and not yet passed on, as lost with it.
func (c *conn) Observe(e *wire.Event) {
	if e.Kind == wire.Traffic && c.cut.Load() {
		e.Action = wire.Action{Verb: wire.Drop}
	}
	// After a protocol's own goodbye, either peer may be the first to close its socket.
	if e.Kind == wire.Traffic && e.Op == wire.Close && e.Scope == 0 {
		c.endedBy(ender{side: e.Side})
	}
	// A broker may rightly keep a poll. The engine knows for how long, and watches that itself.
	if e.Side == wire.Request && !e.OneWay && (e.Op == wire.Poll || e.Wait > 0) {
		c.answered.Store(true)
	}
	c.record(e)
}

func (c *conn) record(e *wire.Event) {
	e.Proxy, e.Client, e.Conn = c.hop.proxy.Name, c.hop.client, c.id
	if cluster, ok := c.hop.relay.(protocols.Cluster); ok && e.Node == "" && (e.Op == wire.Connect || e.Op == wire.Close) {
		e.Node = cluster.NodeAt(c.target)
	}
	c.hop.proxy.run.Observe(e)
	if e.Action.Outage > 0 && !e.Along {
		c.hop.proxy.outages.begin(c, e)
	}
}

func (c *conn) Blind(reason string) {
	c.hop.Log().Warn().Uint64("conn", c.id).Msg("relaying the rest without decoding it: " + reason)
	c.record(&wire.Event{Kind: wire.Blind, Note: reason})
}

func (c *conn) Cut(how wire.How) {
	c.cut.Store(true)
	c.endedBy(ender{side: wire.Reply, forged: true})
	switch how {
	case wire.BySilence:
		c.silent.Store(true)
		return
	case wire.ByClose:
		// Closing with input unread would reset, so the orderly end goes first.
		_ = c.Stream.CloseWrite()
	default:
		_ = c.socket.SetLinger(0)
	}
	c.cancel()
	c.closeAll()
}

// abort ends the connection at once, as a broker that goes away does. Unlike Cut
// it never waits, and any goroutine may call it.
func (c *conn) abort(how wire.How) {
	c.cut.Store(true)
	c.endedBy(ender{side: wire.Reply, forged: true})
	if how == wire.ByClose {
		_ = c.socket.CloseWrite()
	} else {
		_ = c.socket.SetLinger(0)
	}
	c.cancel()
}

// checkAnswered records a broker that was sent a client's first bytes at least wait
// ago, and has not sent one back. There may be no request yet to show that.
func (c *conn) checkAnswered(wait time.Duration) {
	asked := time.Duration(c.asked.Load())
	if silence := c.hop.Now() - asked; asked > 0 && silence >= wait && c.hop.proxy.Answers && !c.cut.Load() && !c.answered.Swap(true) {
		c.record(&wire.Event{Kind: wire.Unanswered, Ref: c.opened, Wait: silence})
	}
}

// endedBy notes who ended the connection, unless that is known, and returns what is known.
func (c *conn) endedBy(e ender) ender {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ender.side == 0 {
		c.ender = e
	}
	return c.ender
}

func (c *conn) closeAll() {
	_ = c.toxic.Close()
	c.mu.Lock()
	dialled := c.dialled
	c.dialled = nil
	c.mu.Unlock()
	for _, s := range dialled {
		_ = s.Stream.Close()
	}
}

// isHangUp reports whether err only says that a peer went away.
func isHangUp(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, net.ErrClosed, context.Canceled, toxics.ErrCut, syscall.ECONNRESET, syscall.EPIPE},
		func(target error) bool { return errors.Is(err, target) })
}

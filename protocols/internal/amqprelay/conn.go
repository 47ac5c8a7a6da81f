package amqprelay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// end is one of the two peers.
type end uint8

const (
	client end = iota
	broker
)

func (e end) other() end { return 1 - e }

func (e end) side() wire.Side { return wire.Request + wire.Side(e) }

func (e end) String() string { return [...]string{"client", "broker"}[e] }

// lifecycle is how far one peer's connection, session or link has been forwarded to the
// other peer: not at all, as far as its opening frame, or to its end.
type lifecycle uint8

const (
	unopened lifecycle = iota
	opened
	ended
)

// peer is a connection's state for one end.
type peer struct {
	out       writeQueue          // to this peer
	order     order               // from this peer
	sessions  map[uint32]*session // by its channel; 32-bit keys are the quickest
	begun     map[uint16]*session // those that the other peer has yet to answer
	maxFrame  int
	greeted   bool      // it has sent a protocol header
	left      bool      // it has sent close, or its stream has ended
	forwarded lifecycle // of its open and its close

	idleTimeout time.Duration // after which it gives up on a silent connection, or 0
	// written says that it has been sent something since silentSince.
	written     bool
	silentSince time.Duration
}

// conn is one relayed connection.
type conn struct {
	*Relay
	ctx        context.Context
	front      protocols.Conn
	clientDone chan struct{}
	cutting    sync.Once

	mu         sync.Mutex
	peers      [2]peer
	handshake  map[amqp.Kind]*operation // the client's requests that belong to no session
	links      int                      // how many there have been
	collected  int                      // bytes of deliveries that are still arriving
	share      budget.Share             // of the memory that all connections may hold
	cut        wire.How
	mutedUntil time.Duration // nothing is read from the client before this run time
	flushing   bool          // the relay is going blind, and sends all that it holds, whatever the credit
	blind      bool          // the rest of the connection passes undecoded
	over       bool

	// These are reused from frame to frame.
	fields  amqp.Fields
	message amqp.Message
	event   wire.Event
	found   []settlement
}

func newConn(ctx context.Context, r *Relay, front protocols.Conn, near, far io.Writer) *conn {
	c := &conn{Relay: r, ctx: ctx, front: front, share: budget.ShareOf(front), clientDone: make(chan struct{}), handshake: map[amqp.Kind]*operation{}}
	for e, dst := range []io.Writer{near, far} {
		p := &c.peers[e]
		p.out.dst, p.maxFrame = dst, amqp.MinMaxFrameSize
		p.sessions, p.begun = map[uint32]*session{}, map[uint16]*session{}
	}
	return c
}

// finish keeps steps that are still gated from ever running.
func (c *conn) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.over = true
}

// read relays what one peer sends, until its stream ends.
func (c *conn) read(ctx context.Context, from end, src io.Reader) error {
	in := pipe.New(src, io.Discard).ChargeTo(c.front)
	for need := 1; ; {
		if _, err := in.Peek(need); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return c.hangUp(ctx, from, in.Buffered())
		} else if err != nil {
			return err
		}
		if err := c.awaitUnmuted(ctx, from); err != nil {
			return err
		}
		var used int
		if err := c.change(from, func() { used, need = c.consume(from, in.Buffered()) }); err != nil {
			return err
		}
		_ = in.Skip(used) // these bytes have arrived, so nothing can fail
	}
}

// muteLeft returns how much longer a throttle keeps a peer from being read.
func (c *conn) muteLeft(from end) time.Duration {
	if from != client || c.mutedUntil == 0 {
		return 0
	}
	return c.mutedUntil - c.Hop.Now()
}

func (c *conn) awaitUnmuted(ctx context.Context, from end) error {
	c.mu.Lock()
	left := c.muteLeft(from)
	c.mu.Unlock()
	if left <= 0 {
		return nil
	}
	select {
	case <-time.After(left):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// change runs f under the mutex on one peer's behalf, and writes what comes of it.
// It waits for the other peer to take its bytes. It waits for this peer only when
// much is queued, because this peer may not read until it has been read from.
func (c *conn) change(from end, f func()) error {
	forth, back := &c.peers[from.other()].out, &c.peers[from].out
	before, after, cut := func() (int, int, wire.How) {
		c.mu.Lock()
		defer c.mu.Unlock()
		before := back.queued
		f()
		c.advance()
		_ = c.share.Resize(c.heldBytes()) // a refusal ends the connection
		return before, back.queued, c.cut
	}()

	// A write that fails here fails the next flush of the other direction too.
	if cut != 0 || after > before && after > maxQueued {
		_ = back.flush(&c.mu)
	} else if after > before {
		go func() {
			defer pipe.Guard(c.front)
			_ = back.flush(&c.mu)
		}()
	}
	err := forth.flush(&c.mu)
	if cut != 0 {
		c.cutting.Do(func() { c.front.Cut(cut) })
		return nil
	}
	return err
}

// heldBytes is the size of what is delayed, or still being collected.
func (c *conn) heldBytes() int {
	return c.collected + c.peers[client].order.size + c.peers[broker].order.size
}

// advance runs steps until none can finish.
func (c *conn) advance() {
	for len(c.peers[client].order.ready)+len(c.peers[broker].order.ready) > 0 {
		if requests, replies := c.peers[client].order.advance(), c.peers[broker].order.advance(); !requests && !replies {
			return
		}
	}
}

// consume handles the whole frames in b. It returns their length, and how many
// bytes after them it needs in order to go on.
func (c *conn) consume(from end, b []byte) (used, need int) {
	for used < len(b) && c.cut == 0 && !c.blind {
		if c.muteLeft(from) > 0 {
			return used, 1
		}
		size, err := c.measure(from, b[used:])
		if err == nil && size > len(b)-used {
			return used, size
		}
		if err == nil {
			err = c.handle(from, b[used:used+size])
		}
		if err != nil {
			c.goBlind(fmt.Sprintf("the %s %v", from, err))
			break
		}
		used += size
		c.advance()
	}
	c.write(from.other(), b[used:])
	return len(b), 1
}

// measure returns the size of the protocol header or frame that b begins with.
func (c *conn) measure(from end, b []byte) (int, error) {
	if len(b) < amqp.HeaderSize {
		return amqp.HeaderSize, nil
	}
	if !c.peers[from].greeted || b[0] == 'A' {
		return amqp.HeaderSize, checkHeader(from, b[:amqp.HeaderSize])
	}
	if b[5] > amqp.FrameSASL {
		return 0, fmt.Errorf("sent a frame of the unknown type %d", b[5])
	}
	size, err := amqp.FrameSize(b, maxFrameSize)
	if err != nil {
		return 0, fmt.Errorf("sent what can't be read: %w", err)
	}
	return size, nil
}

// hangUp passes on the end of a peer's stream, behind what is kept of it. rest
// is the start of a frame that it never finished.
func (c *conn) hangUp(ctx context.Context, from end, rest []byte) error {
	done := make(chan struct{})
	err := c.change(from, func() {
		c.peers[from].left = true
		c.peers[from].order.add(&step{place: everywhere, rank: fence, run: func() bool {
			c.write(from.other(), rest)
			close(done)
			return true
		}})
	})
	if err != nil {
		return err
	}
	select {
	case <-done:
	case <-c.clientDone: // nobody waits for replies that are kept
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if from == client {
		defer close(c.clientDone)
	}
	return c.change(from, func() {})
}

// addStep queues run behind what one peer has sent before. If there is a gate, it waits for that too.
func (c *conn) addStep(from end, at place, r rank, size int, gate <-chan struct{}, run func() bool) {
	const overhead = 512
	s := &step{place: at, rank: r, size: size + overhead, gated: gate != nil}
	s.run = func() bool { return c.over || c.blind || c.cut != 0 || run() }
	c.peers[from].order.add(s)
	if gate == nil {
		return
	}
	go func() {
		defer pipe.Guard(c.front)
		if pipe.Await(c.ctx, gate) == nil {
			_ = c.change(from, func() { c.peers[from].order.open(s) }) // the readers meet the same failure
		}
	}()
}

func (c *conn) write(to end, b []byte) {
	if c.cut == 0 && len(b) > 0 {
		c.peers[to].out.add(b)
		c.peers[to].written = true
	}
}

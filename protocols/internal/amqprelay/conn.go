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

// peerID is one of the two peers: the client or the broker.
type peerID uint8

const (
	client peerID = iota
	broker
)

func (e peerID) other() peerID { return 1 - e }

func (e peerID) side() wire.Side { return wire.Request + wire.Side(e) }

func (e peerID) String() string { return [...]string{"client", "broker"}[e] }

// lifecycle says which of one peer's frames for a connection, session or link have been
// forwarded: none, the opening frame, or the closing frame too.
type lifecycle uint8

const (
	unopened lifecycle = iota
	opened
	ended
)

// peer is the state that a connection has for the client, or for the broker.
type peer struct {
	out       writeQueue          // to this peer
	order     order               // from this peer
	sessions  map[uint32]*session // by its channel; 32-bit keys are the quickest
	begun     map[uint16]*session // those that it began and the other peer has yet to answer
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
	clientConn protocols.Conn
	clientDone chan struct{}
	cutting    sync.Once

	mu         sync.Mutex
	peers      [2]peer
	handshake  map[amqp.Kind]*operation // the client's requests that belong to no session
	linkCount  int                      // how many links have been created; it numbers them
	collected  int                      // bytes of deliveries that are still arriving
	share      budget.Share             // of the memory that all connections may hold
	cut        wire.How                 // how a fault is ending the connection, or 0
	mutedUntil time.Duration            // nothing is read from the client before this run time
	flushing   bool                     // the relay is going blind, and sends all that it holds, whatever the credit
	blind      bool                     // the rest of the connection passes undecoded
	over       bool

	// These are reused from frame to frame.
	fields  amqp.Fields
	message amqp.Message
	event   wire.Event
	found   []settlement
}

func newConn(ctx context.Context, r *Relay, clientConn protocols.Conn, toClient, toBroker io.Writer) *conn {
	c := &conn{Relay: r, ctx: ctx, clientConn: clientConn, share: budget.ShareOf(clientConn), clientDone: make(chan struct{}), handshake: map[amqp.Kind]*operation{}}
	for e, dst := range []io.Writer{toClient, toBroker} {
		p := &c.peers[e]
		p.out.dst, p.maxFrame = dst, amqp.MinMaxFrameSize
		p.sessions, p.begun = map[uint32]*session{}, map[uint16]*session{}
	}
	return c
}

// finish marks the connection as over, so that the steps still pending do nothing.
func (c *conn) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.over = true
}

// read relays what one peer sends, until its stream ends.
func (c *conn) read(ctx context.Context, from peerID, src io.Reader) error {
	in := pipe.New(src, io.Discard).ChargeTo(c.clientConn)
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
		if err := c.update(from, func() { used, need = c.consume(from, in.Buffered()) }); err != nil {
			return err
		}
		_ = in.Skip(used) // these bytes have arrived, so nothing can fail
	}
}

// muteRemaining returns how much longer a throttle stops the relay from reading a peer.
func (c *conn) muteRemaining(from peerID) time.Duration {
	if from != client || c.mutedUntil == 0 {
		return 0
	}
	return c.mutedUntil - c.Hop.Now()
}

func (c *conn) awaitUnmuted(ctx context.Context, from peerID) error {
	c.mu.Lock()
	remaining := c.muteRemaining(from)
	c.mu.Unlock()
	if remaining <= 0 {
		return nil
	}
	select {
	case <-time.After(remaining):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// update runs f under the mutex, for something that the peer from has sent. Then it runs the
// steps that are ready and writes what they queued.
//
// It waits for the write to the other peer. It waits for a write back to the sender only when
// much is queued, because the sender may not read until its own writes have been read.
func (c *conn) update(from peerID, f func()) error {
	toOther, toSender := &c.peers[from.other()].out, &c.peers[from].out
	before, after, cut := func() (int, int, wire.How) {
		c.mu.Lock()
		defer c.mu.Unlock()
		before := toSender.queued
		f()
		c.advance()
		_ = c.share.Resize(c.heldBytes()) // a refusal ends the connection
		return before, toSender.queued, c.cut
	}()

	// A write that fails here fails the next flush of the other direction too.
	if cut != 0 || after > before && after > maxQueued {
		_ = toSender.flush(&c.mu)
	} else if after > before {
		go func() {
			defer pipe.Guard(c.clientConn)
			_ = toSender.flush(&c.mu)
		}()
	}
	err := toOther.flush(&c.mu)
	if cut != 0 {
		c.cutting.Do(func() { c.clientConn.Cut(cut) })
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
func (c *conn) consume(from peerID, b []byte) (used, need int) {
	for used < len(b) && c.cut == 0 && !c.blind {
		if c.muteRemaining(from) > 0 {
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
func (c *conn) measure(from peerID, b []byte) (int, error) {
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

// hangUp forwards the end of a peer's stream, after its frames that are held back. rest is the
// start of a frame that it never finished.
func (c *conn) hangUp(ctx context.Context, from peerID, rest []byte) error {
	done := make(chan struct{})
	err := c.update(from, func() {
		c.peers[from].left = true
		c.peers[from].order.add(&step{place: everywhere, ordering: barrier, run: func() bool {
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
	case <-c.clientDone: // the client has gone, so nobody waits for replies that are held back
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if from == client {
		defer close(c.clientDone)
	}
	return c.update(from, func() {})
}

// addStep queues run as a step of one peer. It runs after the earlier steps that it must
// follow, and after gate opens if there is one.
func (c *conn) addStep(from peerID, at place, r ordering, size int, gate <-chan struct{}, run func() bool) {
	const overhead = 512
	s := &step{place: at, ordering: r, size: size + overhead, gated: gate != nil}
	s.run = func() bool { return c.over || c.blind || c.cut != 0 || run() }
	c.peers[from].order.add(s)
	if gate == nil {
		return
	}
	go func() {
		defer pipe.Guard(c.clientConn)
		if pipe.Await(c.ctx, gate) == nil {
			_ = c.update(from, func() { c.peers[from].order.open(s) }) // the readers meet the same failure
		}
	}()
}

func (c *conn) write(to peerID, b []byte) {
	if c.cut == 0 && len(b) > 0 {
		c.peers[to].out.add(b)
		c.peers[to].written = true
	}
}

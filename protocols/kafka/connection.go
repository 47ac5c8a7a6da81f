package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// connection is one connection between a client and a broker.
type connection struct {
	*cluster
	client   protocols.Conn
	upstream protocols.Stream

	requests, responses direction
	unanswered          queue

	// Only the requests' goroutine uses these.
	node, clientID  string
	lastAPIVersions *kmsg.ApiVersionsRequest // the client's last, which names its software

	rawSASL     atomic.Bool // SASL tokens are sent without Kafka headers, after a v0 handshake
	cut, blind  atomic.Bool
	closed      atomic.Bool
	sendingLate atomic.Bool  // a request is held that must reach the broker even if the client has gone
	sessionEnds atomic.Int64 // in run time, when an edit has given the SASL session a lifetime
	mutedUntil  atomic.Int64 // in run time
	activeAt    atomic.Int64
}

// direction is the state that one of a connection's two goroutines owns.
type direction struct {
	*pipe.Pipe
	event    wire.Event
	dropping bool // a frame was dropped, and all that follow it are too
}

func newConnection(c *cluster, client protocols.Conn, upstream protocols.Stream) *connection {
	conn := &connection{cluster: c, client: client, upstream: upstream}
	conn.requests.Pipe, conn.responses.Pipe = pipe.New(client, upstream), pipe.New(upstream, toClient{conn})
	return conn
}

// toClient writes to the client. It ignores write errors while a held request has yet to reach
// the broker, because that request must be sent even if the client has gone.
type toClient struct{ *connection }

func (w toClient) Write(b []byte) (int, error) {
	n, err := w.client.Write(b)
	if err != nil && w.sendingLate.Load() {
		return len(b), nil
	}
	return n, err
}

func (c *connection) run(ctx context.Context) error {
	defer c.closed.Store(true)
	if c.IdleTimeout > 0 {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		c.closeWhenIdle(ctx, c.IdleTimeout)
	}
	err := pipe.Both(ctx, c.client, c.upstream,
		func(ctx context.Context) error {
			return c.readFrames(ctx, &c.requests, "client", requestHeaderSize, c.relayRequest)
		},
		func(ctx context.Context) error {
			return c.readFrames(ctx, &c.responses, "broker", responseHeaderSize, c.relayResponse)
		})
	if c.cut.Load() {
		return nil
	}
	return err
}

// readFrames hands each of a peer's frames to relay, which must pass it or skip it.
func (c *connection) readFrames(ctx context.Context, d *direction, peer string, headerSize int, relay func(context.Context, []byte) error) error {
	for {
		frame, err := peekFrame(d.Pipe, peer)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("the %s closed its connection in the middle of a frame", peer)
		case err != nil:
		case c.cut.Load():
			err = d.Skip(len(frame))
		case len(frame) >= lengthSize+headerSize:
			err = relay(ctx, frame)
		case c.rawSASL.Load():
			err = d.Pass(len(frame))
		default:
			err = fmt.Errorf("the %s sent a frame with the impossible length %d", peer, len(frame)-lengthSize)
		}
		if err != nil {
			return err
		}
	}
}

// observe records d's event and waits for its gate. It carries out a Drop or a
// Disconnect, and then reports that the frame must be skipped.
func (c *connection) observe(ctx context.Context, d *direction) (skip bool, err error) {
	e := &d.event
	if d.dropping {
		e.Can, e.Action.Verb = 0, wire.Drop
	}
	c.client.Observe(e)
	if c.IdleTimeout > 0 {
		defer func() { c.activeAt.Store(int64(c.hop.Now())) }()
	}
	if e.Action.Gate != nil {
		if e.Action.Outlives {
			c.sendingLate.Store(true)
		}
		if err := errors.Join(d.Flush(), pipe.Await(ctx, e.Action.Gate)); err != nil {
			return true, err
		}
	}
	switch {
	case d.dropping || e.Action.Verb == wire.Drop:
		d.dropping = d.dropping || !e.OneWay
		return true, nil
	case e.Action.Verb == wire.Disconnect:
		err := d.Flush()
		c.disconnect(e.Action.How)
		return true, err
	default:
		return false, nil
	}
}

func (c *connection) disconnect(how wire.How) {
	c.cut.Store(true)
	c.client.Cut(how)
}

// awaitUnmuted holds a request back while a throttle mutes the connection.
func (c *connection) awaitUnmuted(ctx context.Context) error {
	for c.mutedUntil.Load() != 0 {
		until := c.mutedUntil.Swap(0)
		if err := c.requests.Flush(); err != nil {
			return err
		}
		select {
		case <-time.After(time.Duration(until) - c.hop.Now()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// closeWhenIdle looks at the connection after a while, and again until it is idle or ctx ends.
func (c *connection) closeWhenIdle(ctx context.Context, after time.Duration) {
	time.AfterFunc(after, func() {
		defer pipe.Guard(c.client)
		switch left := time.Duration(c.activeAt.Load()) + c.IdleTimeout - c.hop.Now(); {
		case ctx.Err() != nil || c.cut.Load():
		case left > 0:
			c.closeWhenIdle(ctx, left)
		case !c.unanswered.empty():
			c.closeWhenIdle(ctx, c.IdleTimeout)
		default:
			c.disconnect(wire.ByClose)
		}
	})
}

// reportBlind reports, once, that the assertions will miss something that they need.
func (c *connection) reportBlind(format string, args ...any) {
	if !c.blind.Swap(true) {
		c.client.Blind(fmt.Sprintf(format, args...))
	}
}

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

// link is one connection between a client and a broker.
type link struct {
	*cluster
	client   protocols.Conn
	upstream protocols.Stream

	requests, responses direction
	unanswered          queue

	// Only the requests' goroutine uses these.
	node, clientID string
	greeting       *kmsg.ApiVersionsRequest // the client's last, which names its software

	bareTokens  atomic.Bool // SASL tokens pass without headers, after a v0 handshake
	cut, blind  atomic.Bool
	closed      atomic.Bool
	outliving   atomic.Bool  // a request is held that must reach the broker even if the client has gone
	sessionEnds atomic.Int64 // in run time, when an edit has given the SASL session a lifetime
	mutedUntil  atomic.Int64 // in run time
	activeAt    atomic.Int64
}

// direction is the state that one of a link's two goroutines owns.
type direction struct {
	*pipe.Pipe
	event wire.Event
	lost  bool // a frame was dropped, and all that follow it are too
}

func newLink(c *cluster, client protocols.Conn, upstream protocols.Stream) *link {
	l := &link{cluster: c, client: client, upstream: upstream}
	l.requests.Pipe, l.responses.Pipe = pipe.New(client, upstream), pipe.New(upstream, toClient{l})
	return l
}

// toClient writes to a link's client. While a request is to outlive the client's
// connection, a failed write does not end the link.
type toClient struct{ *link }

func (w toClient) Write(b []byte) (int, error) {
	n, err := w.client.Write(b)
	if err != nil && w.outliving.Load() {
		return len(b), nil
	}
	return n, err
}

func (l *link) run(ctx context.Context) error {
	defer l.closed.Store(true)
	if l.IdleTimeout > 0 {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		l.closeWhenIdle(ctx, l.IdleTimeout)
	}
	err := pipe.Both(ctx, l.client, l.upstream,
		func(ctx context.Context) error {
			return l.pump(ctx, &l.requests, "client", requestHeaderSize, l.relayRequest)
		},
		func(ctx context.Context) error {
			return l.pump(ctx, &l.responses, "broker", responseHeaderSize, l.relayResponse)
		})
	if l.cut.Load() {
		return nil
	}
	return err
}

// pump hands each of a peer's frames to relay, which must pass it or skip it.
func (l *link) pump(ctx context.Context, d *direction, peer string, headerSize int, relay func(context.Context, []byte) error) error {
	for {
		frame, err := peekFrame(d.Pipe, peer)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("the %s closed its connection in the middle of a frame", peer)
		case err != nil:
		case l.cut.Load():
			err = d.Skip(len(frame))
		case len(frame) >= lengthSize+headerSize:
			err = relay(ctx, frame)
		case l.bareTokens.Load():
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
func (l *link) observe(ctx context.Context, d *direction) (skip bool, err error) {
	e := &d.event
	if d.lost {
		e.Can, e.Action.Verb = 0, wire.Drop
	}
	l.client.Observe(e)
	if l.IdleTimeout > 0 {
		defer func() { l.activeAt.Store(int64(l.hop.Now())) }()
	}
	if e.Action.Gate != nil {
		if e.Action.Outlives {
			l.outliving.Store(true)
		}
		if err := errors.Join(d.Flush(), pipe.Await(ctx, e.Action.Gate)); err != nil {
			return true, err
		}
	}
	switch {
	case d.lost || e.Action.Verb == wire.Drop:
		d.lost = d.lost || !e.OneWay
		return true, nil
	case e.Action.Verb == wire.Disconnect:
		err := d.Flush()
		l.disconnect(e.Action.How)
		return true, err
	default:
		return false, nil
	}
}

func (l *link) disconnect(how wire.How) {
	l.cut.Store(true)
	l.client.Cut(how)
}

// awaitUnmuted keeps a request from the broker while a throttle mutes the connection.
func (l *link) awaitUnmuted(ctx context.Context) error {
	for l.mutedUntil.Load() != 0 {
		until := l.mutedUntil.Swap(0)
		if err := l.requests.Flush(); err != nil {
			return err
		}
		select {
		case <-time.After(time.Duration(until) - l.hop.Now()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// closeWhenIdle looks at the connection after a while, and again until it is idle or ctx ends.
func (l *link) closeWhenIdle(ctx context.Context, after time.Duration) {
	time.AfterFunc(after, func() {
		defer pipe.Guard(l.client)
		switch left := time.Duration(l.activeAt.Load()) + l.IdleTimeout - l.hop.Now(); {
		case ctx.Err() != nil || l.cut.Load():
		case left > 0:
			l.closeWhenIdle(ctx, left)
		case !l.unanswered.empty():
			l.closeWhenIdle(ctx, l.IdleTimeout)
		default:
			l.disconnect(wire.ByClose)
		}
	})
}

// cannotRead says, once, that something which assertions need was not understood.
func (l *link) cannotRead(format string, args ...any) {
	if !l.blind.Swap(true) {
		l.client.Blind(fmt.Sprintf(format, args...))
	}
}

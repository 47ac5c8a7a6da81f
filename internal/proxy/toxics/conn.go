package toxics

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
)

const (
	chunkSize = 32 << 10 // as in Toxiproxy, whose toxics act chunk by chunk
	// linger is how long a closed connection waits for a client that has stopped reading.
	linger = 10 * time.Second
)

// ErrCut is what reads and writes return once a toxic has ended the connection.
var ErrCut = fmt.Errorf("ended by a toxic: %w", net.ErrClosed)

// conn is a client's socket with a lane each way. While a lane has no stages,
// its data goes straight to or from the socket.
type conn struct {
	net.Conn
	socket  *net.TCPConn
	set     *Set
	number  uint64
	lanes   [stream.NumDirections]*lane
	failure atomic.Pointer[error] // why reads and writes now fail
	// writes ends when no more may be written.
	writes    context.Context
	endWrites context.CancelFunc

	reading, writing sync.Mutex

	mu sync.Mutex
	// While the upstream lane is in use, a pump reads the socket and Read reads
	// tap, which has the read deadline. Only Read sets tap and feed.
	tap, feed    net.Conn
	readEnd      error // what ended the pump
	readDeadline time.Time
	// While queued, the downstream lane writes to the socket, which has no write
	// deadline. Only Write sets it.
	queued        bool
	writeDeadline time.Time
}

func newConn(set *Set, number uint64, tcp *net.TCPConn, account *budget.Account, stalled func(time.Duration)) *conn {
	c := &conn{Conn: tcp, socket: tcp, set: set, number: number}
	c.lanes[stream.Upstream] = newLane(account, c.deliver, c.finishReads, stalled)
	c.lanes[stream.Downstream] = newLane(account, c.transmit, c.finishWrites, stalled)
	c.writes, c.endWrites = context.WithCancel(context.Background())
	return c
}

func (c *conn) Close() error { return c.close(net.ErrClosed) }

// close fails reads and writes at once, and closes the socket when the
// downstream lane has let go of what it holds.
func (c *conn) close(cause error) error {
	l := c.lanes[stream.Downstream]
	if !l.busy.Load() {
		return c.abort(cause)
	}
	if !c.fail(cause) {
		return nil
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(linger))
	context.AfterFunc(l.ctx, func() { _ = c.abort(cause) })
	go func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		_ = l.send(l.ctx, nil, nil) // after CloseWrite this only waits for the lane to stop
	}()
	return nil
}

// abort closes the socket now.
func (c *conn) abort(cause error) error {
	c.fail(cause)
	c.lanes[stream.Downstream].stop()
	c.set.forget(c)
	return c.socket.Close()
}

// fail ends reads and writes, and reports whether it was the first to do so.
func (c *conn) fail(cause error) bool {
	if !c.failure.CompareAndSwap(nil, &cause) {
		return false
	}
	c.endWrites()
	c.lanes[stream.Upstream].stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	if c.feed != nil {
		_ = c.feed.Close()
	}
	return true
}

// explain replaces an error that was only a consequence with its cause.
func (c *conn) explain(err error) error {
	if cause := c.failure.Load(); err != nil && cause != nil {
		return *cause
	}
	return err
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

package toxics

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
)

// Write heeds the deadline as it stood when the call began, if toxics are in the way.
func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.writes.Err() != nil {
		return 0, c.explain(net.ErrClosed)
	}
	l := c.lanes[stream.Downstream]
	busy := l.busy.Load()
	if busy != c.queued {
		c.setQueued(busy)
	}
	if !busy {
		n, err := c.socket.Write(p)
		c.set.bytes[stream.Downstream].Add(uint64(n))
		return n, c.explain(err)
	}
	ctx := c.writes
	c.mu.Lock()
	deadline := c.writeDeadline
	c.mu.Unlock()
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	n, err := sendData(ctx, l, bytes.Clone(p))
	if errors.Is(err, context.DeadlineExceeded) {
		err = os.ErrDeadlineExceeded
	}
	return n, c.explain(err)
}

// sendData gives data, which it keeps, to the head of a lane.
func sendData(ctx context.Context, l *lane, data []byte) (sent int, err error) {
	for part := range slices.Chunk(data, chunkSize) {
		if err := l.send(ctx, nil, &stream.StreamChunk{Data: part, Timestamp: time.Now()}); err != nil {
			return sent, err
		}
		sent += len(part)
	}
	return sent, nil
}

func (c *conn) setQueued(queued bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued = queued; queued {
		_ = c.socket.SetWriteDeadline(time.Time{})
	} else {
		_ = c.socket.SetWriteDeadline(c.writeDeadline)
	}
}

func (c *conn) transmit(data []byte) {
	if c.failure.Load() != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(linger))
	}
	n, err := c.socket.Write(data)
	c.set.bytes[stream.Downstream].Add(uint64(n))
	if err != nil {
		_ = c.abort(err)
	}
}

func (c *conn) finishWrites(how ending) {
	if how == hardReset {
		_ = c.socket.SetLinger(0)
	}
	if how != halfClose {
		_ = c.abort(ErrCut)
		return
	}
	_ = c.socket.CloseWrite()
}

// CloseWrite ends the downstream, after what toxics still hold.
func (c *conn) CloseWrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.writes.Err() != nil {
		return c.explain(net.ErrClosed)
	}
	c.endWrites()
	l := c.lanes[stream.Downstream]
	return c.explain(l.send(l.ctx, nil, nil))
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writeDeadline = t; c.queued {
		return nil
	}
	return c.socket.SetWriteDeadline(t)
}

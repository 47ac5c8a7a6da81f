package toxics

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
)

func (c *conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for c.failure.Load() == nil {
		if c.tap == nil {
			n, err := c.receive(p)
			if !c.lanes[stream.Upstream].busy.Load() || errors.Is(err, os.ErrDeadlineExceeded) {
				return n, c.explain(err)
			}
			c.startPump(bytes.Clone(p[:n]), err)
		}
		if n, err := c.tap.Read(p); !errors.Is(err, io.EOF) {
			return n, c.explain(err)
		}
		if err := c.leaveTap(); err != nil {
			return 0, c.explain(err)
		}
	}
	return 0, *c.failure.Load()
}

func (c *conn) receive(p []byte) (int, error) {
	n, err := c.socket.Read(p)
	c.set.bytes[stream.Upstream].Add(uint64(n))
	return n, err
}

func (c *conn) startPump(first []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tap, c.feed = net.Pipe()
	if c.failure.Load() != nil {
		_ = c.feed.Close()
		return
	}
	_ = c.tap.SetReadDeadline(c.readDeadline)
	_ = c.socket.SetReadDeadline(time.Time{})
	go c.pump(first, err, c.feed)
}

// pump feeds the upstream lane until the stream ends or the lane is empty.
func (c *conn) pump(data []byte, err error, feed io.Closer) {
	l, buf := c.lanes[stream.Upstream], make([]byte, chunkSize)
	for ; err == nil; data = bytes.Clone(data) {
		if _, err := sendData(l.ctx, l, data); err != nil || !l.busy.Load() {
			_ = feed.Close()
			return
		}
		var n int
		n, err = c.receive(buf)
		data = buf[:n]
	}
	c.mu.Lock()
	c.readEnd = err
	c.mu.Unlock()
	_ = l.send(l.ctx, nil, nil)
}

// leaveTap goes back to the socket, unless the stream has ended.
func (c *conn) leaveTap() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readEnd != nil || c.failure.Load() != nil {
		return cmp.Or(c.readEnd, net.ErrClosed)
	}
	c.tap, c.feed = nil, nil
	return c.socket.SetReadDeadline(c.readDeadline)
}

func (c *conn) deliver(data []byte) {
	c.mu.Lock()
	feed := c.feed
	c.mu.Unlock()
	_, _ = feed.Write(data) // fails only once the connection is closed
}

func (c *conn) finishReads(how ending) {
	switch how {
	case halfClose:
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = c.feed.Close()
	case fullClose:
		_ = c.close(ErrCut)
	case hardReset:
		c.finishWrites(how)
	}
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cause := c.failure.Load(); cause != nil {
		return *cause
	}
	if c.readDeadline = t; c.tap != nil {
		_ = c.tap.SetReadDeadline(t) // fails only when the tap has run dry, which Read will see
		return nil
	}
	return c.socket.SetReadDeadline(t)
}

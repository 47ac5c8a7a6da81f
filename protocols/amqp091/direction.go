package amqp091

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// direction reads one peer's commands, and is the only way to write to the other peer.
// Commands that are unchanged and not held back are forwarded through the pipe. The rest wait
// in buffers.
type direction struct {
	s    *session
	side wire.Side
	src  io.Reader
	dst  io.Writer
	in   *pipe.Pipe
	cmd  command
	// afterCommand is run by the reader after the current command, without session.mu. It may
	// be nil.
	afterCommand func(context.Context) error

	// writeMu guards writes to dst. The reader unlocks it only while it waits, with
	// the pipe flushed, so a buffer writes between frames and after all that was passed.
	// It is taken before session.mu, and never with the other direction's.
	writeMu sync.Mutex
	// wrote says that dst was written to since wroteAt was last set.
	wrote   bool
	wroteAt time.Time

	// session.mu guards the rest.
	buffers map[uint16]*sendBuffer
	held    int          // bytes
	share   budget.Share // of the process's memory, for held
	// bufferProgress wakes a reader that waits for the buffers.
	bufferProgress chan struct{}
	// remainders holds what is to come of interleaved messages. Only the reader changes it.
	remainders map[uint16]*remainder
}

// remainder tracks the header and body frames of an interleaved message, after its method has
// been handled.
type remainder struct {
	frames  int
	inPlace bool
	done    chan struct{}
}

func newDirection(s *session, side wire.Side, src io.Reader, dst io.Writer) *direction {
	d := &direction{s: s, side: side, src: src, dst: dst, wrote: true, bufferProgress: make(chan struct{}, 1)}
	d.in, d.share = pipe.New(d, d).ChargeTo(s.conn), budget.ShareOf(s.conn)
	return d
}

// Read is how the pipe reads src. A busy peer sends no heartbeats, so while a fault
// holds its frames back, the proxy sends heartbeats for it.
func (d *direction) Read(p []byte) (int, error) {
	d.keepAlive()
	d.writeMu.Unlock()
	defer d.writeMu.Lock()
	return d.src.Read(p)
}

// Write needs writeMu.
func (d *direction) Write(p []byte) (int, error) {
	d.wrote = true
	return d.dst.Write(p)
}

func (d *direction) keepAlive() {
	heartbeatEvery := time.Duration(d.s.heartbeatEvery.Load())
	if heartbeatEvery == 0 {
		return
	}
	if now := time.Now(); d.wrote {
		d.wrote, d.wroteAt = false, now
	} else if now.Sub(d.wroteAt) >= heartbeatEvery {
		d.wroteAt = now
		_, _ = d.dst.Write(frame.Heartbeat) // if the peer has gone, its own reader notices
	}
}

func (d *direction) run(ctx context.Context) error {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	err := d.checkProtocol()
	for err == nil {
		err = d.step(ctx)
	}
	if d.s.isEnded() {
		return d.finishForcedClose(ctx, err)
	}
	var malformed frame.Malformed
	if errors.As(err, &malformed) {
		d.s.goBlind(malformed)
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if err := d.drain(ctx); err != nil {
		return err
	}
	return d.in.PassRest()
}

// checkProtocol returns an error if the broker answers in another protocol.
func (d *direction) checkProtocol() error {
	if d.side == wire.Request {
		return nil
	}
	first, err := d.in.Peek(frame.PrefixSize)
	if spoken := pipe.Recognise(first); spoken != "" {
		return frame.Malformed(fmt.Sprintf("the upstream turned the protocol header down, and speaks %s", spoken))
	}
	return err
}

func (d *direction) step(ctx context.Context) error {
	limit := maxMessage
	if agreed := d.s.frameMax.Load(); d.side == wire.Request && agreed > 0 {
		limit = int(min(agreed, maxMessage)) // so that the broker refuses a larger frame at once
	}
	f, err := frameAt(d.in, 0, limit)
	if err != nil {
		return err
	}
	if r := d.remainders[f.Channel()]; r != nil {
		return d.relayRemainder(r, f)
	}
	c := &d.cmd
	defer c.reset()
	if err := c.read(d.in, f, limit); err != nil {
		return err
	}
	if c.Method == frame.ConnectionClose {
		if err := d.drain(ctx); err != nil { // it must not overtake any channel
			return err
		}
	}
	size, full, err := d.decide(c)
	if err == nil {
		err = d.consume(size, c.inPlace)
	}
	if next := d.afterCommand; err == nil && next != nil {
		d.afterCommand = nil
		err = next(ctx)
	}
	if err == nil && full {
		err = d.await(ctx, func() bool { return d.held <= maxHeld })
	}
	return err
}

// decide hands a command to the session. It returns how many bytes to consume from the pipe,
// and whether the buffers are full.
func (d *direction) decide(c *command) (size int, full bool, err error) {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	if err := d.s.check(c); err != nil {
		return 0, false, err
	}
	if !c.interleaved {
		d.s.handle(d, c)
		for _, f := range c.frames {
			size += len(f)
		}
		return size, d.held > maxHeld, nil
	}
	r := &remainder{frames: len(c.frames) - 1, done: make(chan struct{})}
	if d.remainders == nil {
		d.remainders = map[uint16]*remainder{}
	}
	d.remainders[c.channel] = r
	d.s.handle(d, c)
	r.inPlace = c.inPlace
	return len(c.frames[0]), d.held > maxHeld, nil
}

// relayRemainder forwards or skips one more frame of an interleaved message, as was done with
// its method.
func (d *direction) relayRemainder(r *remainder, f frame.Frame) error {
	r.frames--
	if r.frames == 0 {
		d.s.mu.Lock()
		delete(d.remainders, f.Channel())
		d.s.mu.Unlock()
		close(r.done)
	}
	return d.consume(len(f), r.inPlace)
}

func (d *direction) consume(size int, passed bool) error {
	if passed {
		return d.in.Pass(size)
	}
	return d.in.Skip(size)
}

// stall reads nothing until gate opens, and keeps the other peer from timing out.
func (d *direction) stall(ctx context.Context, gate <-chan struct{}) error {
	if err := d.in.Flush(); err != nil {
		return err
	}
	for stalled := true; stalled; {
		d.keepAlive()
		var beat <-chan time.Time
		if heartbeatEvery := d.s.heartbeatEvery.Load(); heartbeatEvery > 0 {
			beat = time.After(time.Duration(heartbeatEvery) / 4)
		}
		d.writeMu.Unlock()
		select {
		case <-beat:
		case <-gate:
			stalled = false
		case <-ctx.Done():
			stalled = false
		}
		d.writeMu.Lock()
	}
	return context.Cause(ctx)
}

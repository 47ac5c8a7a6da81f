package amqp091

import (
	"context"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
)

// maxHeld is how many bytes one direction holds back before it stops reading.
const maxHeld = 64 << 20

// waitCost is how many bytes each wait for a gate counts as, toward maxHeld.
const waitCost = 4 << 10

// gate is a channel that is closed when a delayed or held command may go on. With nil it need not wait.
type gate = <-chan struct{}

// sendBuffer queues the frames that wait to be written on one channel. Its own goroutine
// writes them in order, so other channels are not held up.
type sendBuffer struct {
	chunks []chunk
	done   chan struct{}
}

type chunk struct {
	gate  gate
	bytes []byte
}

func (p *chunk) cost() int {
	if p.gate != nil {
		return len(p.bytes) + waitCost
	}
	return len(p.bytes)
}

// forward forwards a command that d has read: straight from the pipe if nothing holds it back,
// and otherwise through its channel's buffer. Like send and afterGate, it needs session.mu.
func (d *direction) forward(c *command, g gate) {
	c.inPlace = g == nil && d.buffers[c.channel] == nil
	if !c.inPlace {
		d.send(c.channel, g, c.bytes())
	}
}

// send adds frames to the end of their channel's buffer, and takes ownership of the slice.
// Either direction's reader may call it.
func (d *direction) send(channel uint16, g gate, frames []byte) {
	buf := d.buffers[channel]
	if buf == nil {
		buf = d.openBuffer(channel)
	}
	p := chunk{g, frames}
	d.hold(p.cost())
	if last := len(buf.chunks) - 1; g == nil && last >= 0 {
		buf.chunks[last].bytes = append(buf.chunks[last].bytes, frames...)
	} else {
		buf.chunks = append(buf.chunks, p)
	}
}

// sendLast queues frames on channel 0, to be written after the buffers of all other channels
// are empty.
func (d *direction) sendLast(g gate, frames []byte) {
	for channel, buf := range d.buffers {
		if channel != 0 {
			d.send(0, buf.done, nil)
		}
	}
	d.send(0, g, frames)
}

func (d *direction) openBuffer(channel uint16) *sendBuffer {
	if d.buffers == nil {
		d.buffers = map[uint16]*sendBuffer{}
	}
	buf := &sendBuffer{done: make(chan struct{})}
	d.buffers[channel] = buf
	if r := d.remainders[channel]; r != nil {
		d.send(channel, r.done, nil) // a method within a message would break the connection
	}
	go func() {
		defer pipe.Guard(d.s.conn)
		for p := (chunk{}); d.nextChunk(channel, &p) && d.s.waitFor(p.gate); {
			if len(p.bytes) > 0 {
				d.writeMu.Lock()
				_, _ = d.Write(p.bytes) // if the peer has gone, its own reader notices
				d.writeMu.Unlock()
			}
		}
	}()
	return buf
}

// nextChunk replaces p, which has been written, with the next chunk. If there is none, it
// removes the buffer and returns false.
func (d *direction) nextChunk(channel uint16, p *chunk) bool {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	d.release(p.cost())
	buf := d.buffers[channel]
	if len(buf.chunks) == 0 {
		delete(d.buffers, channel)
		close(buf.done)
		return false
	}
	*p, buf.chunks[0] = buf.chunks[0], chunk{}
	buf.chunks = buf.chunks[1:]
	return true
}

// hold counts bytes that are held back. If the process has no memory left for them, the connection ends.
func (d *direction) hold(cost int) {
	d.held += cost
	_ = d.share.Resize(d.held)
}

func (d *direction) release(cost int) {
	d.hold(-cost)
	select {
	case d.bufferProgress <- struct{}{}:
	default:
	}
}

// afterGate calls do, with session.mu held, when g opens. Later frames do not wait for it.
func (d *direction) afterGate(g gate, do func()) {
	if g == nil {
		do()
		return
	}
	d.hold(waitCost)
	go func() {
		defer pipe.Guard(d.s.conn)
		if d.s.waitFor(g) {
			d.s.mu.Lock()
			defer d.s.mu.Unlock()
			d.release(waitCost)
			do()
		}
	}()
}

// drain waits until the buffers are empty.
func (d *direction) drain(ctx context.Context) error {
	return d.await(ctx, func() bool { return len(d.buffers) == 0 })
}

// await stops reading until enough returns true. It does not wait in the middle of an
// interleaved message, because a buffer may be waiting for the reader to finish that message.
func (d *direction) await(ctx context.Context, enough func() bool) error {
	for len(d.remainders) == 0 {
		d.s.mu.Lock()
		done := enough()
		d.s.mu.Unlock()
		if done {
			break
		}
		if err := d.stall(ctx, d.bufferProgress); err != nil {
			return err
		}
	}
	return nil
}

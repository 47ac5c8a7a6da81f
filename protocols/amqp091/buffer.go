package amqp091

import (
	"context"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
)

// maxHeld is how many bytes one direction holds back before it stops reading.
const maxHeld = 64 << 20

// waitCost is what one wait counts for toward maxHeld.
const waitCost = 4 << 10

// gate is a channel that is closed when a delayed or held command may go on. With nil it need not wait.
type gate = <-chan struct{}

// sendBuffer is what waits to be written on one channel, in order. It has a goroutine
// for as long as it exists. Other channels overtake it.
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

// forward sends on a command that d has read. Like send and later, it needs session.mu.
func (d *direction) forward(c *command, g gate) {
	if c.passed = g == nil && d.buffers[c.channel] == nil; !c.passed {
		d.send(c.channel, g, c.bytes())
	}
}

// send queues frames behind all that is under way on their channel, and takes
// them over. Either direction may call it.
func (d *direction) send(channel uint16, g gate, frames []byte) {
	l := d.buffers[channel]
	if l == nil {
		l = d.openBuffer(channel)
	}
	p := chunk{g, frames}
	d.hold(p.cost())
	if last := len(l.chunks) - 1; g == nil && last >= 0 {
		l.chunks[last].bytes = append(l.chunks[last].bytes, frames...)
	} else {
		l.chunks = append(l.chunks, p)
	}
}

// sendLast queues frames on channel 0, behind all that is under way on any channel.
func (d *direction) sendLast(g gate, frames []byte) {
	for channel, l := range d.buffers {
		if channel != 0 {
			d.send(0, l.done, nil)
		}
	}
	d.send(0, g, frames)
}

func (d *direction) openBuffer(channel uint16) *sendBuffer {
	if d.buffers == nil {
		d.buffers = map[uint16]*sendBuffer{}
	}
	l := &sendBuffer{done: make(chan struct{})}
	d.buffers[channel] = l
	if r := d.remainders[channel]; r != nil {
		d.send(channel, r.done, nil) // a method within a message would break the connection
	}
	go func() {
		defer pipe.Guard(d.s.conn)
		for p := (chunk{}); d.advance(channel, &p) && d.s.waitFor(p.gate); {
			if len(p.bytes) > 0 {
				d.writeMu.Lock()
				_, _ = d.Write(p.bytes) // a peer that has gone shows in its own direction
				d.writeMu.Unlock()
			}
		}
	}()
	return l
}

// advance swaps a chunk that is written for the next, or ends the buffer.
func (d *direction) advance(channel uint16, p *chunk) bool {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	d.release(p.cost())
	l := d.buffers[channel]
	if len(l.chunks) == 0 {
		delete(d.buffers, channel)
		close(l.done)
		return false
	}
	*p, l.chunks[0] = l.chunks[0], chunk{}
	l.chunks = l.chunks[1:]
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
	case d.moved <- struct{}{}:
	default:
	}
}

// later calls do, with session.mu, when g opens. Nothing waits behind it.
func (d *direction) later(g gate, do func()) {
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

// await stalls the reader until the buffers have moved far enough. Within a
// interleaved message it does not, because a buffer may be waiting for the reader.
func (d *direction) await(ctx context.Context, enough func() bool) error {
	for len(d.remainders) == 0 {
		d.s.mu.Lock()
		done := enough()
		d.s.mu.Unlock()
		if done {
			break
		}
		if err := d.stall(ctx, d.moved); err != nil {
			return err
		}
	}
	return nil
}

// Package pipe moves frames from one peer to the other without copying them.
package pipe

import (
	"errors"
	"io"
	"sync"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/protocols"
)

const (
	idleSize = 1 << 10   // the buffer of a quiet connection
	busySize = 512 << 10 // the pooled buffer of a busy one
)

var busyBuffers = sync.Pool{New: func() any { return new([busySize]byte) }}

// busyWaitSlots limits how many pipes may keep an empty busy buffer while they wait for data.
// Keeping it saves a read and a write, but wastes the memory if the peer stays quiet.
var busyWaitSlots = make(chan struct{}, 32)

// Pipe reads from one peer and writes to the other. Bytes that are passed leave
// as they came, in one write for all that one read brought. It is not safe for
// concurrent use.
type Pipe struct {
	src io.Reader
	dst io.Writer

	// buf[sent:pos] is passed but not yet written, and buf[pos:end] is unread.
	buf            []byte
	sent, pos, end int
	idle           []byte
	busy           bool         // the last read would have filled the idle buffer
	share          budget.Share // counts buf, unless that is the idle buffer
}

// New returns a pipe from src to dst. If src is a stream of the proxy, the pipe's
// memory counts toward the budget.
func New(src io.Reader, dst io.Writer) *Pipe {
	idle := make([]byte, idleSize)
	return &Pipe{src: src, dst: dst, buf: idle, idle: idle, share: budget.ShareOf(src)}
}

// ChargeTo counts a new pipe's memory as conn's, for a source that wraps a stream. It returns p.
func (p *Pipe) ChargeTo(conn protocols.Conn) *Pipe {
	p.share = budget.ShareOf(conn)
	return p
}

// Buffered returns the unread bytes that have arrived.
func (p *Pipe) Buffered() []byte { return p.buf[p.pos:p.end] }

// Peek returns the next n bytes, which may be patched in place and are valid
// until the next Peek, Pass or Skip that has to read. Memory grows with the bytes
// that arrive, never with n. It returns io.EOF only when no byte is left unread.
func (p *Pipe) Peek(n int) ([]byte, error) {
	for p.end-p.pos < n {
		if err := p.fill(n); err != nil {
			if errors.Is(err, io.EOF) && p.end > p.pos {
				err = io.ErrUnexpectedEOF
			}
			return nil, err
		}
	}
	return p.buf[p.pos : p.pos+n], nil
}

// Pass forwards the next n bytes, streaming those that have yet to arrive.
func (p *Pipe) Pass(n int) error { return p.advance(n, false) }

// Skip discards the next n bytes.
func (p *Pipe) Skip(n int) error {
	if err := p.Flush(); err != nil {
		return err
	}
	return p.advance(n, true)
}

// PassRest forwards everything until the source ends.
func (p *Pipe) PassRest() error {
	for {
		p.pos = p.end
		if err := p.fill(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Write sends b after what has been passed.
func (p *Pipe) Write(b []byte) (int, error) {
	if err := p.Flush(); err != nil {
		return 0, err
	}
	return p.dst.Write(b)
}

// Flush writes what has been passed. A pipe flushes by itself before it reads;
// call it before any other wait.
func (p *Pipe) Flush() error {
	if p.sent == p.pos {
		return nil
	}
	_, err := p.dst.Write(p.buf[p.sent:p.pos])
	p.sent = p.pos
	return err
}

func (p *Pipe) advance(n int, discard bool) error {
	for {
		step := min(n, p.end-p.pos)
		p.pos += step
		if discard {
			p.sent = p.pos
		}
		n -= step
		if n == 0 {
			return nil
		}
		if err := p.fill(1); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
}

func (p *Pipe) fill(want int) error {
	if err := p.Flush(); err != nil {
		return err
	}
	if p.busy && p.pos == p.end && p.end < len(p.buf) { // the last read drained the source
		select {
		case busyWaitSlots <- struct{}{}:
			defer func() { <-busyWaitSlots }()
		default:
			p.busy = false
		}
	}
	if err := p.makeRoom(want); err != nil {
		return err
	}
	n, err := p.src.Read(p.buf[p.end:])
	p.end += n
	p.busy = p.end-p.pos >= idleSize
	if n > 0 {
		return nil
	}
	return err
}

// makeRoom moves the unread bytes to the front of a buffer that suits the traffic.
// want is how many unread bytes the caller is waiting for.
func (p *Pipe) makeRoom(want int) error {
	unread, next := p.Buffered(), p.buf
	switch {
	case !p.busy && len(unread) < idleSize:
		next = p.idle
		_ = p.share.Resize(0) // shrinking is never refused
	case len(unread) < busySize && len(p.buf) != busySize && p.share.ResizeIfSpare(busySize):
		next = busyBuffers.Get().(*[busySize]byte)[:]
	case len(unread) == len(p.buf):
		size := min(2*len(p.buf), max(want, len(p.buf)+len(p.buf)/4))
		if err := p.share.Resize(size); err != nil {
			return err
		}
		next = make([]byte, size)
	case p.pos == 0:
		return nil
	}
	p.sent, p.pos, p.end = 0, 0, copy(next, unread)
	if len(p.buf) == busySize && len(next) != busySize {
		busyBuffers.Put((*[busySize]byte)(p.buf))
	}
	p.buf = next
	return nil
}

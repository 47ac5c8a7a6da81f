package amqprelay

import (
	"io"
	"sync"
)

const (
	joinBelow = 16 << 10 // pieces smaller than this share a write
	maxQueued = 1 << 20  // forged bytes that may be queued for a peer before the relay stops reading from it
)

// writeQueue holds what is to be written to one peer. The connection's mutex guards it. Lock
// writeMu before that mutex, never after.
type writeQueue struct {
	dst     io.Writer
	writeMu sync.Mutex
	queue   [][]byte
	spare   [][]byte
	queued  int
	pooled  []*[]byte // frame buffers to give back once the queue has been written
	err     error     // the first failed write; guarded by writeMu
}

// add queues b, which must not be empty, and must stay as it is until a later flush returns.
// If b directly follows the last piece in memory, the two become one piece.
func (o *writeQueue) add(b []byte) {
	o.queued += len(b)
	if n := len(o.queue); n > 0 {
		last := o.queue[n-1]
		if cap(last)-len(last) >= len(b) && &last[:len(last)+1][len(last)] == &b[0] {
			o.queue[n-1] = last[:len(last)+len(b)]
			return
		}
	}
	o.queue = append(o.queue, b)
}

// flush returns when all that was queued before it has been written.
func (o *writeQueue) flush(state *sync.Mutex) error {
	o.writeMu.Lock()
	defer o.writeMu.Unlock()
	state.Lock()
	pieces, pooled := o.queue, o.pooled
	o.queue, o.pooled, o.queued = o.spare, nil, 0
	state.Unlock()
	for rest := pieces; len(rest) > 0 && o.err == nil; {
		var b []byte
		b, rest = join(rest)
		_, o.err = o.dst.Write(b)
	}
	for _, b := range pooled {
		frameBuffers.put(b)
	}
	clear(pieces)
	o.spare = pieces[:0]
	return o.err
}

// join takes the first piece off pieces, with the small ones that follow if it is small.
func join(pieces [][]byte) (b []byte, rest [][]byte) {
	b, rest = pieces[0], pieces[1:]
	b = b[:len(b):len(b)]
	for len(rest) > 0 && len(b) < joinBelow && len(rest[0]) < joinBelow {
		b, rest = append(b, rest[0]...), rest[1:]
	}
	return b, rest
}

package amqprelay

import "sync"

// maxPooled is the size above which a buffer is too rare to be worth keeping.
const maxPooled = 2 << 20

// A bufferPool reuses buffers. Without it, a stream of large messages costs more
// in allocation and garbage collection than in relaying.
type bufferPool struct{ pool sync.Pool }

// Messages and frames have a pool each, because their sizes differ.
var messageBuffers, frameBuffers bufferPool

// get returns an empty buffer.
func (p *bufferPool) get() *[]byte {
	if b, ok := p.pool.Get().(*[]byte); ok {
		*b = (*b)[:0]
		return b
	}
	return new([]byte)
}

// put takes back a buffer that nothing refers to any more.
func (p *bufferPool) put(b *[]byte) {
	if cap(*b) <= maxPooled {
		p.pool.Put(b)
	}
}

package toxics

import (
	"context"
	"sync"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
)

// backlog counts the bytes that wait in a toxic's queue. With no memory to spare,
// the queue takes one chunk at a time, and its sender waits. A nil backlog counts nothing.
type backlog struct {
	mu    sync.Mutex
	bytes int
	share budget.Share
	moved chan struct{}
}

func newBacklog(account *budget.Account) *backlog {
	return &backlog{share: account.Share(), moved: make(chan struct{}, 1)}
}

// add waits for room for n more bytes, and reports whether that came before ctx ended.
func (b *backlog) add(ctx context.Context, n int) bool {
	for b != nil && !b.tryAdd(n) {
		select {
		case <-b.moved:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (b *backlog) tryAdd(n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.share.ResizeIfSpare(b.bytes+n) && b.bytes > 0 {
		return false
	}
	b.bytes += n
	return true
}

func (b *backlog) remove(n int) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes -= n
	b.share.ResizeIfSpare(b.bytes)
	select {
	case b.moved <- struct{}{}:
	default:
	}
}

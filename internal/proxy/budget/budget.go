// Package budget bounds the memory that all connections together hold traffic in.
//
// Each connection has an Account, and each of its buffers a Share of that. Memory
// that only makes a connection faster is given while half of the budget is free.
// Memory that a connection can't do without is given up to the limit, and past it
// the connection is ended. It does not wait, because connections that each hold
// half a frame would wait for one another for ever.
package budget

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// Limit is the size of the process's budget. It has room for the largest frame of any protocol.
const Limit = 320 << 20

// Process is the budget that all proxies share.
var Process = New(Limit)

// Budget is an amount of memory. It is safe for concurrent use.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// New returns a budget of limit bytes.
func New(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Used returns how many bytes are taken.
func (b *Budget) Used() int { return int(b.used.Load()) }

// take adds n, which may be negative, unless that would pass the ceiling.
func (b *Budget) take(n, ceiling int64) bool {
	for {
		used := b.used.Load()
		if n > 0 && used+n > ceiling {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// Account is what one connection has taken. It is safe for concurrent use.
type Account struct {
	budget  *Budget
	refused func(error)

	mu     sync.Mutex
	taken  int64
	closed bool
}

// Open returns an empty account. refused is called when it is denied memory that
// it needs, and must end the connection.
func (b *Budget) Open(refused func(error)) *Account { return &Account{budget: b, refused: refused} }

// Close gives back all that the account holds.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budget.used.Add(-a.taken)
	a.taken, a.closed = 0, true
}

func (a *Account) take(n int, ceiling int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return true // its goroutines are about to end
	}
	granted := a.budget.take(int64(n), ceiling)
	if granted {
		a.taken += int64(n)
	}
	return granted
}

// Holder is a stream that has an account, as those of the proxy do.
type Holder interface {
	Account() *Account
}

// Share is the part of an account that one buffer holds. The zero Share has no
// limit. It is not safe for concurrent use.
type Share struct {
	account *Account
	size    int
}

// Share returns an empty share of the account, or the zero Share if that is nil.
func (a *Account) Share() Share { return Share{account: a} }

// ShareOf returns an empty share of a stream's account, or the zero Share if it has none.
func ShareOf(stream any) Share {
	if holder, ok := stream.(Holder); ok {
		return holder.Account().Share()
	}
	return Share{}
}

// Resize makes the share size bytes. When that is refused, the connection is
// already being ended, so a caller that can't stop at once may ignore the error.
func (s *Share) Resize(size int) error {
	if s.account == nil || s.resize(size, s.account.budget.limit) {
		return nil
	}
	err := fmt.Errorf("the connections together reached the limit of %d MiB of traffic in memory", s.account.budget.limit>>20)
	s.account.refused(err)
	return err
}

// ResizeIfSpare is Resize for memory that the connection can do without. It reports whether it was given.
func (s *Share) ResizeIfSpare(size int) bool {
	return s.account == nil || s.resize(size, s.account.budget.limit/2)
}

func (s *Share) resize(size int, ceiling int64) bool {
	if size != s.size && !s.account.take(size-s.size, ceiling) {
		return false
	}
	s.size = size
	return true
}

// Reader returns a reader of r for a caller that keeps all it reads. The share grows
// by each read, and a refusal is the reader's error.
func (s *Share) Reader(r io.Reader) io.Reader { return &keptReader{r, s} }

type keptReader struct {
	io.Reader
	share *Share
}

func (r *keptReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if refusal := r.share.Resize(r.share.size + n); refusal != nil {
		return 0, refusal
	}
	return n, err
}

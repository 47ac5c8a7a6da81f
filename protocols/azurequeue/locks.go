package azurequeue

import (
	"maps"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// maxLocks is how many of a client's locks are remembered. An update of any other
// counts as a renewal.
const maxLocks = 100_000

// lockExpiries holds when each of a client's locks ends, in run time.
type lockExpiries struct {
	mu    sync.Mutex
	until map[string]time.Duration
	swept time.Duration // when lapsed locks were last removed
}

func (l *lockExpiries) remember(now time.Duration, items ...wire.Item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until == nil {
		l.until = map[string]time.Duration{}
	}
	if now > l.swept+10*time.Second {
		maps.DeleteFunc(l.until, func(_ string, until time.Duration) bool { return until < now })
		l.swept = now
	}
	for i := 0; i < len(items) && len(l.until) < maxLocks; i++ {
		l.until[items[i].Lock] = items[i].Until
	}
}

// expiry returns 0 for a lock that is not known.
func (l *lockExpiries) expiry(lock string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until[lock]
}

func (l *lockExpiries) forget(lock string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.until, lock)
}

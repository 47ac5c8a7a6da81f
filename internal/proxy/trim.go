package proxy

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const (
	trimEvery    = 1000 // more open connections
	collectEvery = 250
	trimAfter    = 250 * time.Millisecond
)

// trimmer gives memory back after a burst of connections. Their handshakes leave
// garbage and grown stacks, which an idle process would keep for minutes.
type trimmer struct {
	mu        sync.Mutex
	level     int64 // the fewest open connections since the last trim
	collected int64 // the same since the last collection
	timer     *time.Timer
}

// opened notes that there are now n connections.
func (t *trimmer) opened(n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.collected = min(t.collected, n)
	if t.level = min(t.level, n); n-t.level < trimEvery {
		return
	}
	// Shrinking stacks during the burst lets later connections fill the holes.
	if n >= t.collected+collectEvery {
		t.collected = n
		go runtime.GC()
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	t.timer = time.AfterFunc(trimAfter, func() {
		t.mu.Lock()
		t.level = n
		t.mu.Unlock()
		debug.FreeOSMemory()
	})
}

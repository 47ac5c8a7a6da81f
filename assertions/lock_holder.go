package assertions

import (
	"container/heap"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// lockHolder holds one client's locks. Stalls of the whole client are summed here and not in each
// lock, so recording one takes constant time.
type lockHolder struct {
	locks lockHeap
	// stalled is the total length of its stalls, and stalledTo is when the last one ends.
	stalled, stalledTo time.Duration
	pausedTo           time.Duration
	// lastConn is its newest connection. Connections up to deadConn belonged to a process that has
	// exited.
	lastConn, deadConn uint64
}

// stall adds a wait. Waits that overlap count once.
func (h *lockHolder) stall(at, wait time.Duration) {
	end := min(at+wait, wire.Forever)
	h.stalled = min(h.stalled+max(0, end-max(at, h.stalledTo)), wire.Forever)
	h.stalledTo = max(h.stalledTo, end)
}

// stalledBy returns how much stall time has elapsed by now.
func (h *lockHolder) stalledBy(now time.Duration) time.Duration {
	return max(0, h.stalled-max(0, h.stalledTo-now))
}

// overdue returns the locks whose deadlines have passed.
func (h *lockHolder) overdue(now time.Duration) (locks []*heldLock) {
	for todo := []int{0}; len(todo) > 0; todo = todo[1:] {
		if i := todo[0]; i < len(h.locks) && now > h.locks[i].deadline() {
			locks, todo = append(locks, h.locks[i]), append(todo, 2*i+1, 2*i+2)
		}
	}
	return locks
}

// lockHeap orders locks by their deadlines. A stall moves them all alike, and so keeps the order.
type lockHeap []*heldLock

var _ heap.Interface = (*lockHeap)(nil)

func (h lockHeap) Len() int           { return len(h) }
func (h lockHeap) Less(i, j int) bool { return h[i].deadline() < h[j].deadline() }

func (h lockHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *lockHeap) Push(x any) {
	if l, ok := x.(*heldLock); ok {
		l.index, *h = len(*h), append(*h, l)
	}
}

func (h *lockHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h, l.index = nil, (*h)[:last], -1
	return l
}

// pauseOf returns how long e stops its client's process.
func pauseOf(e *wire.Event) time.Duration {
	if e.Action.Signal != wire.SignalPause {
		return 0
	}
	return e.Action.Pause
}

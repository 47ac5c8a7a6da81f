package trace

import (
	"sync"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// WindowSize is how many of the latest events a Window keeps.
const WindowSize = 10_000

// How many older events a Window keeps for the stories of findings.
const (
	keptFirst   = 2000 // from the start of the run
	keptNotable = 2000 // with a fault, an error or news of a process
)

// Window is a Store in memory. It keeps the latest events, and of the older ones
// those that findings most often name. The zero Window is ready.
type Window struct {
	mu     sync.Mutex
	latest []report.Brief // a ring
	next   int
	older  []report.Brief
	// floor is the last event before the latest reset. No finding names one up to there.
	floor, last uint64
}

// Event keeps e in place of the oldest event.
func (w *Window) Event(e *wire.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest == nil {
		w.latest = make([]report.Brief, WindowSize)
	}
	slot := &w.latest[w.next]
	if slot.Seq > w.floor && len(w.older) < keptFirst+keptNotable && (len(w.older) < keptFirst || Notable(&slot.Event)) {
		w.older = append(w.older, slot.Clone())
	}
	slot.Set(e)
	w.next, w.last = (w.next+1)%WindowSize, e.Seq
}

// Notable reports whether e stands out from the routine traffic of a run.
func Notable(e *wire.Event) bool {
	switch e.Kind {
	case wire.Traffic:
		return len(e.Faults) > 0 || e.Refused()
	case wire.Call:
		return e.Code != ""
	default:
		return true
	}
}

// Since returns copies of the latest events that came after seq, in order, each with its first items.
func (w *Window) Since(seq uint64) []wire.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	var events []wire.Event
	for i := range w.latest {
		if b := &w.latest[(w.next+i)%len(w.latest)]; b.Seq > seq {
			events = append(events, b.Clone().Event)
		}
	}
	return events
}

// Find returns those of the events that are still kept.
func (w *Window) Find(seqs map[uint64]bool) (map[uint64]report.Brief, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := map[uint64]report.Brief{}
	for _, kept := range [][]report.Brief{w.older, w.latest} {
		for i := range kept {
			if b := &kept[i]; b.Seq > 0 && seqs[b.Seq] {
				found[b.Seq] = b.Clone()
			}
		}
	}
	return found, nil
}

// Note forgets the older events at a reset.
func (w *Window) Note(n Note) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n.Reset {
		w.older, w.floor = nil, w.last
	}
}

// Err returns nil.
func (*Window) Err() error { return nil }

// Close does nothing.
func (*Window) Close() error { return nil }

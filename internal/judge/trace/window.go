package trace

import (
	"slices"
	"sync"

	"github.com/skewproxy/skewproxy/wire"
)

// The most events, and the most of their items, that a Window keeps.
const (
	WindowSize  = 10_000
	windowItems = 16
)

// Window is a Store that keeps only the latest events. The zero Window is ready.
type Window struct {
	mu     sync.Mutex
	events []wire.Event
	next   int
}

// Event keeps e in place of the oldest event, with its first items.
func (w *Window) Event(e *wire.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.events == nil {
		w.events = make([]wire.Event, WindowSize)
	}
	slot := &w.events[w.next]
	kept := e.Items[:min(len(e.Items), windowItems)]
	if cap(slot.Items) > 2*max(1, len(kept)) {
		slot.Items = nil // or every slot would in time be as large as the largest batch
	}
	items := append(slot.Items[:0], kept...)
	*slot = *e
	slot.Items = items
	w.next = (w.next + 1) % WindowSize
}

// Since returns copies of the kept events that came after seq, in order.
func (w *Window) Since(seq uint64) []wire.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	var events []wire.Event
	for i := range w.events {
		if e := w.events[(w.next+i)%len(w.events)]; e.Seq > seq {
			e.Items = slices.Clone(e.Items)
			events = append(events, e)
		}
	}
	return events
}

// Find returns those of the events that are still kept.
func (w *Window) Find(seqs map[uint64]bool) (map[uint64]wire.Event, error) {
	found := map[uint64]wire.Event{}
	for _, e := range w.Since(0) {
		if seqs[e.Seq] {
			found[e.Seq] = e
		}
	}
	return found, nil
}

// Note does nothing.
func (*Window) Note(Note) {}

// Err returns nil.
func (*Window) Err() error { return nil }

// Close does nothing.
func (*Window) Close() error { return nil }

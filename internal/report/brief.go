package report

import (
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// BriefItems is how many of an event's items a Brief keeps.
const BriefItems = 16

// Brief is as much of an event as a story or a timeline needs, in memory that does
// not grow with the size of a batch.
type Brief struct {
	wire.Event
	// Omitted is how many of the event's items were left out.
	Omitted int
}

// Set makes b a copy of e with its first items. If only a later item was refused,
// that one takes the last place. Set reuses b's items.
func (b *Brief) Set(e *wire.Event) {
	kept := e.Items[:min(len(e.Items), BriefItems)]
	if cap(b.Items) > 2*max(1, len(kept)) {
		b.Items = nil // or every reused Brief would in time be as large as the largest
	}
	items := append(b.Items[:0], kept...)
	b.Event, b.Omitted = *e, len(e.Items)-len(kept)
	b.Items = items
	if b.Omitted > 0 {
		if i := firstRefused(e); i >= BriefItems {
			items[BriefItems-1] = e.Items[i]
		}
	}
}

// Clone returns a copy that a later Set of b leaves alone.
func (b *Brief) Clone() Brief {
	clone := *b
	clone.Items = slices.Clone(b.Items)
	return clone
}

// Describe puts the event in one line of words. The line may hold text from the wire.
func (b *Brief) Describe() string { return describe(&b.Event, b.Omitted) }

// firstRefused returns the index of e's first item with an error of its own, or -1.
func firstRefused(e *wire.Event) int {
	for i := range e.Items {
		if e.Items[i].Refusal != wire.Accepted {
			return i
		}
	}
	return -1
}

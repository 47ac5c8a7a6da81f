package contract

import (
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// maxOpen bounds the requests that are followed. The reply to a later one has no Origin.
const maxOpen = 1 << 18

// Tracker follows a run's open requests and kept events, once for all
// assertions. The zero Tracker is ready.
type Tracker struct {
	conns map[uint64]*connection
	kept  map[uint64]*wire.Event
	holds map[int]int // by client
	// heard is the Seq of each proxy's last word from its broker.
	heard map[string]uint64

	open  int
	spare []*wire.Event // copies to use again
	lent  *wire.Event   // the Origin of the last event
}

// connection holds the requests that await a reply. A driver's calls stand under Conn 0.
type connection struct {
	requests map[uint64]*wire.Event
	// disturbed says that a fault has acted on it, so a missing reply may not be the broker's doing.
	disturbed bool
}

// Follow sets e.Origin and e.Holds. The Origin is valid until the next call.
func (t *Tracker) Follow(e *wire.Event) {
	if t.conns == nil {
		t.conns, t.kept, t.holds, t.heard = map[uint64]*connection{}, map[uint64]*wire.Event{}, map[int]int{}, map[string]uint64{}
	}
	if t.lent != nil {
		t.spare, t.lent = append(t.spare, t.lent), nil
	}
	switch e.Kind {
	case wire.Traffic, wire.Call:
		t.operation(e)
	case wire.Stalled:
		t.conn(e.Conn).disturbed = true
	case wire.Released:
		if t.lent = t.kept[e.Ref]; t.lent != nil {
			delete(t.kept, e.Ref)
			t.holds[t.lent.Client]--
		}
	}
	e.Origin, e.Holds = t.lent, t.holds[e.Client]
}

func (t *Tracker) operation(e *wire.Event) {
	c := t.conn(e.Conn)
	c.disturbed = c.disturbed || e.Action.Verb != wire.Pass || e.Action.Kept() || e.Action.Signal != ""
	if e.Action.Kept() {
		t.kept[e.Seq] = t.copy(e)
		t.holds[e.Client]++
	}
	if e.Side == wire.Reply && e.Kind == wire.Traffic && !e.Forged && e.Op != wire.Close {
		t.heard[e.Proxy] = e.Seq
	}
	switch {
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection && e.Kind == wire.Traffic:
		t.open -= len(c.requests)
		delete(t.conns, e.Conn)
	case e.Side == wire.Request && !e.OneWay && t.open < maxOpen:
		c.requests[e.Seq] = t.copy(e)
		t.open++
	case e.Ref != 0:
		if t.lent = c.requests[e.Ref]; t.lent != nil {
			delete(c.requests, e.Ref)
			t.open--
		}
	}
}

func (t *Tracker) conn(id uint64) *connection {
	c := t.conns[id]
	if c == nil {
		c = &connection{requests: map[uint64]*wire.Event{}}
		t.conns[id] = c
	}
	return c
}

func (t *Tracker) copy(e *wire.Event) *wire.Event {
	if len(t.spare) == 0 {
		t.spare = append(t.spare, new(wire.Event))
	}
	c := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	items := append(c.Items[:0], e.Items...)
	*c = *e
	c.Items, c.Origin = items, nil
	return c
}

// Overdue returns the oldest request that its broker should have answered by
// deadline, and after which that broker has said nothing at all. It may be nil.
func (t *Tracker) Overdue(deadline time.Duration) (oldest *wire.Event) {
	for _, c := range t.conns {
		if c.disturbed {
			continue
		}
		for _, r := range c.requests {
			if r.Kind == wire.Traffic && r.Op != wire.Close && r.At+r.Wait < deadline && t.heard[r.Proxy] < r.Seq && (oldest == nil || r.Seq < oldest.Seq) {
				oldest = r
			}
		}
	}
	return oldest
}

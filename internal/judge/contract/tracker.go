package contract

import (
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// maxOpen bounds the requests that are followed. The reply to a later one has no Origin.
const maxOpen = 1 << 18

// Tracker follows a run's open requests and held-back events, once for all assertions. The zero
// Tracker is ready.
type Tracker struct {
	conns    map[uint64]*connection
	heldBack map[uint64]*request
	clients  map[int]*waits
	// lastReply is the Seq of the last reply from each proxy's broker.
	lastReply map[string]uint64

	open   int
	spare  []*request // copies to use again
	origin *request   // the Origin of the last event
}

// waits counts what one client is waiting for.
type waits struct{ holds, polls, awaits int }

// connection holds the requests that have had no reply. A driver's calls are kept under Conn 0.
type connection struct {
	requests map[uint64]*request
	// disturbed says that a fault has acted on it, so a missing reply may not be
	// the broker's doing. stuck says that no reply can come on it any more.
	disturbed, stuck bool
}

// request is a copy of an event. counter points to the field of waits that counts it, or is nil.
type request struct {
	wire.Event
	counter *int
}

// Follow sets the fields of e that are for assertions. Its Origin is valid until the next call.
func (t *Tracker) Follow(e *wire.Event) {
	if t.conns == nil {
		t.conns, t.heldBack, t.clients, t.lastReply = map[uint64]*connection{}, map[uint64]*request{}, map[int]*waits{}, map[string]uint64{}
	}
	if t.origin != nil {
		t.spare, t.origin = append(t.spare, t.origin), nil
	}
	w := t.clients[e.Client]
	if w == nil {
		w = new(waits)
		t.clients[e.Client] = w
	}
	e.Origin, e.Stuck = nil, false
	switch e.Kind {
	case wire.Traffic, wire.Call:
		t.operation(e, w)
	case wire.Stalled:
		c := t.conn(e.Conn)
		c.disturbed = true
		if e.Wait >= wire.Forever {
			c.markStuck()
		}
	case wire.Released:
		t.origin = t.heldBack[e.Ref]
		delete(t.heldBack, e.Ref)
	}
	if t.origin != nil {
		t.origin.uncount()
		e.Origin = &t.origin.Event
	}
	e.Holds, e.Polls, e.Awaits = w.holds, w.polls, w.awaits
}

func (t *Tracker) operation(e *wire.Event, w *waits) {
	c := t.conn(e.Conn)
	e.Stuck = c.stuck
	if e.Action.Kept() {
		t.heldBack[e.Seq] = t.copy(e, &w.holds)
	}
	if e.Side == wire.Reply && e.Kind == wire.Traffic && !e.Forged && e.Op != wire.Close {
		t.lastReply[e.Proxy] = e.Seq
	}
	if e.Side == wire.Request && !e.OneWay && t.open < maxOpen {
		c.requests[e.Seq] = t.copy(e, w.counterFor(e))
		t.open++
	} else if t.origin = c.requests[e.Ref]; t.origin != nil {
		delete(c.requests, e.Ref)
		t.open--
	}
	if e.Kind == wire.Traffic {
		t.applyToConn(c, e)
	}
}

// counterFor returns the count that a request is in, or nil if its reply may never come.
func (w *waits) counterFor(e *wire.Event) *int {
	switch verb := e.Action.Verb; {
	case e.Kind != wire.Traffic || e.Stuck || e.Op == wire.Close || verb == wire.Drop || verb == wire.Detach || verb == wire.Disconnect:
		return nil
	case e.Op == wire.Poll:
		return &w.polls
	default:
		return &w.awaits
	}
}

// applyToConn follows what e does to the other requests on its connection.
func (t *Tracker) applyToConn(c *connection, e *wire.Event) {
	verb := e.Action.Verb
	c.disturbed = c.disturbed || verb != wire.Pass || e.Action.Kept() || e.Action.Signal != ""
	switch {
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		c.markStuck()
		t.open -= len(c.requests)
		delete(t.conns, e.Conn)
	case verb == wire.Disconnect, verb == wire.Drop && e.Ordered && !e.OneWay:
		c.markStuck()
	case e.Op == wire.Close && e.Tied:
		for _, r := range c.requests {
			if r.Link == e.Link || strings.HasPrefix(r.Link, e.Link+"/") {
				r.uncount()
			}
		}
	}
}

func (c *connection) markStuck() {
	if c.stuck {
		return
	}
	c.stuck = true
	for _, r := range c.requests {
		r.uncount()
	}
}

func (r *request) uncount() {
	if r.counter != nil {
		*r.counter--
		r.counter = nil
	}
}

func (t *Tracker) conn(id uint64) *connection {
	c := t.conns[id]
	if c == nil {
		c = &connection{requests: map[uint64]*request{}}
		t.conns[id] = c
	}
	return c
}

func (t *Tracker) copy(e *wire.Event, counter *int) *request {
	if len(t.spare) == 0 {
		t.spare = append(t.spare, new(request))
	}
	r := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	items := append(r.Items[:0], e.Items...)
	r.Event, r.counter = *e, counter
	r.Items = items
	if counter != nil {
		*counter++
	}
	return r
}

// Disturbed reports whether a fault has acted on a connection that is still open.
func (t *Tracker) Disturbed(conn uint64) bool { return t.conns[conn] != nil && t.conns[conn].disturbed }

// Overdue returns the oldest request that its broker should have answered by
// deadline, and after which that broker has said nothing at all. It may be nil.
func (t *Tracker) Overdue(deadline time.Duration) (oldest *wire.Event) {
	for _, c := range t.conns {
		if c.disturbed {
			continue
		}
		for _, r := range c.requests {
			if r.counter != nil && r.At+r.Wait < deadline && t.lastReply[r.Proxy] < r.Seq && (oldest == nil || r.Seq < oldest.Seq) {
				oldest = &r.Event
			}
		}
	}
	return oldest
}

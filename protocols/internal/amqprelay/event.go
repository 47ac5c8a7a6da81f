package amqprelay

import (
	"cmp"
	"fmt"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// operation holds the fields of a request's event that the event for its reply repeats.
type operation struct {
	seq            uint64
	op             wire.Op
	outcome        wire.Outcome
	scope          wire.Scope
	count          int
	native, entity string
	items          []wire.Item
}

// newOperation returns the operation for a request that has been observed.
func newOperation(e *wire.Event) *operation {
	o := new(operation)
	o.set(e)
	return o
}

// set copies into o what a reply to e will repeat. It reuses o's items, to spare an allocation.
func (o *operation) set(e *wire.Event) {
	o.seq, o.op, o.outcome, o.scope, o.count = e.Seq, e.Op, e.Outcome, e.Scope, e.Count
	o.native, o.entity, o.items = e.Native, e.Entity, append(o.items[:0], e.Items...)
}

// newEvent resets and returns the connection's one reusable Event. l is the link that the
// event is on, or nil.
func (c *conn) newEvent(op wire.Op, from peerID, native string, l *link, can wire.Ability) *wire.Event {
	e := &c.event
	items := e.Items[:0]
	*e = wire.Event{} // cleared in place, which is cheaper than a copy
	e.Op, e.Side, e.Native, e.Can, e.Items = op, from.side(), native, can, items
	if l != nil {
		e.Link, e.Entity, e.Group, e.Log = l.id, l.Entity, l.Group, l.Log
		e.Tied = true
	}
	return e
}

// newReply is newEvent for the reply to o.
func (c *conn) newReply(o *operation, l *link, can wire.Ability) *wire.Event {
	e := c.newEvent(o.op, broker, o.native, l, can)
	e.Ref, e.Entity, e.Outcome, e.Scope, e.Count = o.seq, o.entity, o.outcome, o.scope, o.count
	e.Items = append(e.Items, o.items...)
	return e
}

func (c *conn) observe(e *wire.Event) wire.Action {
	items := e.Items
	if len(items) == 0 {
		e.Items = nil // which a trace leaves out
	}
	c.clientConn.Observe(e)
	e.Items = items
	return e.Action
}

// observeInOrder observes an event that must stay behind any delayed frame of its link.
func (c *conn) observeInOrder(e *wire.Event, l *link, from peerID) wire.Action {
	e.Behind = l.lastHeld[from]
	a := c.observe(e)
	if a.Gate != nil {
		l.lastHeld[from] = e.Seq
	}
	return a
}

// observeForged records an answer that the relay made up: failure, or success if it is nil.
func (c *conn) observeForged(e *wire.Event, failure *Code) wire.Action {
	e.Forged = true
	if failure != nil {
		e.Refusal, e.Code = failure.Refusal, failure.Condition
	}
	return c.observe(e)
}

// noteError puts an AMQP error, which may be null, into e.
func noteError(e *wire.Event, err amqp.Value) {
	if !err.IsNull() {
		e.Refusal, e.Code = Classify(err.Field(amqp.ErrorCondition), 0)
	}
}

// errorFor returns the error that an action sends, or nil if it fakes success.
func (c *conn) errorFor(a wire.Action) *Code {
	name := cmp.Or(a.Code, c.Busy)
	switch a.Verb {
	case wire.Fake:
		return nil
	case wire.Detach:
		name = cmp.Or(a.Code, c.Detached)
	}
	code, err := ParseCode(name)
	if err != nil { // scenarios are checked, so this is a caller's own action
		code, _ = ParseCode(c.Busy)
	}
	code.Description = "This error was injected by skewproxy."
	if a.Verb == wire.Throttle {
		code.Description = fmt.Sprintf("The request was throttled by skewproxy. Please wait %g seconds and try again.", a.Time.Seconds())
	}
	return &code
}

// forgesAnswer reports whether the relay answers in the broker's place.
func forgesAnswer(v wire.Verb) bool { return v == wire.Fake || v == wire.Refuse || v == wire.Throttle }

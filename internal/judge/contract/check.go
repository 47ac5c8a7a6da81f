// Package contract implements the rules for events in docs/events.md. It checks events against
// them, tracks open requests and held-back events for the assertions, and upgrades the events of
// older traces.
package contract

import (
	"errors"
	"fmt"

	"github.com/skewproxy/skewproxy/wire"
)

// Revision numbers the contract. Traces from before it had a number count as 0.
const Revision = 1

// Checker checks one run's events, in order. It remembers them all, so it is for
// tests. The zero Checker is ready.
type Checker struct {
	last     wire.Event
	seen     map[uint64]*wire.Event
	heldBack map[uint64]bool
}

// Check says how e breaks the contract, or returns nil.
func (c *Checker) Check(e *wire.Event) error {
	if c.seen == nil {
		c.seen, c.heldBack = map[uint64]*wire.Event{}, map[uint64]bool{}
	}
	err := c.check(e)
	c.last = *e
	c.seen[e.Seq], c.heldBack[e.Seq] = new(*e), e.Action.Kept()
	if err != nil {
		return fmt.Errorf("event %d (%s %s %s %s): %w", e.Seq, e.Kind, e.Op, e.Side, e.Native, err)
	}
	return nil
}

func (c *Checker) check(e *wire.Event) error {
	switch {
	case e.Seq <= c.last.Seq || e.At < c.last.At:
		return errors.New("it is out of order")
	case e.Ref >= e.Seq:
		return errors.New("its Ref is not an earlier event")
	}
	switch e.Kind {
	case wire.Traffic:
		return errors.Join(checkFields(e), c.checkReply(e))
	case wire.Call:
		return c.checkReply(e)
	case wire.Released:
		return c.checkRelease(e)
	default:
		return nil
	}
}

// fieldRules are what must never be true of traffic.
var fieldRules = []struct {
	broken func(e *wire.Event) bool
	text   string
}{
	{func(e *wire.Event) bool { return e.Proxy == "" || e.Conn == 0 }, "traffic needs a Proxy and a Conn"},
	{func(e *wire.Event) bool { return e.Side == 0 }, "traffic needs a Side"},
	{func(e *wire.Event) bool { return e.Side == wire.Request && e.Ref != 0 }, "a request has no Ref"},
	{func(e *wire.Event) bool { return e.Side == wire.Request && e.Forged }, "only a reply can be Forged"},
	{func(e *wire.Event) bool { return e.Op == wire.Deliver && (e.Side != wire.Reply || e.Ref != 0) }, "a delivery is a Reply with no Ref"},
	{func(e *wire.Event) bool { return e.Tied && e.Link == "" }, "Tied needs a Link"},
	{func(e *wire.Event) bool { return e.Assignment && e.Group == "" }, "an Assignment needs a Group"},
	{func(e *wire.Event) bool { return e.Op == wire.Transact && e.Txn == "" }, "a Transact needs a Txn"},
	{func(e *wire.Event) bool { return e.Uncertain && !e.Refused() }, "only an error can be Uncertain"},
}

func checkFields(e *wire.Event) error {
	for _, rule := range fieldRules {
		if rule.broken(e) {
			return errors.New(rule.text)
		}
	}
	return nil
}

func (c *Checker) checkReply(e *wire.Event) error {
	switch request := c.seen[e.Ref]; {
	case e.Ref == 0:
		return nil
	case request == nil || request.Kind != e.Kind || request.Side != wire.Request:
		return errors.New("its Ref is not a request")
	case request.Client != e.Client || request.Conn != e.Conn || request.Proxy != e.Proxy:
		return errors.New("a reply has its request's Proxy, Client and Conn")
	default:
		return nil
	}
}

func (c *Checker) checkRelease(e *wire.Event) error {
	if !c.heldBack[e.Ref] {
		return errors.New("its Ref is not an event that is delayed or held")
	}
	delete(c.heldBack, e.Ref)
	if k := c.seen[e.Ref]; k.Proxy != e.Proxy || k.Client != e.Client || k.Conn != e.Conn || k.Op != e.Op || k.Side != e.Side {
		return errors.New("a release has the Proxy, Client, Conn, Op and Side of the event that it frees")
	}
	return nil
}

// Release returns the event that releases the held-back event e.
func Release(e *wire.Event) wire.Event {
	return wire.Event{Kind: wire.Released, Proxy: e.Proxy, Client: e.Client, Conn: e.Conn, Op: e.Op, Side: e.Side, Ref: e.Seq}
}

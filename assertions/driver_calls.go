package assertions

import (
	"maps"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// driverCalls follows one driver's open calls, and what the wire shows of its work on them.
type driverCalls struct {
	calls    map[uint64]*openCall // by the Seq of their start
	byDigest map[string]*openCall // the open publishes
	// attempts holds the last traffic of each operation. resent is when a message was last
	// published again.
	attempts map[wire.Op]seenAt
	resent   time.Duration
	// blockedUntil is the end of the last wait that delays every call: a throttle, a delay, or
	// setting up a connection.
	blockedUntil time.Duration
	waits        map[uint64]allowedWait
	// fault and delivery are the last event that a fault fired on, and the last delivery.
	fault, delivery uint64
	// timeout is the longest timeout stated on the wire for detecting a dead peer.
	timeout time.Duration
}

type seenAt struct {
	seq uint64
	at  time.Duration
}

type openCall struct {
	seq           uint64
	op            wire.Op
	name, digest  string
	started, wait time.Duration
	last          seenAt // the last time that its message was on the wire
}

// allowedWait is a legitimate wait: for an event that a fault holds back, or for a request that the
// broker may keep open.
type allowedWait struct {
	conn  uint64
	until time.Duration
	// op is the only operation that it delays. Other means all of them.
	op wire.Op
	// throttleAfter is the throttle that starts when a held-back event is released.
	throttleAfter time.Duration
}

func newDriverCalls() *driverCalls {
	return &driverCalls{
		calls: map[uint64]*openCall{}, byDigest: map[string]*openCall{},
		attempts: map[wire.Op]seenAt{}, waits: map[uint64]allowedWait{},
	}
}

func (c *driverCalls) start(e *wire.Event) {
	call := &openCall{seq: e.Seq, op: e.Op, name: callName(e), started: e.At, wait: e.Wait}
	if len(e.Items) > 0 && e.Op == wire.Publish {
		call.digest = e.Items[0].Digest
		c.byDigest[call.digest] = call
	}
	c.calls[e.Seq] = call
}

// end forgets a call, and reports whether it was open.
func (c *driverCalls) end(seq uint64) bool {
	call, open := c.calls[seq]
	if open && c.byDigest[call.digest] == call {
		delete(c.byDigest, call.digest)
	}
	delete(c.calls, seq)
	return open
}

// idleSince returns when the client last worked on a call, or last had a reason to wait. Once the
// call's message has been sent, sending other messages does not count.
func (c *driverCalls) idleSince(call *openCall) time.Duration {
	since := max(call.started, c.blockedUntil)
	switch {
	case call.op == wire.Close || call.op == wire.Transact: // these finish what is in flight first
		since = max(since, c.attempts[wire.Publish].at, c.attempts[wire.Settle].at, c.attempts[wire.Transact].at)
	case call.last.seq == 0:
		since = max(since, c.attempts[call.op].at, c.attempts[wire.Transact].at)
	default:
		since = max(since, call.last.at, c.resent, c.attempts[wire.Transact].at)
	}
	for _, w := range c.waits {
		if w.op == wire.Other || w.op == call.op {
			since = max(since, w.until)
		}
	}
	return since
}

func (c *driverCalls) observe(e *wire.Event) {
	switch e.Kind {
	case wire.Released:
		c.blockedUntil = max(c.blockedUntil, e.At+c.waits[e.Ref].throttleAfter)
		delete(c.waits, e.Ref)
	case wire.Stalled:
		if e.Wait < wire.Forever {
			c.blockedUntil = max(c.blockedUntil, e.At+e.Wait)
		}
	case wire.Signalled:
		c.blockedUntil = max(c.blockedUntil, e.At+pauseOf(e))
	case wire.Traffic:
		c.timeout = max(c.timeout, e.Timeout)
		if e.Op == wire.Deliver && e.Reaches() {
			c.delivery = e.Seq
		}
		if len(e.Faults) > 0 && e.Action.Shift == 0 {
			c.fault = e.Seq
		}
		c.noteAttempt(e)
		c.noteWaits(e)
	}
}

// callOpOf maps a wire operation to the kind of call that it serves. It returns Other for those
// that any call may depend on.
func callOpOf(op wire.Op) wire.Op {
	switch op {
	case wire.Connect, wire.Auth, wire.Subscribe, wire.List, wire.Close:
		return wire.Other
	case wire.Drain, wire.Deliver:
		return wire.Poll
	default:
		return op
	}
}

func (c *driverCalls) noteAttempt(e *wire.Event) {
	op, now := callOpOf(e.Op), seenAt{e.Seq, e.At}
	if op == wire.Other {
		c.blockedUntil = max(c.blockedUntil, e.At)
		return
	}
	c.attempts[op] = now
	if e.Txn != "" && op != wire.Publish {
		c.attempts[wire.Transact] = now
	}
	if op != wire.Publish {
		return
	}
	for i := range e.Items {
		if call := c.byDigest[e.Items[i].Digest]; call != nil {
			if e.Side == wire.Request && call.last.seq != 0 {
				c.resent = e.At
			}
			call.last = now
		}
	}
}

func (c *driverCalls) noteWaits(e *wire.Event) {
	pause := max(e.Throttle, e.Action.Time, pauseOf(e))
	if pause > 0 {
		c.blockedUntil = max(c.blockedUntil, e.At+pause)
	}
	if e.Side == wire.Reply {
		delete(c.waits, e.Ref)
	}
	switch {
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		maps.DeleteFunc(c.waits, func(_ uint64, w allowedWait) bool { return w.conn == e.Conn })
	case e.Action.Kept():
		c.waits[e.Seq] = allowedWait{conn: e.Conn, until: wire.Forever, throttleAfter: pause}
	case e.Side == wire.Request && !e.OneWay && e.Wait > 0 && e.Wait < wire.Forever:
		c.waits[e.Seq] = allowedWait{conn: e.Conn, until: e.At + e.Wait, op: callOpOf(e.Op)}
	}
}

package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// leastNotice is the time that a client needs to save a lock. A fault that leaves less has made the lapse unavoidable.
const leastNotice = time.Second

// heldLock is a lock in a client's hands.
type heldLock struct {
	label    string
	client   int
	link     linkID
	names    []lockName // the last is the valid one
	standing bool       // it outlasts settlements: a lease or a session's lock
	fixed    bool

	grant, extension uint64 // the events that gave it and last extended it
	extendedAt       time.Duration
	until, slack     time.Duration
	shift            time.Duration // added to the expiry that the client was shown
	tested           bool          // the client has had to keep it

	renewing int // renewals on their way to the broker and back
	kept     int // its events that faults are keeping back
	// Since the last extension that reached the client: how long faults have held
	// the client up, and the renewals that failed through no fault of its own.
	allowance  time.Duration
	stalledTo  time.Duration
	strikes    int
	lastStrike uint64
}

func newHeldLock(e *wire.Event, item *wire.Item, name lockName) *heldLock {
	return &heldLock{
		label: e.Label(item), client: e.Client, link: linkOf(e), names: []lockName{name}, standing: e.Op != wire.Deliver, fixed: item.Fixed,
		grant: e.Seq, extendedAt: e.At, until: item.Until, slack: item.Slack, shift: e.Action.Shift,
	}
}

// deadline is when a lapse is both certain and the client's own.
func (l *heldLock) deadline() time.Duration { return l.until + l.slack + l.allowance }

// hindered reports whether a fault has used up some of the lock's time.
func (l *heldLock) hindered() bool { return l.allowance > 0 || l.kept > 0 }

// stall allows for the wait that e imposes. Waits that overlap count once.
func (l *heldLock) stall(e *wire.Event) {
	end := min(e.At+imposedWait(e), wire.Forever)
	l.allowance += max(0, end-max(e.At, l.stalledTo))
	l.stalledTo = max(l.stalledTo, end)
}

func (l *heldLock) extend(e *wire.Event, item *wire.Item) {
	if item.Until == 0 { // the broker did not say for how long
		l.until, l.slack = e.At, wire.Forever
	} else {
		l.until, l.slack = item.Until, item.Slack
	}
	l.extension, l.extendedAt = e.Seq, e.At
	if e.Reaches() {
		l.shift, l.allowance, l.strikes, l.lastStrike = e.Action.Shift, max(0, l.stalledTo-e.At), 0, 0
	}
}

// strike counts a renewal that failed, and reports whether the client can no
// longer be asked to save the lock: it has tried again already, a retry is sure
// to fail too, there is no time for one, or it was told that all is well.
func (l *heldLock) strike(e *wire.Event) bool {
	l.strikes++
	l.lastStrike = e.Seq
	l.stall(e)
	return l.strikes > 1 || e.Action.Verb == wire.Fake || e.At+leastNotice > l.until ||
		e.Action.Relentless >= l.until && e.Side == wire.Request
}

// lapse is the finding for a lock that ran out; proof shows that the client still wanted it.
func (l *heldLock) lapse(proof ...uint64) Finding {
	f := Finding{
		Summary: fmt.Sprintf("The lock on %s lapsed at %s.", l.label, units.Seconds(l.until)),
		Events:  evidence(append(proof, l.grant, l.extension, l.lastStrike)...),
		Marks:   []Mark{{l.until, "lock lapsed"}},
	}
	var why string
	switch {
	case l.shift != 0:
		f.Cause, why = "skewed-clock", fmt.Sprintf("The client had been shown %s.", units.Seconds(l.until+l.shift))
		f.Advice = "Renew by elapsed time, not by comparing locked-until with the local clock."
	case l.strikes > 0:
		f.Cause, why = "renewal-given-up", "One renewal failed, and the client did not try again in time."
		f.Advice = "Give each renewal a timeout well under the lock's length, and try again until the lock is gone."
	case l.fixed:
		f.Cause, why = "held-too-long", "The client held the message for longer than the broker allows."
		f.Advice = "Settle sooner: take fewer messages at a time, or raise the broker's timeout."
	case l.tested:
		f.Cause, why = "renewed-late", "The client had renewed it before, but not this time."
		f.Advice = "Keep renewing for as long as the work takes, and well before each expiry."
	default:
		f.Cause, why = "not-renewed", "The client held it without renewing it in time."
		f.Advice = "Renew the lock while the work goes on, or take fewer messages at a time."
	}
	f.Summary += " " + why
	return f
}

// refused is the finding for a request that the broker refused as the lock was lost.
func (l *heldLock) refused(reply *wire.Event, use lockUse) Finding {
	f := Finding{Events: evidence(l.grant, l.extension, reply.Ref, reply.Seq)}
	switch {
	case use.name != l.names[len(l.names)-1].lock:
		f.Cause, f.Advice = "stale-receipt", "Each renewal gives a new receipt. Keep it, and use only the latest."
		f.Summary = fmt.Sprintf("The client tried to %s %s with a receipt that its own renewal had replaced.", reply.Op, l.label)
	case reply.At < l.until:
		f.Cause, f.Advice = "refused", "Renew and settle earlier, and check that nothing else uses the same lock."
		f.Summary = fmt.Sprintf("The broker refused to %s %s, because its lock was lost.", reply.Op, l.label)
	default:
		return l.lapse(reply.Ref, reply.Seq)
	}
	return f
}

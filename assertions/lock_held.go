package assertions

import (
	"container/heap"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// minRenewalTime is the time that a client needs to renew a lock. If a fault leaves it less, the
// lapse is not the client's fault.
const minRenewalTime = time.Second

// heldLock is a lock that a client holds.
type heldLock struct {
	label   string
	holder  *lockHolder
	index   int // in its holder's heap, and -1 once it is no longer held
	link    linkID
	names   []lockName // the last is the valid one
	isLease bool       // a lease or a session's lock, which a settlement does not end
	fixed   bool

	grant, extension uint64 // the events that gave it and last extended it
	extendedAt       time.Duration
	until, slack     time.Duration
	shift            time.Duration // added to the expiry that the client was shown
	exercised        bool          // the client had to keep it, for example by renewing

	renewing int // renewals on their way to the broker and back
	heldBack int // how many of its events a fault is delaying or holding
	// These count from the last extension that reached the client: the time for which faults
	// delayed this lock alone, and the renewals that failed through no fault of the client's.
	delayed, delayedTo time.Duration
	stalledBefore      time.Duration // the holder's total stall time at that extension
	failedRenewals     int
	lastFailed         uint64
}

func newHeldLock(e *wire.Event, item *wire.Item, name lockName, holder *lockHolder) *heldLock {
	return &heldLock{
		label: e.Label(item), holder: holder, stalledBefore: holder.stalledBy(e.At), link: linkOf(e), names: []lockName{name}, isLease: e.Op != wire.Deliver, fixed: item.Fixed,
		grant: e.Seq, extendedAt: e.At, until: item.Until, slack: item.Slack, shift: e.Action.Shift,
	}
}

func (l *heldLock) held() bool { return l.index >= 0 }

// lostToFaults is how much of the lock's time faults have used up.
func (l *heldLock) lostToFaults() time.Duration {
	return min(l.delayed, wire.Forever) + l.holder.stalled - l.stalledBefore
}

// deadline is the time after which the lock has certainly lapsed, and no fault is to blame.
func (l *heldLock) deadline() time.Duration { return l.until + l.slack + l.lostToFaults() }

// delayedByFault reports whether a fault has used up some of the lock's time.
func (l *heldLock) delayedByFault() bool { return l.lostToFaults() > 0 || l.heldBack > 0 }

// cameLate reports whether a slow broker may have used up much of the lock before the client got it.
func (l *heldLock) cameLate() bool {
	return l.slack > max(minRenewalTime, l.until-l.extendedAt) && l.slack < wire.Forever/2
}

// delay extends the deadline by a wait that affects only this lock. Waits that overlap count once.
func (l *heldLock) delay(from, to time.Duration) {
	l.delayed += max(0, to-max(from, l.delayedTo))
	l.delayedTo = max(l.delayedTo, to)
	l.reschedule()
}

// reschedule restores the heap's order. Call it after changing this lock's deadline.
func (l *heldLock) reschedule() {
	if l.held() {
		heap.Fix(&l.holder.locks, l.index)
	}
}

func (l *heldLock) extend(e *wire.Event, item *wire.Item) {
	if item.Until == 0 { // the broker did not say for how long
		l.until, l.slack = e.At, wire.Forever
	} else {
		l.until, l.slack = item.Until, item.Slack
	}
	l.extension, l.extendedAt = e.Seq, e.At
	if e.Reaches() {
		l.shift, l.failedRenewals, l.lastFailed = e.Action.Shift, 0, 0
		l.delayed, l.stalledBefore = max(0, l.delayedTo-e.At), l.holder.stalledBy(e.At)
	}
	l.reschedule()
}

// renewalFailed counts a failed renewal, and reports whether the client can no longer be expected
// to keep the lock. That is so if it has already retried, a fault faked a success, there is no time
// to retry, or the fault will hit every retry until the lock expires.
func (l *heldLock) renewalFailed(e *wire.Event) bool {
	l.failedRenewals++
	l.lastFailed = e.Seq
	l.delay(e.At, min(e.At+imposedWait(e), wire.Forever))
	return l.failedRenewals > 1 || e.Action.Verb == wire.Fake || e.At+minRenewalTime > l.until ||
		e.Action.Relentless >= l.until && e.Side == wire.Request
}

// lapseFinding is the finding for a lock that ran out; proof shows that the client still wanted it.
func (l *heldLock) lapseFinding(proof ...uint64) Finding {
	f := Finding{
		Summary: fmt.Sprintf("The lock on %s lapsed at %s.", l.label, units.Seconds(l.until)),
		Events:  evidence(append(proof, l.grant, l.extension, l.lastFailed)...),
		Marks:   []Mark{{l.until, "lock lapsed"}},
	}
	var why string
	switch {
	case l.shift != 0:
		f.Cause, why = "skewed-clock", fmt.Sprintf("The client had been shown %s.", units.Seconds(l.until+l.shift))
		f.Advice = "Renew by elapsed time, not by comparing locked-until with the local clock."
	case l.failedRenewals > 0:
		f.Cause, why = "renewal-given-up", "One renewal failed, and the client did not try again in time."
		f.Advice = "Give each renewal a timeout well under the lock's length, and try again until the lock is gone."
	case l.fixed:
		f.Cause, why = "held-too-long", "The client held the message for longer than the broker allows."
		f.Advice = "Settle sooner: take fewer messages at a time, or raise the broker's timeout."
	case l.exercised:
		f.Cause, why = "renewed-late", "The client had renewed it before, but not this time."
		f.Advice = "Keep renewing for as long as the work takes, and well before each expiry."
	default:
		f.Cause, why = "not-renewed", "The client held it without renewing it in time."
		f.Advice = "Renew the lock while the work goes on, or take fewer messages at a time."
	}
	f.Summary += " " + why
	return f
}

// refusedFinding is the finding for a request that the broker refused as the lock was lost.
func (l *heldLock) refusedFinding(reply *wire.Event, use lockUse) Finding {
	f := Finding{Events: evidence(l.grant, l.extension, reply.Ref, reply.Seq)}
	switch {
	case use.name != l.names[len(l.names)-1].lock:
		f.Cause, f.Advice = "stale-receipt", "Each renewal gives a new receipt. Keep it, and use only the latest."
		f.Summary = fmt.Sprintf("The client tried to %s %s with a receipt that its own renewal had replaced.", reply.Op, l.label)
	case reply.At < l.until:
		f.Cause, f.Advice = "refused", "Renew and settle earlier, and check that nothing else uses the same lock."
		f.Summary = fmt.Sprintf("The broker refused to %s %s, because its lock was lost.", reply.Op, l.label)
	default:
		return l.lapseFinding(reply.Ref, reply.Seq)
	}
	return f
}

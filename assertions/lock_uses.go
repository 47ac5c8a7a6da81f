package assertions

import (
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// request judges a request by the lock that one of its items names.
func (j *lockJudge) request(e *wire.Event, item *wire.Item) {
	l := j.names[lockName{e.Client, e.Proxy, item.Lock}]
	if e.Op == wire.Claim && e.Outcome == wire.Release {
		// Clients may share a lease on purpose, and then any of them ends it for all.
		for _, shared := range j.leases[e.Label(item)].sorted() {
			if shared != l && shared.names[len(shared.names)-1].lock == item.Lock {
				j.stopJudging(shared)
			}
		}
	}
	switch {
	case item.Refusal == wire.LockLost:
		j.fail(staleFinding(e, item))
		return
	case e.Outcome == wire.Break:
		for _, broken := range j.leases[e.Label(item)].sorted() {
			j.stopJudging(broken)
		}
		return
	case l == nil && e.Op == wire.Renew:
		if f, found := j.settled.checkRenewal(e, lockName{e.Client, e.Proxy, item.Lock}); found {
			j.fail(f)
		}
		return
	case l == nil || j.failIfOverdue(l, e.At) || e.Outcome == wire.Acquire:
		return
	case e.Outcome == wire.Release && (e.Op == wire.Claim || !l.isLease):
		j.end(l, e.At)
		return
	}
	use := j.use(e, l, item)
	// A message that is given back with a delay keeps its receipt, and can be delayed again with
	// it.
	use.settles = e.Op == wire.Settle && !l.isLease && item.Until == 0
	if use.settles && e.OneWay {
		j.settled.add(l, e.Seq, e.At)
	}
	if e.OneWay && use.doubtful {
		j.unsureOf(l)
	}
	if !e.OneWay && expectsReply(e) && j.room(len(j.conn(e).uses), "requests") {
		j.conn(e).uses[e.Seq] = append(j.conn(e).uses[e.Seq], use)
	}
}

// expectsReply reports whether a reply to the request e is to be expected.
func expectsReply(e *wire.Event) bool {
	return e.Action.Verb != wire.Drop && e.Action.Verb != wire.Detach && e.Action.Verb != wire.Disconnect
}

// use records a request which shows that the client still needs the lock, and fails it if it is too
// late.
func (j *lockJudge) use(e *wire.Event, l *heldLock, item *wire.Item) lockUse {
	settles := e.Op == wire.Settle && !l.isLease
	use := lockUse{lock: l, name: item.Lock, blameless: l.delayedByFault() || e.Action.Kept() || l.renewing > 0}
	switch {
	case l.renewing > 0 || l.heldBack > 0: // a renewal that was sent in time may yet save it
	case e.At > l.deadline():
		j.failLock(l, l.lapseFinding(e.Seq))
		return lockUse{lock: l, finding: len(j.findings), blameless: true}
	case e.At > l.until:
		use.doubtful = !use.blameless
	}
	switch {
	case settles:
		l.exercised = l.exercised || l.fixed || use.doubtful
		j.stopJudging(l)
	case e.Op == wire.Renew:
		l.exercised = true
		j.noteHeldBack(e, l, false)
		use.renewing = e.Reaches()
		if use.renewing {
			l.renewing++
		} else if l.renewalFailed(e) {
			j.stopJudging(l)
		}
	}
	return use
}

func (j *lockJudge) unsureOf(l *heldLock) {
	j.unsure("The lock on %s may have lapsed: the client acted on it within %s of its expiry, which is known no better than that.",
		l.label, units.Seconds(min(l.slack, units.MaxDuration)))
}

func (j *lockJudge) reply(e *wire.Event) {
	if c := j.conns[e.Conn]; c != nil {
		for _, use := range c.uses[e.Ref] {
			j.answer(e, use)
		}
		delete(c.uses, e.Ref)
	}
	if e.Op == wire.Renew {
		j.settled.answered(e)
	}
	if e.Op != wire.Deliver && e.Op != wire.Subscribe && e.Op != wire.Claim || e.Forged || e.OneWay || !e.Reaches() {
		return
	}
	for i := range e.Items {
		if refusal, _ := e.RefusalOf(&e.Items[i]); e.Items[i].Lock != "" && e.Items[i].Until > 0 && refusal == wire.Accepted {
			j.grant(e, &e.Items[i])
		}
	}
}

func (j *lockJudge) answer(e *wire.Event, use lockUse) {
	l, item := use.lock, &wire.Item{}
	if i := slices.IndexFunc(e.Items, func(item wire.Item) bool { return item.Lock == use.name }); i >= 0 {
		item = &e.Items[i]
	} else if len(e.Items) == 1 {
		item = &e.Items[0]
	}
	refusal, _ := e.RefusalOf(item)
	if use.finding > 0 {
		if f := &j.findings[use.finding-1]; refusal == wire.LockLost && slices.Contains(f.Events, e.Ref) {
			f.Events = evidence(append(slices.Clone(f.Events), e.Seq)...)
		}
		return
	}
	use.finish()
	if use.settles && refusal == wire.Accepted && e.Reaches() && !e.Action.Kept() {
		j.settled.add(l, e.Ref, e.At)
	}
	// A renewal that is answered after the settlement was sent has raced it.
	stillWanted := l.held() || e.Op == wire.Settle
	switch {
	case refusal == wire.LockLost && (e.Forged || use.blameless || !stillWanted):
		j.stopJudging(l)
	case refusal == wire.LockLost && use.doubtful && l.cameLate():
		j.unsureOf(l)
		j.forget(l)
	case refusal == wire.LockLost:
		j.failLock(l, l.refusedFinding(e, use))
	case e.Op == wire.Renew && l.held():
		j.renewalAnswered(e, use, item)
	case use.doubtful && !l.isLease && e.Op != wire.Renew:
		j.unsureOf(l)
	}
}

func (j *lockJudge) renewalAnswered(e *wire.Event, use lockUse, item *wire.Item) {
	l := use.lock
	refusal, _ := e.RefusalOf(item)
	switch {
	case e.Forged && refusal == wire.Accepted:
		j.stopJudging(l)
		return
	case !use.renewing: // it was counted with its request
		return
	case refusal == wire.Accepted:
		l.extend(e, item)
		if name := (lockName{e.Client, e.Proxy, item.Next}); item.Next != "" {
			j.rename(l, name)
		}
	}
	j.noteHeldBack(e, l, false)
	// Without the lock's new name, the client can do nothing more with it.
	if (refusal != wire.Accepted || !e.Reaches()) && (l.renewalFailed(e) || item.Next != "" && item.Next != item.Lock) {
		j.stopJudging(l)
	}
}

// rename gives the lock a new name. Its first name and latest few stay known, so that a stale
// receipt is recognised.
func (j *lockJudge) rename(l *heldLock, name lockName) {
	const latest = 4
	if len(l.names) > latest {
		delete(j.names, l.names[1])
		l.names = slices.Delete(l.names, 1, 2)
	}
	l.names, j.names[name] = append(l.names, name), l
}

func staleFinding(e *wire.Event, item *wire.Item) Finding {
	return Finding{
		Summary: fmt.Sprintf("The client tried to %s %s with a lock that is not valid there.", e.Op, e.Label(item)),
		Cause:   "stale-lock",
		Events:  evidence(e.Seq),
		Advice:  "A delivery is settled once, on the channel or link that it came on. When that closes, drop the delivery: the broker will send it again.",
	}
}

package assertions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "lock-renewal",
		Summary: "Fails when a lock, lease or visibility timeout lapses while the client still holds the work, or its renewal or settlement is refused for that.",
		Needs:   wire.Locks,
		New:     func() Assertion { return &lockRenewal{} },
	})
}

type lockRenewal struct{}

func (*lockRenewal) Start() Judge {
	return &lockJudge{names: map[lockName]*heldLock{}, held: map[*heldLock]bool{}, uses: map[uint64][]lockUse{}, kept: map[uint64]keptBack{}}
}

type lockJudge struct {
	ledger
	names      map[lockName]*heldLock
	held       map[*heldLock]bool
	uses       map[uint64][]lockUse // by the request that awaits a reply
	kept       map[uint64]keptBack
	settlesAll bool

	granted, upheld, letLapse int
}

type lockName struct {
	client      int
	proxy, lock string
}

// lockUse is a request that named a lock.
type lockUse struct {
	lock *heldLock
	name string
	conn uint64
	// renewing says that it is a renewal which has gone on to the broker.
	renewing bool
	// blameless says that a refusal would not be the client's doing.
	blameless bool
	// doubtful says that it came after the lock may have lapsed, and before it must have.
	doubtful bool
	finding  int // the number, from 1, of the finding that it brought
}

// land notes that the request is no longer on its way.
func (u lockUse) land() {
	if u.renewing {
		u.lock.renewing--
	}
}

// keptBack is an event that a fault delays, and the locks that wait on it.
type keptBack struct {
	since time.Duration
	conn  uint64
	grant bool
	locks []*heldLock
}

func (j *lockJudge) Observe(e *wire.Event) {
	switch e.Kind {
	case wire.Traffic:
		j.traffic(e)
	case wire.Released:
		j.released(e)
	case wire.Stalled:
		j.each(e, func(l *heldLock) { l.stall(e) })
	case wire.Exited:
		j.each(e, func(l *heldLock) { j.end(l, e.At) })
	case wire.Declared:
		j.settlesAll = j.settlesAll || declares(e, wire.SettlesAll)
	}
}

func (j *lockJudge) traffic(e *wire.Event) {
	switch {
	case e.Op == wire.Close:
	case e.Side == wire.Request:
		for i := range e.Items {
			j.request(e, &e.Items[i])
		}
	default:
		j.reply(e)
	}
	if e.Action.Verb == wire.Block {
		j.each(e, func(l *heldLock) { l.stall(e) })
	}
	if end := closing(e); end != nil {
		j.closed(end)
	}
}

// each visits the locks that e's client still holds, in the order of their grants.
func (j *lockJudge) each(e *wire.Event, visit func(*heldLock)) {
	for _, l := range j.sorted(func(l *heldLock) bool { return l.client == e.Client }) {
		if !j.expired(l, e.At) {
			visit(l)
		}
	}
}

func (j *lockJudge) sorted(wanted func(*heldLock) bool) []*heldLock {
	var locks []*heldLock
	for l := range j.held {
		if wanted(l) {
			locks = append(locks, l)
		}
	}
	slices.SortFunc(locks, func(a, b *heldLock) int {
		return cmp.Or(cmp.Compare(a.grant, b.grant), cmp.Compare(a.label, b.label))
	})
	return locks
}

func (j *lockJudge) grant(e *wire.Event, item *wire.Item) {
	name := lockName{e.Client, e.Proxy, item.Lock}
	if old := j.names[name]; old != nil && !j.expired(old, e.At) {
		if e.Op == wire.Deliver && e.At <= old.until {
			return // the same delivery again
		}
		j.end(old, e.At)
	}
	if !j.room(len(j.held), "locks") {
		return
	}
	l := newHeldLock(e, item, name)
	j.names[name], j.held[l] = l, true
	j.granted++
	j.keepBack(e, l, true)
}

func (j *lockJudge) keepBack(e *wire.Event, l *heldLock, grant bool) {
	if e.Action.Kept() {
		l.kept++
		j.kept[e.Seq] = keptBack{e.At, e.Conn, grant, append(j.kept[e.Seq].locks, l)}
	}
}

func (j *lockJudge) released(e *wire.Event) {
	kept := j.kept[e.Ref]
	delete(j.kept, e.Ref)
	for _, l := range kept.locks {
		l.kept--
		l.allowance += e.At - kept.since
		if e.At+leastNotice > l.until {
			j.excuse(l)
		}
	}
}

func (j *lockJudge) closed(e *wire.Event) {
	for i := range e.Items {
		refusal, _ := e.RefusalOf(&e.Items[i])
		if l := j.names[lockName{e.Client, e.Proxy, e.Items[i].Lock}]; l != nil && refusal == wire.LockLost && !e.Forged && !l.hindered() {
			j.lose(l, l.lapse(e.Seq))
		}
	}
	for _, l := range j.sorted(func(l *heldLock) bool { return l.link.closedBy(e) && e.Scope != wire.ScopeConsumer }) {
		if !j.expired(l, e.At) {
			j.end(l, e.At)
		}
	}
	if e.Scope == wire.ScopeConnection {
		j.hungUp(e.Conn)
	}
}

// hungUp is for a connection whose replies will never come.
func (j *lockJudge) hungUp(conn uint64) {
	for seq, uses := range j.uses {
		if uses[0].conn == conn {
			delete(j.uses, seq)
			for _, use := range uses {
				use.land()
			}
		}
	}
	for seq, kept := range j.kept {
		if kept.grant && kept.conn == conn {
			delete(j.kept, seq)
			for _, l := range kept.locks {
				j.forget(l) // it never arrived
			}
		}
	}
}

// expired fails a lock that has lapsed in the hands of a client that settles all it receives.
func (j *lockJudge) expired(l *heldLock, now time.Duration) bool {
	if j.held[l] && j.overdue(l, now) {
		j.lose(l, l.lapse())
	}
	return !j.held[l]
}

func (j *lockJudge) overdue(l *heldLock, now time.Duration) bool {
	return j.settlesAll && !l.standing && l.renewing == 0 && l.kept == 0 && now > l.deadline()
}

func (j *lockJudge) lose(l *heldLock, f Finding) {
	j.forget(l)
	j.fail(f)
}

// end is for a lock that the client gave up, or that went with its link.
func (j *lockJudge) end(l *heldLock, now time.Duration) {
	switch {
	case now > l.deadline():
		j.letLapse++
	case l.tested:
		j.upheld++
	}
	j.forget(l)
}

// excuse is for a lock that a fault has put beyond saving.
func (j *lockJudge) excuse(l *heldLock) {
	if j.held[l] && l.tested {
		j.upheld++
	}
	j.forget(l)
}

func (j *lockJudge) forget(l *heldLock) {
	delete(j.held, l)
	for _, name := range l.names {
		if j.names[name] == l {
			delete(j.names, name)
		}
	}
}

func (j *lockJudge) Pending(since time.Duration) (last time.Duration) {
	for l := range j.held {
		if j.settlesAll && !l.standing && l.extendedAt <= since && l.deadline() < wire.Forever {
			last = max(last, l.deadline())
		}
	}
	return last
}

func (j *lockJudge) Result(now time.Duration) Result {
	var lapsed []Finding
	overdue := j.sorted(func(l *heldLock) bool { return j.overdue(l, now) })
	for _, l := range overdue[:min(len(overdue), maxFindings)] {
		lapsed = append(lapsed, l.lapse())
	}
	upheld, letLapse := j.upheld, j.letLapse
	for l := range j.held {
		if now > l.deadline() {
			letLapse++
		} else if l.tested {
			upheld++
		}
	}
	return j.result(when(upheld > 0, fmt.Sprintf("%s judged, and none was lost.", units.Count(upheld, "lock"))), j.whyEmpty(letLapse), lapsed...)
}

func (j *lockJudge) whyEmpty(letLapse int) string {
	switch {
	case j.granted == 0:
		return "No locked message reached the client. Check that it receives from the scenario's entity (--set entity=NAME), in a mode that locks."
	case letLapse > 0:
		return "A lock lapsed, but the client never showed that it still wanted it. If it settles all it receives, say so with declare: [settles-all]."
	default:
		return "No lock was renewed or held past its expiry. Make the handler take longer than the lock, or shorten the lock."
	}
}

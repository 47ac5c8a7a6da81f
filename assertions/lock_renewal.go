package assertions

import (
	"cmp"
	"container/heap"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "lock-renewal",
		Summary: "Fails when a lock, lease or visibility timeout lapses while the client still holds the work, when its renewal or settlement is refused for that, or when it keeps renewing what it has settled.",
		Needs:   wire.Locks,
		New:     func() Assertion { return &lockRenewal{} },
	})
}

// lockRenewal checks that a client renews the locks that it still needs, and no others. It tracks
// each lock from its grant until the client settles or releases it, or its link closes.
//
// It fails when the client uses a lock after it has lapsed, or the broker refuses a request because
// the lock is lost. If the client is declared to settle all it receives, a lapse alone fails. It
// also fails when the client keeps renewing a lock that it has settled. It passes when the client
// had to keep at least one lock, and lost none. It is inconclusive when no lock had to be kept, or
// when a lock was used so close to its expiry that it may have lapsed.
//
// Time that a fault takes from the client is added to the lock's deadline. A lock that a fault has
// made impossible to renew is not judged.
type lockRenewal struct{}

func (*lockRenewal) Start() Judge {
	return &lockJudge{names: map[lockName]*heldLock{}, holders: map[int]*lockHolder{}, conns: map[uint64]*lockConn{}, leases: map[string]lockSet{}}
}

type lockJudge struct {
	ledger
	names      map[lockName]*heldLock
	holders    map[int]*lockHolder // by client
	conns      map[uint64]*lockConn
	leases     map[string]lockSet // leases and session locks, by label
	settled    settledLocks
	settlesAll bool

	held, granted, maintained, lapsedUnused int
}

// lockConn is the state that is dropped when a connection closes.
type lockConn struct {
	links    map[linkID]lockSet
	uses     map[uint64][]lockUse // by the request that awaits a reply
	heldBack map[uint64]heldBackEvent
	closed   bool
}

type lockSet map[*heldLock]bool

func (s lockSet) sorted() []*heldLock { return byGrant(slices.Collect(maps.Keys(s))) }

func byGrant(locks []*heldLock) []*heldLock {
	slices.SortFunc(locks, func(a, b *heldLock) int {
		return cmp.Or(cmp.Compare(a.grant, b.grant), cmp.Compare(a.label, b.label))
	})
	return locks
}

func addLock[K comparable](sets map[K]lockSet, key K, l *heldLock) {
	if sets[key] == nil {
		sets[key] = lockSet{}
	}
	sets[key][l] = true
}

func removeLock[K comparable](sets map[K]lockSet, key K, l *heldLock) {
	delete(sets[key], l)
	if len(sets[key]) == 0 {
		delete(sets, key)
	}
}

type lockName struct {
	client      int
	proxy, lock string
}

// lockUse is a request that named a lock.
type lockUse struct {
	lock *heldLock
	name string
	// settles says that the request, if it succeeds, ends the lock.
	settles bool
	// renewing says that the request is a renewal that was forwarded to the broker.
	renewing bool
	// blameless says that a refusal would not be the client's fault.
	blameless bool
	// doubtful says that the request came between the lock's earliest and latest possible expiry.
	doubtful bool
	finding  int // the 1-based index of the finding that the request caused, or 0
}

// finish notes that the request is no longer in flight.
func (u lockUse) finish() {
	if u.renewing {
		u.lock.renewing--
	}
}

// heldBackEvent is an event that a fault delays, and the locks that wait on it.
type heldBackEvent struct {
	since time.Duration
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
		j.stall(j.holder(e), e.At, e.Wait)
	case wire.Signalled:
		j.pause(e)
	case wire.Exited:
		h := j.holder(e)
		h.deadConn = h.lastConn
		j.endAll(slices.Clone(h.locks), e.At)
	case wire.Declared:
		j.settlesAll = j.settlesAll || declares(e, wire.SettlesAll)
	}
}

func (j *lockJudge) holder(e *wire.Event) *lockHolder {
	if j.holders[e.Client] == nil {
		j.holders[e.Client] = &lockHolder{}
	}
	return j.holders[e.Client]
}

func (j *lockJudge) conn(e *wire.Event) *lockConn {
	if j.conns[e.Conn] == nil {
		j.conns[e.Conn] = &lockConn{links: map[linkID]lockSet{}, uses: map[uint64][]lockUse{}, heldBack: map[uint64]heldBackEvent{}}
	}
	return j.conns[e.Conn]
}

func (j *lockJudge) traffic(e *wire.Event) {
	h := j.holder(e)
	h.lastConn = max(h.lastConn, e.Conn)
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
		j.stall(h, e.At, imposedWait(e))
	}
	j.pause(e)
	if e.Action.Outage > 0 {
		j.outage(e)
	}
	if end := closing(e); end != nil {
		j.closed(end)
	}
}

// stall records a wait that affects all of a client's locks. Locks that are already overdue fail
// first.
func (j *lockJudge) stall(h *lockHolder, at, wait time.Duration) {
	if j.settlesAll {
		for _, l := range byGrant(h.overdue(at)) {
			j.failIfOverdue(l, at)
		}
	}
	h.stall(at, wait)
}

// pause stops judging the locks that will expire before a paused process can renew them.
func (j *lockJudge) pause(e *wire.Event) {
	if pauseOf(e) == 0 {
		return
	}
	h := j.holder(e)
	h.pausedTo = e.At + pauseOf(e)
	j.stall(h, e.At, pauseOf(e))
	for _, l := range slices.Clone(h.locks) {
		if l.until < h.pausedTo+minRenewalTime {
			j.stopJudging(l)
		}
	}
}

// outage stops judging every lock at the broker, because there is no limit on how soon a client
// must reconnect.
func (j *lockJudge) outage(e *wire.Event) {
	for _, l := range j.all() {
		if l.names[0].proxy == e.Proxy && !j.failIfOverdue(l, e.At) {
			j.stopJudging(l)
		}
	}
}

func (j *lockJudge) all() (locks []*heldLock) {
	for _, h := range j.holders {
		locks = append(locks, h.locks...)
	}
	return byGrant(locks)
}

func (j *lockJudge) grant(e *wire.Event, item *wire.Item) {
	name, h := lockName{e.Client, e.Proxy, item.Lock}, j.holder(e)
	j.settled.forget(name)
	if old := j.names[name]; old != nil && !j.failIfOverdue(old, e.At) {
		if e.Op == wire.Deliver && e.At <= old.until {
			return // the same delivery again
		}
		j.end(old, e.At)
	}
	unseen := e.Conn <= h.deadConn || e.At < h.pausedTo && item.Until < h.pausedTo+minRenewalTime
	if unseen || !j.room(j.held, "locks") {
		return
	}
	l := newHeldLock(e, item, name, h)
	heap.Push(&h.locks, l)
	j.names[name] = l
	if l.link.name != "" {
		addLock(j.conn(e).links, l.link, l)
	}
	if l.isLease {
		addLock(j.leases, l.label, l)
	}
	j.held++
	j.granted++
	j.noteHeldBack(e, l, true)
}

func (j *lockJudge) noteHeldBack(e *wire.Event, l *heldLock, grant bool) {
	if e.Action.Kept() {
		events := j.conn(e).heldBack
		l.heldBack++
		events[e.Seq] = heldBackEvent{e.At, grant, append(events[e.Seq].locks, l)}
	}
}

func (j *lockJudge) released(e *wire.Event) {
	c := j.conns[e.Conn]
	if c == nil {
		return
	}
	event := c.heldBack[e.Ref]
	delete(c.heldBack, e.Ref)
	for _, l := range event.locks {
		l.heldBack--
		l.delayed += e.At - event.since
		l.reschedule()
		if e.At+minRenewalTime > l.until {
			j.stopJudging(l)
		}
	}
	if c.closed && len(c.heldBack) == 0 {
		delete(j.conns, e.Conn)
	}
}

func (j *lockJudge) closed(e *wire.Event) {
	for i := range e.Items {
		refusal, _ := e.RefusalOf(&e.Items[i])
		if l := j.names[lockName{e.Client, e.Proxy, e.Items[i].Lock}]; l != nil && refusal == wire.LockLost && !e.Forged && !l.delayedByFault() {
			j.failLock(l, l.lapseFinding(e.Seq))
		}
	}
	c := j.conns[e.Conn]
	if c == nil || e.Scope == wire.ScopeConsumer {
		return
	}
	var ended []*heldLock
	for link, locks := range c.links {
		if link.closedBy(e) {
			ended = slices.AppendSeq(ended, maps.Keys(locks))
		}
	}
	j.endAll(ended, e.At)
	if e.Scope == wire.ScopeConnection {
		j.connClosed(c)
		if len(c.heldBack) == 0 {
			delete(j.conns, e.Conn)
		}
	}
}

func (j *lockJudge) endAll(locks []*heldLock, now time.Duration) {
	for _, l := range byGrant(locks) {
		if !j.failIfOverdue(l, now) {
			j.end(l, now)
		}
	}
}

// connClosed drops the requests and held-back grants of a closed connection, since their replies
// will never arrive.
func (j *lockJudge) connClosed(c *lockConn) {
	c.closed = true
	for _, uses := range c.uses {
		for _, use := range uses {
			use.finish()
		}
	}
	clear(c.uses)
	for seq, event := range c.heldBack {
		if event.grant {
			delete(c.heldBack, seq)
			for _, l := range event.locks {
				j.forget(l) // the client never received the grant
			}
		}
	}
}

// failIfOverdue fails a lock that is past its deadline, if the client is declared to settle all it
// receives. It reports whether the lock is no longer tracked.
func (j *lockJudge) failIfOverdue(l *heldLock, now time.Duration) bool {
	if l.held() && j.overdue(l, now) {
		j.failLock(l, l.lapseFinding())
	}
	return !l.held()
}

func (j *lockJudge) overdue(l *heldLock, now time.Duration) bool {
	return j.settlesAll && !l.isLease && l.renewing == 0 && l.heldBack == 0 && now > l.deadline()
}

func (j *lockJudge) failLock(l *heldLock, f Finding) {
	j.forget(l)
	j.fail(f)
}

// end stops tracking a lock that the client released, or whose link closed.
func (j *lockJudge) end(l *heldLock, now time.Duration) {
	switch {
	case now > l.deadline():
		j.lapsedUnused++
	case l.exercised:
		j.maintained++
	}
	j.forget(l)
}

// stopJudging stops tracking a lock without a failure: it was settled, or a fault made it
// impossible to keep.
func (j *lockJudge) stopJudging(l *heldLock) {
	if l.held() && l.exercised {
		j.maintained++
	}
	j.forget(l)
}

func (j *lockJudge) forget(l *heldLock) {
	if !l.held() {
		return
	}
	j.held--
	heap.Remove(&l.holder.locks, l.index)
	if c := j.conns[l.link.conn]; c != nil {
		removeLock(c.links, l.link, l)
	}
	removeLock(j.leases, l.label, l)
	for _, name := range l.names {
		if j.names[name] == l {
			delete(j.names, name)
		}
	}
}

// Pending waits until each held lock is renewed, settled or overdue.
func (j *lockJudge) Pending(since time.Duration) (last time.Duration) {
	for _, h := range j.holders {
		for _, l := range h.locks {
			if j.settlesAll && !l.isLease && l.extendedAt <= since && l.deadline() < wire.Forever {
				last = max(last, l.deadline())
			}
		}
	}
	return last
}

func (j *lockJudge) Result(now time.Duration) Result {
	var overdue []*heldLock
	maintained, lapsedUnused := j.maintained, j.lapsedUnused
	for _, h := range j.holders {
		for _, l := range h.locks {
			if j.overdue(l, now) {
				overdue = append(overdue, l)
			}
			if now > l.deadline() {
				lapsedUnused++
			} else if l.exercised {
				maintained++
			}
		}
	}
	var lapsed []Finding
	for _, l := range byGrant(overdue)[:min(len(overdue), maxFindings)] {
		lapsed = append(lapsed, l.lapseFinding())
	}
	return j.result(when(maintained > 0, fmt.Sprintf("%s judged, and none was lost.", units.Count(maintained, "lock"))), j.whyEmpty(lapsedUnused), lapsed...)
}

func (j *lockJudge) whyEmpty(lapsedUnused int) string {
	switch {
	case j.granted == 0:
		return "No locked message reached the client. Check that it receives from the scenario's entity (--set entity=NAME), in a mode that locks."
	case lapsedUnused > 0:
		return "A lock lapsed, but the client never showed that it still wanted it. If it settles all it receives, say so with declare: [settles-all]."
	default:
		return "No lock was renewed or held past its expiry. Make the handler take longer than the lock, or shorten the lock."
	}
}

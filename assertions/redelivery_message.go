package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// loopTurnsKept is how many deliveries of a message a late delete can be traced to.
	loopTurnsKept = 32
	// loopBacklogSize is how many messages must have had a stale delete for it to be a backlog.
	loopBacklogSize = 3
	// loopAfterFinish is how many deliveries of a finished message make a loop, if it is still coming back.
	loopAfterFinish = 3
	// loopQuiet is how overdue a message must be to have stopped coming back.
	loopQuiet = 2 * time.Second
)

// loopQueue is the messages of one entity that have been delivered and not removed.
type loopQueue struct {
	messages map[string]*loopMessage
	// staleMessages had a stale delete. The waits are from a delivery to the first
	// and to the latest such delete.
	staleMessages       int
	firstWait, lastWait time.Duration
	lastStale           uint64
	foundEmpty          time.Duration // when a poll last came back with nothing
}

// backlogged reports whether deletes are falling further and further behind.
func (q *loopQueue) backlogged() bool {
	return q.staleMessages >= loopBacklogSize && q.lastWait > q.firstWait*3/2+time.Second
}

// loopTurn is one delivery of a message.
type loopTurn struct {
	seq, conn uint64
	linked    bool // it ends with its link
	lock      string
	at, until time.Duration
	deleted   time.Duration // when the client asked to remove it, or 0
	abandoned bool
	returns   time.Duration // when an abandoned message can be delivered again, or 0 for at once
	excused   bool          // a return would not be the client's doing
	stale     bool
}

type loopMessage struct {
	label                                string
	turns                                []loopTurn
	first, lostDelete, staleSeq, gaveUp  uint64 // events
	deliveries, wasted, stales, abandons int
	// finished says that the client has asked to remove it. No retry of a failing
	// handler explains the deliveries wasted from then on.
	finished    bool
	wastedAfter int
	longestGap  time.Duration
	// doubtfulDelete says that a late delete was not refused. Only a return shows that it failed.
	doubtfulDelete bool
	reported       bool
}

func (m *loopMessage) latest() *loopTurn { return &m.turns[len(m.turns)-1] }

// turnOf returns the delivery that granted a lock, or else the latest.
func (m *loopMessage) turnOf(lock string) *loopTurn {
	for i := range slices.Backward(m.turns) {
		if m.turns[i].lock == lock {
			return &m.turns[i]
		}
	}
	return m.latest()
}

func (m *loopMessage) deliver(e *wire.Event, item *wire.Item, cuts map[uint64]uint64) {
	if m.deliveries > 0 {
		last := m.latest()
		cut := last.linked && cuts[last.conn] > last.seq
		early := !last.linked && !last.abandoned && e.At < last.until // the broker's own duplicate
		if !last.excused && !cut && !early {
			m.wasted++
			if m.finished {
				m.wastedAfter++
			}
		}
		m.longestGap = max(m.longestGap, e.At-last.at)
	}
	m.deliveries++
	m.doubtfulDelete = false
	tooLate := e.Action.Held || item.Until > 0 && 2*e.Action.Delay > item.Until-e.At
	m.turns = append(m.turns[max(0, len(m.turns)-loopTurnsKept+1):], loopTurn{
		seq: e.Seq, conn: e.Conn, linked: e.Tied, lock: item.Lock, at: e.At, until: item.Until,
		excused: !e.Reaches() || tooLate || e.Action.Verb == wire.Duplicate,
	})
}

// late reports whether the turn's lock had ended by now.
func (m *loopMessage) late(t *loopTurn, now time.Duration) bool {
	return t != m.latest() || t.until > 0 && now > t.until
}

func (m *loopMessage) renew(e *wire.Event, item *wire.Item) {
	t := m.turnOf(item.Lock)
	hindered := !e.Reaches() || e.Action.Delay > 0 && m.late(t, e.At+e.Action.Delay) || e.Action.Held
	if hindered && !m.late(t, e.At) {
		t.excused = true
	}
	if refusal, _ := e.RefusalOf(item); e.Side == wire.Reply && refusal == wire.Accepted && !e.Forged {
		t.until = max(item.Until, e.At)
		if item.Next != "" {
			t.lock = item.Next
		}
	}
}

// settle follows a settlement, and reports whether the message is surely gone.
func (m *loopMessage) settle(q *loopQueue, e *wire.Event, item *wire.Item) bool {
	t := m.turnOf(item.Lock)
	switch e.Outcome {
	case wire.Abandon, wire.Release:
		if e.Side == wire.Request {
			m.giveBack(t, e, item)
		}
		return false
	}
	if e.Side == wire.Request {
		m.askToRemove(q, t, e)
	}
	refusal, _ := e.RefusalOf(item)
	switch answered := e.Side == wire.Reply && !e.Forged || e.OneWay && e.Reaches(); {
	case !answered:
	case refusal == wire.Accepted && !t.stale:
		return true
	case refusal == wire.Accepted:
		m.doubtfulDelete = true
	case refusal == wire.LockLost && item.Lock != t.lock && !t.excused:
		m.markStale(q, t, e) // it kept a receipt that its own renewal had replaced
	}
	return false
}

func (m *loopMessage) giveBack(t *loopTurn, e *wire.Event, item *wire.Item) {
	t.abandoned, t.returns = true, item.Until
	if e.Outcome == wire.Release {
		t.excused = true
		return
	}
	m.abandons++
	m.gaveUp = e.Seq
}

func (m *loopMessage) askToRemove(q *loopQueue, t *loopTurn, e *wire.Event) {
	if t.deleted != 0 {
		return // a retry
	}
	t.deleted, m.finished = e.At, true
	if !e.Reaches() {
		m.lostDelete = e.Seq
	}
	switch {
	case m.late(t, e.At):
		m.markStale(q, t, e)
	case slices.ContainsFunc(e.Items, func(item wire.Item) bool { return item.Lock == t.lock || item.Lock == "" }) || !e.Reaches():
		t.excused = true
	}
}

func (m *loopMessage) markStale(q *loopQueue, t *loopTurn, e *wire.Event) {
	if t.stale {
		return
	}
	t.stale, m.staleSeq, q.lastStale = true, e.Seq, e.Seq
	if q.lastWait = t.deleted - t.at; q.staleMessages == 0 {
		q.firstWait = q.lastWait
	}
	if m.stales++; m.stales == 1 {
		q.staleMessages++
	}
}

// gone reports whether the message seems removed, though no delete is known to have
// worked: one was not refused, or the broker's own limit has moved it aside.
func (m *loopMessage) gone(q *loopQueue, now time.Duration) bool {
	t := m.latest()
	due := max(t.at, t.until)
	if t.abandoned {
		due = max(t.at, t.returns)
	}
	missed := q.foundEmpty > due+loopQuiet || t.linked && t.abandoned && now > due+2*m.longestGap+loopQuiet
	return m.doubtfulDelete || m.wasted > 0 && missed
}

func (m *loopMessage) finding(q *loopQueue) Finding {
	f := Finding{
		Cause:   "never-deleted",
		Summary: fmt.Sprintf("%s was delivered %d times. ", m.label, m.deliveries),
		Advice:  "Check the delivery count, and move a message that keeps failing to a poison or dead-letter queue.",
	}
	proof := m.gaveUp
	switch {
	case q.backlogged():
		f.Cause, proof = "backlog-feeds-itself", q.lastStale
		f.Summary += fmt.Sprintf("The backlog feeds itself: the deletes of %s came after their locks had lapsed, at first %s after the delivery and by now %s.",
			units.Count(q.staleMessages, "message"), units.Seconds(q.firstWait), units.Seconds(q.lastWait))
		f.Advice = "Delete each message as soon as it is finished, and not in turn. Extend the locks of those that wait, or stop receiving while behind."
	case m.stales > 1:
		f.Cause, proof = "stale-receipt", m.staleSeq
		f.Summary += fmt.Sprintf("The client tried to delete it %d times, each time with a stale receipt.", m.stales)
		f.Advice = "Extend the lock or visibility timeout while the handler runs, and delete with the newest receipt."
	case m.lostDelete != 0 && m.abandons == 0:
		proof = m.lostDelete
		f.Summary += "A delete was lost, and it was never deleted again."
		f.Advice = "When a message has been seen before, skip the work and delete it again."
	case m.abandons > 0:
		f.Summary += fmt.Sprintf("The client gave it back %s, and it was never deleted or moved aside.", units.Count(m.abandons, "time"))
	default:
		f.Summary += "It was never deleted or moved aside."
	}
	f.Events = evidence(m.first, proof, m.turns[max(0, len(m.turns)-2)].seq, m.latest().seq)
	return f
}

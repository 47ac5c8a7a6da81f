package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// loopDeliveriesKept is how many deliveries of a message a late delete can be traced to.
	loopDeliveriesKept = 32
	// loopBacklogSize is how many messages must have had a stale delete for it to be a backlog.
	loopBacklogSize = 3
	// loopAfterDelete is how many wasted deliveries after a delete request make a loop, if the
	// message is still coming back.
	loopAfterDelete = 3
	// loopQuiet is how late a redelivery must be before the message is assumed to be gone.
	loopQuiet = 2 * time.Second
)

// loopQueue is the messages of one entity that have been delivered and not removed.
type loopQueue struct {
	messages map[string]*loopMessage
	// staleMessages counts the messages that had a stale delete: one sent after its lock ended.
	// firstWait and lastWait are the times from delivery to delete, for the first and the latest of
	// those.
	staleMessages       int
	firstWait, lastWait time.Duration
	lastStale           uint64
	foundEmpty          time.Duration // when a poll last came back with nothing
}

// backlogged reports whether deletes are falling further and further behind.
func (q *loopQueue) backlogged() bool {
	return q.staleMessages >= loopBacklogSize && q.lastWait > q.firstWait*3/2+time.Second
}

// loopDelivery is one delivery of a message.
type loopDelivery struct {
	seq, conn uint64
	tied      bool // it ends with its link
	lock      string
	at, until time.Duration
	deleted   time.Duration // when the client asked to remove it, or 0
	abandoned bool
	returns   time.Duration // when an abandoned message can be delivered again, or 0 for at once
	excused   bool          // a redelivery would not be the client's fault
	stale     bool
}

// loopMessage is a message that has been delivered and not removed.
type loopMessage struct {
	label  string
	recent []loopDelivery
	// The events of its first delivery, and of its last lost delete, stale delete and abandon.
	first, lostDelete, lastStale, lastAbandon  uint64
	deliveries, wasted, staleDeletes, abandons int
	// deleteRequested says that the client has asked to remove the message. Later wasted deliveries
	// can't be retries of a failing handler.
	deleteRequested bool
	wastedAfter     int
	longestGap      time.Duration
	// doubtfulDelete says that a late delete was not refused. Only a return shows that it failed.
	doubtfulDelete bool
	reported       bool
}

func (m *loopMessage) latest() *loopDelivery { return &m.recent[len(m.recent)-1] }

// deliveryOf returns the delivery that granted a lock, or else the latest.
func (m *loopMessage) deliveryOf(lock string) *loopDelivery {
	for i := range slices.Backward(m.recent) {
		if m.recent[i].lock == lock {
			return &m.recent[i]
		}
	}
	return m.latest()
}

func (m *loopMessage) deliver(e *wire.Event, item *wire.Item, broken map[uint64]uint64) {
	if m.deliveries > 0 {
		last := m.latest()
		cut := last.tied && broken[last.conn] > last.seq
		early := !last.tied && !last.abandoned && e.At < last.until // the broker's own duplicate
		if !last.excused && !cut && !early {
			m.wasted++
			if m.deleteRequested {
				m.wastedAfter++
			}
		}
		m.longestGap = max(m.longestGap, e.At-last.at)
	}
	m.deliveries++
	m.doubtfulDelete = false
	tooLate := e.Action.Held || item.Until > 0 && 2*e.Action.Delay > item.Until-e.At
	m.recent = append(m.recent[max(0, len(m.recent)-loopDeliveriesKept+1):], loopDelivery{
		seq: e.Seq, conn: e.Conn, tied: e.Tied, lock: item.Lock, at: e.At, until: item.Until,
		excused: !e.Reaches() || tooLate || e.Action.Verb == wire.Duplicate,
	})
}

// late reports whether the delivery's lock had ended by now.
func (m *loopMessage) late(d *loopDelivery, now time.Duration) bool {
	return d != m.latest() || d.until > 0 && now > d.until
}

func (m *loopMessage) renew(e *wire.Event, item *wire.Item) {
	d := m.deliveryOf(item.Lock)
	faulted := !e.Reaches() || e.Action.Delay > 0 && m.late(d, e.At+e.Action.Delay) || e.Action.Held
	if faulted && !m.late(d, e.At) {
		d.excused = true
	}
	if refusal, _ := e.RefusalOf(item); e.Side == wire.Reply && refusal == wire.Accepted && !e.Forged {
		d.until = max(item.Until, e.At)
		if item.Next != "" {
			d.lock = item.Next
		}
	}
}

// settle follows a settlement, and reports whether the message is surely gone.
func (m *loopMessage) settle(q *loopQueue, e *wire.Event, item *wire.Item) bool {
	d := m.deliveryOf(item.Lock)
	switch e.Outcome {
	case wire.Abandon, wire.Release:
		if e.Side == wire.Request {
			m.giveBack(d, e, item)
		}
		return false
	}
	if e.Side == wire.Request {
		m.askToRemove(q, d, e)
	}
	refusal, _ := e.RefusalOf(item)
	switch answered := e.Side == wire.Reply && !e.Forged || e.OneWay && e.Reaches(); {
	case !answered:
	case refusal == wire.Accepted && !d.stale:
		return true
	case refusal == wire.Accepted:
		m.doubtfulDelete = true
	case refusal == wire.LockLost && item.Lock != d.lock && !d.excused:
		m.markStale(q, d, e) // it kept a receipt that its own renewal had replaced
	}
	return false
}

func (m *loopMessage) giveBack(d *loopDelivery, e *wire.Event, item *wire.Item) {
	d.abandoned, d.returns = true, item.Until
	if e.Outcome == wire.Release {
		d.excused = true
		return
	}
	m.abandons++
	m.lastAbandon = e.Seq
}

func (m *loopMessage) askToRemove(q *loopQueue, d *loopDelivery, e *wire.Event) {
	if d.deleted != 0 {
		return // a retry
	}
	d.deleted, m.deleteRequested = e.At, true
	if !e.Reaches() {
		m.lostDelete = e.Seq
	}
	switch {
	case m.late(d, e.At):
		m.markStale(q, d, e)
	case slices.ContainsFunc(e.Items, func(item wire.Item) bool { return item.Lock == d.lock || item.Lock == "" }) || !e.Reaches():
		d.excused = true
	}
}

func (m *loopMessage) markStale(q *loopQueue, d *loopDelivery, e *wire.Event) {
	if d.stale {
		return
	}
	d.stale, m.lastStale, q.lastStale = true, e.Seq, e.Seq
	q.lastWait = d.deleted - d.at
	if q.staleMessages == 0 {
		q.firstWait = q.lastWait
	}
	m.staleDeletes++
	if m.staleDeletes == 1 {
		q.staleMessages++
	}
}

// gone reports whether the message seems to be removed, though no delete is known to have worked.
// Either a late delete was not refused, or the message stopped coming, as when the broker
// dead-letters it.
func (m *loopMessage) gone(q *loopQueue, now time.Duration) bool {
	d := m.latest()
	due := max(d.at, d.until)
	if d.abandoned {
		due = max(d.at, d.returns)
	}
	missed := q.foundEmpty > due+loopQuiet || d.tied && d.abandoned && now > due+2*m.longestGap+loopQuiet
	return m.doubtfulDelete || m.wasted > 0 && missed
}

func (m *loopMessage) finding(q *loopQueue) Finding {
	f := Finding{
		Cause:   "never-deleted",
		Summary: fmt.Sprintf("%s was delivered %d times. ", m.label, m.deliveries),
		Advice:  "Check the delivery count, and move a message that keeps failing to a poison or dead-letter queue.",
	}
	proof := m.lastAbandon
	switch {
	case q.backlogged():
		f.Cause, proof = "backlog-feeds-itself", q.lastStale
		f.Summary += fmt.Sprintf("The backlog feeds itself: the deletes of %s came after their locks had lapsed, at first %s after the delivery and by now %s.",
			units.Count(q.staleMessages, "message"), units.Seconds(q.firstWait), units.Seconds(q.lastWait))
		f.Advice = "Delete each message as soon as it is finished, and not in turn. Extend the locks of those that wait, or stop receiving while behind."
	case m.staleDeletes > 1:
		f.Cause, proof = "stale-receipt", m.lastStale
		f.Summary += fmt.Sprintf("The client tried to delete it %d times, each time with a stale receipt.", m.staleDeletes)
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
	f.Events = evidence(m.first, proof, m.recent[max(0, len(m.recent)-2)].seq, m.latest().seq)
	return f
}

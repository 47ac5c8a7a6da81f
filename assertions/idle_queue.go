package assertions

import (
	"cmp"
	"container/heap"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// backlog is a queue whose number of messages is known, because skewproxy put them in. While no
// client has credit on it or holds a message from it, its last subscriber must poll it.
type backlog struct {
	duty
	// waiting counts the messages that have never been delivered.
	waiting int
	// uses counts the links with credit on it and the messages held from it, over all clients.
	uses int

	subscriber *idleClient // nil if none has it open
	link       linkID      // that it subscribed on
	index      int         // in the subscriber's heap, or -1
}

// queueModel tracks one client as a consumer of queues: its credit, its unsettled messages, and the
// backlogs that it must poll.
type queueModel struct {
	client *idleClient
	// links holds each link's state, by connection. What is tied to no link is under the zero linkID.
	links              map[uint64]map[string]*queueLink
	linkByMessage      map[unsettledMessage]*queueLink
	credits, unsettled int
	unpolled           backlogHeap
	// busyUntil is the idle clock's value when the client last held a message.
	busyUntil time.Duration
	// silentFrom is when its last lock ends or, if later, when it last sent a request other than a
	// heartbeat.
	silentFrom time.Duration
}

type queueLink struct {
	credit     int // above 0, wire.Unlimited, or 0 for none
	queue      queueID
	messages   map[unsettledMessage]bool
	subscribed map[*backlog]bool
}

type unsettledMessage struct {
	queue queueID
	id    string
}

func newQueueModel(c *idleClient) queueModel {
	return queueModel{client: c, links: map[uint64]map[string]*queueLink{}, linkByMessage: map[unsettledMessage]*queueLink{}}
}

func (j *idleJudge) addBacklog(e *wire.Event) {
	id := queueID{e.Proxy, e.Entity}
	b := j.queues[id]
	if b == nil {
		if !j.room(len(j.queues), "queues") {
			return
		}
		b = &backlog{index: -1, duty: duty{
			cause: "backlog-unpolled", patience: j.after,
			advice: "Keep polling after an error, a closed link or a lost lease, and give every wait a timeout.",
		}}
		b.what = func() string {
			return fmt.Sprintf("%s had a backlog of %s that nobody polled", id.entity, units.Count(b.waiting, "message"))
		}
		j.queues[id] = b
	}
	b.change(e, func() { b.waiting, b.proof = b.waiting+e.Count, e.Seq })
}

// change calls apply, and then updates the backlog's place in its subscriber's heap.
func (b *backlog) change(e *wire.Event, apply func()) {
	if b == nil {
		return
	}
	owed := b.index >= 0
	if c := b.subscriber; owed {
		if c.index != e.Client || e.Kind != wire.Traffic {
			c.clock.advance(e)
			c.check(e.At)
		}
		heap.Remove(&c.queues.unpolled, b.index)
	}
	apply()
	if c := b.subscriber; c != nil && b.waiting > 0 && b.uses == 0 {
		if !owed {
			b.from, b.since = max(b.from, c.clock.elapsedAt(e.At)), e.At
		}
		heap.Push(&c.queues.unpolled, b)
	}
}

// oldest returns the duty of the backlog that has waited longest, or nil. It is nil while the
// client holds a message, since it may be processing it.
func (q *queueModel) oldest() *duty {
	if len(q.unpolled) == 0 || q.client.hasUnsettled() {
		return nil
	}
	d := q.unpolled[0].duty
	d.from = max(d.from, q.busyUntil)
	return &d
}

// silentPastLock reports whether the client has held a message in silence long after its lock lapsed.
func (q *queueModel) silentPastLock(now time.Duration) bool {
	c := q.client
	return !c.gone && !c.done && q.unsettled > 0 && q.silentFrom > 0 && now > max(q.silentFrom, c.clock.stoppedUntil)+c.judge.after
}

func (q *queueModel) observe(e *wire.Event) {
	if e.Side == wire.Request && e.Op != wire.Heartbeat && q.silentFrom > 0 {
		q.silentFrom = max(q.silentFrom, e.At)
	}
	for i := range e.Items {
		if e.Side == wire.Reply && (e.Op == wire.Deliver || e.Op == wire.Renew) {
			q.silentFrom = max(q.silentFrom, e.Items[i].Until)
		}
	}
	switch {
	case e.Is(wire.Poll, wire.Request), e.Is(wire.Subscribe, wire.Request):
		q.subscribe(e)
	case e.Is(wire.Drain, wire.Request):
		q.setCredit(e, 0)
		q.noteProgress(e, 0)
	case e.Is(wire.Settle, wire.Request) && !e.Log: // a log's consumer may commit on a timer, whatever else has stopped
		for i := range e.Items {
			q.dropUnsettled(e, unsettledMessageOf(e, &e.Items[i]))
		}
		q.noteProgress(e, 0)
	case e.Is(wire.Deliver, wire.Reply):
		q.deliver(e)
	case e.Is(wire.Poll, wire.Reply) && e.Reaches():
		q.noteProgress(e, 0)
		if e.Count == 0 && !e.Forged && !e.Refused() {
			b := q.backlogOf(e)
			b.change(e, func() { b.waiting = 0 })
		}
	case e.Op == wire.Publish:
		q.publish(e)
	}
}

func (q *queueModel) backlogOf(e *wire.Event) *backlog {
	if e.Log {
		return nil
	}
	return q.client.judge.queues[queueID{e.Proxy, e.Entity}]
}

// noteProgress notes progress on consuming e's entity. The wait for more starts after wait.
func (q *queueModel) noteProgress(e *wire.Event, wait time.Duration) {
	q.client.consumed(e)
	b := q.backlogOf(e)
	b.change(e, func() {
		if c := b.subscriber; c != nil {
			from := b.from
			b.from, b.since, b.progress = c.clock.elapsedAt(e.At)+wait, e.At, [2]uint64{b.progress[1], e.Seq}
			c.reported = false
			if e.Polls > 0 { // another of its polls may still be waiting here
				b.from = max(b.from, from)
			}
		}
	})
}

func (q *queueModel) subscribe(e *wire.Event) {
	if b := q.backlogOf(e); b != nil {
		b.change(e, func() {
			if b.subscriber != q.client {
				b.from = 0
			}
			b.subscriber, b.link = q.client, linkOf(e)
		})
		q.link(e).subscribed[b] = true
		if b.waiting > 0 {
			q.client.judge.progressCount++
		}
	}
	if e.Op == wire.Poll && e.Wait >= wire.Forever {
		q.setCredit(e, e.Count)
	}
	q.noteProgress(e, brokerWait(e))
}

func (q *queueModel) link(e *wire.Event) *queueLink {
	id := linkOf(e)
	if id.name == "" {
		id = linkID{}
	}
	if q.links[id.conn] == nil {
		q.links[id.conn] = map[string]*queueLink{}
	}
	l := q.links[id.conn][id.name]
	if l == nil {
		l = &queueLink{messages: map[unsettledMessage]bool{}, subscribed: map[*backlog]bool{}}
		q.links[id.conn][id.name] = l
	}
	return l
}

func (q *queueModel) setCredit(e *wire.Event, credit int) {
	l := q.link(e)
	q.endCredit(e, l)
	l.credit, l.queue = credit, (queueID{e.Proxy, e.Entity})
	if credit != 0 {
		q.credits++
		q.addUses(e, l.queue, 1)
	}
}

func (q *queueModel) endCredit(e *wire.Event, l *queueLink) {
	if l.credit != 0 {
		l.credit = 0
		q.credits--
		q.addUses(e, l.queue, -1)
	}
}

func (q *queueModel) addUses(e *wire.Event, id queueID, n int) {
	if q.client.judge.queues[id] == nil && n > 0 {
		// Messages may be fed to this queue later, so its uses must be counted from now.
		q.client.judge.addBacklog(&wire.Event{Proxy: id.proxy, Entity: id.entity})
	}
	b := q.client.judge.queues[id]
	b.change(e, func() { b.uses += n })
}

func unsettledMessageOf(e *wire.Event, item *wire.Item) unsettledMessage {
	return unsettledMessage{queueID{e.Proxy, e.EntityOf(item)}, cmp.Or(item.Message, item.Lock)}
}

func (q *queueModel) deliver(e *wire.Event) {
	b := q.backlogOf(e)
	for i := range e.Items {
		if e.Items[i].Attempt <= 1 {
			b.change(e, func() { b.waiting = max(0, b.waiting-1) })
		}
	}
	if !e.Reaches() {
		return
	}
	if known := q.client.judge.queues[queueID{e.Proxy, e.Entity}]; known != nil && known.proof != 0 {
		q.client.judge.progressCount++
	}
	l := q.link(e)
	if l.credit > 0 {
		q.setCredit(e, l.credit-1)
	}
	for i := range e.Items {
		m := unsettledMessageOf(e, &e.Items[i])
		q.dropUnsettled(e, m)
		if !e.Log && !e.OneWay && q.client.judge.room(q.unsettled, "messages") {
			q.linkByMessage[m], l.messages[m] = l, true
			q.unsettled++
			q.addUses(e, m.queue, 1)
		}
	}
	q.noteProgress(e, 0)
}

func (q *queueModel) dropUnsettled(e *wire.Event, m unsettledMessage) {
	if l := q.linkByMessage[m]; l != nil {
		delete(q.linkByMessage, m)
		delete(l.messages, m)
		q.unsettled--
		q.addUses(e, m.queue, -1)
	}
}

// publish adds what the broker took to the backlog, unless it is to be delivered only later.
func (q *queueModel) publish(e *wire.Event) {
	sent := e
	if e.Side == wire.Reply {
		sent = e.Origin
	}
	if sent == nil || e.Side == wire.Request && (!e.OneWay || !e.Reaches()) || e.Forged || e.Refused() || sent.Txn != "" {
		return
	}
	if b := q.backlogOf(sent); b != nil && b.proof != 0 && (len(sent.Items) == 0 || sent.Items[0].Until <= e.At) {
		b.change(e, func() { b.waiting += sent.Count })
	}
}

// closed drops the credit, subscriptions and unsettled messages of the links that e closes.
func (q *queueModel) closed(e *wire.Event) {
	for name, l := range q.links[e.Conn] {
		id := linkID{e.Conn, name}
		if !id.closedBy(e) {
			continue
		}
		q.endCredit(e, l)
		for b := range l.subscribed {
			// A client that answers the broker's close has not chosen to stop.
			if b.subscriber == q.client && b.link == id && e.Side == wire.Request {
				b.change(e, func() { b.subscriber = nil })
			}
		}
		clear(l.subscribed)
		if e.Scope == wire.ScopeConsumer {
			continue // messages already delivered can still be settled
		}
		for m := range l.messages {
			q.dropUnsettled(e, m)
		}
		delete(q.links[e.Conn], name)
	}
	if e.Scope == wire.ScopeConnection {
		delete(q.links, e.Conn)
	}
}

// backlogHeap has the backlog that has waited longest on top.
type backlogHeap []*backlog

func (h backlogHeap) Len() int           { return len(h) }
func (h backlogHeap) Less(a, b int) bool { return h[a].from < h[b].from }

func (h backlogHeap) Swap(a, b int) {
	h[a], h[b] = h[b], h[a]
	h[a].index, h[b].index = a, b
}

func (h *backlogHeap) Push(x any) {
	b := x.(*backlog)
	b.index, *h = len(*h), append(*h, b)
}

func (h *backlogHeap) Pop() any {
	b := (*h)[len(*h)-1]
	b.index, *h = -1, (*h)[:len(*h)-1]
	return b
}

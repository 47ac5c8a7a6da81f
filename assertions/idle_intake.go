package assertions

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// intake is the consuming side of a worker: what it has asked for, and what it holds.
type intake struct {
	polls     map[queueID]int // in flight
	credit    map[linkID]linkCredit
	consumes  map[queueID]subscription
	held      map[heldMessage]linkID
	holdsFrom map[queueID]int
	// lapsed is when the last of its locks ends, or its last request for anything but a heartbeat if that is later.
	lapsed time.Duration

	// Of a log's consumer.
	group, leftGroup string
	nodes            []*logNode
	fetched          int
	unfetched        map[string]bool // partitions that it owes a fetch, at a node that is not known
	lastBeat         time.Duration
	unassigned       bool // its group has given it no partition
}

type linkCredit struct {
	queue queueID
	left  int // above 0, or wire.Unlimited
}

// subscription is a client's interest in a queue whose backlog is known.
type subscription struct {
	debt *debt
	link linkID
	open bool // the client has not ended it
}

type heldMessage struct {
	queue   queueID
	message string
}

// logNode is a broker that a log's consumer fetches from.
type logNode struct {
	name       string
	debt       *debt
	partitions map[string]bool
	polls      int
	answeredAt int              // how many fetches the client had sent when this node last answered one
	full       bool             // the last fetch brought records
	unsettled  map[string]int64 // the offset that would commit them, by partition
}

func newIntake() intake {
	return intake{
		polls: map[queueID]int{}, credit: map[linkID]linkCredit{}, consumes: map[queueID]subscription{},
		held: map[heldMessage]linkID{}, holdsFrom: map[queueID]int{}, unfetched: map[string]bool{},
	}
}

// polling reports whether the client is waiting for messages from a queue, or from any for nil.
func (in *intake) polling(queue *queueID) bool {
	if queue == nil {
		return len(in.polls) > 0 || len(in.credit) > 0
	}
	for _, c := range in.credit {
		if c.queue == *queue {
			return true
		}
	}
	return in.polls[*queue] > 0
}

// holds reports whether the client may be busy with a message.
func (in *intake) holds() bool {
	return len(in.held) > 0 || slices.ContainsFunc(in.nodes, (*logNode).inHand)
}

// inHand reports whether the client may be busy with the records of the node's last fetch.
func (n *logNode) inHand() bool { return n.full && len(n.unsettled) > 0 }

// overstays reports whether the client has held a message in silence long after its lock lapsed.
func (w *worker) overstays(now time.Duration) bool {
	return !w.gone && !w.done && len(w.held) > 0 && w.lapsed > 0 && now > w.lapsed+w.judge.after
}

// asked follows a request, and returns the node of a log that it polls.
func (w *worker) asked(e *wire.Event) *logNode {
	if w.lapsed > 0 && e.Op != wire.Heartbeat {
		w.lapsed = max(w.lapsed, e.At)
	}
	switch e.Op {
	case wire.Poll:
		return w.poll(e)
	case wire.Subscribe:
		w.subscribe(e)
		w.forgetPartitions()
	case wire.Drain:
		delete(w.credit, linkOf(e))
		w.consumed(e)
	case wire.Settle:
		w.settle(e)
	case wire.Heartbeat:
		w.heartbeat(e)
	}
	return nil
}

// consumed notes progress on consuming e's entity, for every client that shares it.
func (w *worker) consumed(e *wire.Event) {
	w.serve(w.consuming, e)
	for _, other := range w.judge.workers {
		other.serve(other.consumes[queueID{e.Proxy, e.Entity}].debt, e)
	}
}

func (w *worker) subscribe(e *wire.Event) {
	queue := queueID{e.Proxy, e.Entity}
	if b := w.judge.backlogs[queue]; b != nil && !e.Log {
		s := w.consumes[queue]
		if s.debt == nil {
			s.debt = w.oweBacklog(queue, b, e.At)
		}
		w.consumes[queue] = subscription{s.debt, linkOf(e), true}
		if b.waiting > 0 {
			w.judge.served++
		}
	}
	w.consumed(e)
}

func (w *worker) poll(e *wire.Event) *logNode {
	w.subscribe(e)
	if w.consuming != nil || fetches(e) && e.Group != "" {
		w.judge.served++
	}
	if e.Wait >= wire.Forever {
		w.askedForMore(e)
		w.setCredit(linkOf(e), linkCredit{queueID{e.Proxy, e.Entity}, e.Count})
	}
	if !fetches(e) {
		return nil
	}
	w.join(e)
	w.unassigned, w.fetched = false, w.fetched+1
	n := w.node(e)
	w.serve(n.debt, e)
	if w.coverage != nil {
		w.coverage.extra = max(w.coverage.extra, e.Wait) // a partition can join only the next fetch
	}
	for i := range e.Items {
		if partition := partitionName(e, &e.Items[i]); n.debt != nil && !n.partitions[partition] {
			for _, other := range w.nodes {
				delete(other.partitions, partition)
			}
			n.partitions[partition] = true
			delete(w.unfetched, partition)
		}
	}
	return n
}

// askedForMore notes that new credit on a log ends the work on what was delivered,
// since its checkpoints are kept elsewhere.
func (w *worker) askedForMore(e *wire.Event) {
	if e.Log {
		w.node(e).full = false
	}
}

// fetches reports whether a poll is a log's and gets a reply, unlike standing credit.
func fetches(e *wire.Event) bool { return e.Log && e.Wait < wire.Forever }

func (in *intake) setCredit(link linkID, c linkCredit) {
	if in.credit[link] = c; c.left == 0 {
		delete(in.credit, link)
	}
}

func (w *worker) join(e *wire.Event) {
	if e.Group == "" || !e.Log {
		return
	}
	if w.group, w.leftGroup = e.Group, ""; w.membership == nil {
		w.membership = w.oweMembership(e.At)
	}
}

func (w *worker) node(e *wire.Event) *logNode {
	if i := slices.IndexFunc(w.nodes, func(n *logNode) bool { return n.name == e.Node }); i >= 0 {
		return w.nodes[i]
	}
	n := &logNode{name: e.Node, partitions: map[string]bool{}, unsettled: map[string]int64{}}
	if w.judge.neverPauses {
		n.debt = w.oweNode(n, e.At)
	}
	w.nodes = append(w.nodes, n)
	return n
}

// heartbeat keeps a member alive. One that beats slowly is given two of its intervals.
func (w *worker) heartbeat(e *wire.Event) {
	if e.Group == "" {
		return
	}
	if w.join(e); w.membership != nil && w.lastBeat > 0 {
		w.membership.extra = max(w.membership.extra, 2*min(e.At-w.lastBeat, time.Minute)-w.judge.after)
	}
	if w.lastBeat = e.At; !w.judge.neverPauses || w.unassigned {
		w.serve(w.consuming, e)
	}
}

func (w *worker) settle(e *wire.Event) {
	for i := range e.Items {
		item := &e.Items[i]
		for _, n := range w.nodes {
			if partition := partitionName(e, item); item.Offset >= n.unsettled[partition] {
				delete(n.unsettled, partition)
			}
		}
		w.letGo(heldMessage{queueID{e.Proxy, e.EntityOf(item)}, cmp.Or(item.Message, item.Lock)})
	}
	if !e.Log { // a log's consumer may commit on a timer, whatever else has stopped
		w.consumed(e)
	}
}

func partitionName(e *wire.Event, item *wire.Item) string {
	return e.EntityOf(item) + "/" + item.Partition
}

func (in *intake) letGo(m heldMessage) {
	if _, ok := in.held[m]; ok {
		delete(in.held, m)
		in.holdsFrom[m.queue]--
	}
}

// answered follows a reply or a delivery.
func (w *worker) answered(e *wire.Event) {
	for i := range e.Items {
		w.lapsed = max(w.lapsed, e.Items[i].Until)
	}
	switch {
	case !e.Reaches():
	case e.Op == wire.Deliver:
		w.receive(e)
	case e.Op == wire.Poll && e.Log:
		n := w.node(e)
		if n.full, n.answeredAt = e.Count > 0, w.fetched; e.Refused() {
			maps.Copy(w.unfetched, n.partitions) // they may have moved
			clear(n.partitions)
		}
		w.serve(n.debt, e)
		w.serve(w.membership, e)
		w.consumed(e)
	case e.Op == wire.Poll:
		w.consumed(e)
	case e.Op == wire.Subscribe && e.Log && !e.Refused():
		w.assigned(e)
		w.consumed(e)
	}
}

func (w *worker) receive(e *wire.Event) {
	w.consumed(e)
	if c, ok := w.credit[linkOf(e)]; ok && c.left > 0 {
		w.setCredit(linkOf(e), linkCredit{c.queue, c.left - 1})
	}
	for i := range e.Items {
		item := &e.Items[i]
		m := heldMessage{queueID{e.Proxy, e.EntityOf(item)}, cmp.Or(item.Message, item.Lock)}
		switch _, again := w.held[m]; {
		case e.Log:
			w.node(e).full = true
			w.node(e).unsettled[partitionName(e, item)] = item.Offset + int64(max(1, item.Count))
		case e.OneWay || !w.judge.room(len(w.held), "messages"):
		case again:
			w.held[m] = linkOf(e)
		default:
			w.held[m] = linkOf(e)
			w.holdsFrom[m.queue]++
		}
	}
}

// unlinked ends what a Close takes with it.
func (w *worker) unlinked(e *wire.Event) {
	if e.Scope == wire.ScopeGroup {
		if e.Side == wire.Request {
			w.group, w.leftGroup, w.lastClose = "", cmp.Or(e.Group, w.group), e.Seq
			w.forgetPartitions()
			w.keepUnsettled(nil)
		}
		return
	}
	maps.DeleteFunc(w.credit, func(link linkID, _ linkCredit) bool { return link.closedBy(e) })
	for m, link := range w.held {
		if link.closedBy(e) && e.Scope != wire.ScopeConsumer {
			w.letGo(m)
		}
	}
	for queue, s := range w.consumes {
		// A client that answers the broker's close has not chosen to stop.
		if s.link.closedBy(e) {
			w.consumes[queue] = subscription{debt: s.debt, open: s.open && e.Side == wire.Reply}
		}
	}
}

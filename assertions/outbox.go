package assertions

import (
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// remembered is how many of the latest messages an outbox keeps once they have gone through.
const remembered = 50_000

// An outbox follows what clients publish, for the assertions that ask what the
// broker holds. It groups a client's attempts into messages, and learns the outcome
// of each attempt from the broker's reply, from its transaction, and at the end
// of the run from the audit. An outcome that none of them shows stays unknown.
//
// A message is known by its body and its key. A driver's bodies are unique. Another
// client's may not be, so what looks like an earlier message is that message only
// if something had gone wrong with it. The same goes for a new body that carries
// the ids of the same fed messages, as when it has a timestamp in it.
type outbox struct {
	ledger
	messages  []*outMessage // all that are remembered
	byCarries map[carriesKey]*outMessage
	byDigest  map[string]*sameBody
	calls     map[callKey]*publishCall
	conns     map[uint64]*publishConn
	txns      transactions
	audits    map[destination]*audit
	// named holds the entities that were filled or published to under their own names.
	named    map[destination]bool
	restarts map[int]int       // by client
	received map[string]uint64 // the last delivery that carried these ids

	// onAttempt and onStored, if set, are called when an attempt is made, and when it is known to be stored.
	onAttempt, onStored func(*attempt)

	sent, awaited int  // messages ever seen, and requests that await a reply
	equalBodies   bool // a client sent equal bodies as different messages
	fansOut       bool // a client sent one entity several messages for one delivery
	disturbed     bool // something went wrong with an attempt
	unchecked     bool // a message was forgotten before its outcome was known
	blind         bool
	stopped       bool
}

type carriesKey struct {
	destination
	carries string
}

// publishConn is a connection that has carried publishes.
type publishConn struct {
	open map[uint64][]*attempt // by their request, or by their reply while a fault keeps that
	// broken and delayed are its last events that may lose an answer, and that may make one late.
	broken, delayed uint64
	brokenAt        time.Duration
	closed          bool
	outliving       int // held requests that go on after it has closed
}

func newOutbox() *outbox {
	o := &outbox{
		byCarries: map[carriesKey]*outMessage{}, byDigest: map[string]*sameBody{},
		calls: map[callKey]*publishCall{}, conns: map[uint64]*publishConn{}, audits: map[destination]*audit{},
		named: map[destination]bool{}, restarts: map[int]int{}, received: map[string]uint64{},
	}
	o.txns = newTransactions(&o.ledger)
	o.txns.onCommitted = func(t *transaction) {
		for _, a := range t.attempts {
			o.announce(a)
		}
	}
	return o
}

func (o *outbox) observe(e *wire.Event) {
	o.txns.observe(e)
	switch {
	case e.Is(wire.Publish, wire.Request):
		o.send(e)
	case e.Is(wire.Publish, wire.Reply):
		o.answer(e)
	case e.Is(wire.Deliver, wire.Reply):
		o.deliver(e)
	case e.Kind == wire.Call && e.Op == wire.Publish:
		o.report(e)
	case e.Kind == wire.Released:
		o.release(e)
	case e.Kind == wire.Setup, e.Kind == wire.Fed:
		o.name(destination{e.Proxy, e.Entity})
	case e.Kind == wire.Audit:
		o.readAudit(e)
	case endsClient(e):
		o.restarts[e.Client]++
		o.endCalls(e.Client)
	case e.Kind == wire.Blind:
		o.blind = true
	case e.Kind == wire.Stopping:
		o.stopped = true
		o.applyAudits()
	}
	o.disturb(e)
}

func (o *outbox) name(d destination) {
	if !o.named[d] && o.room(len(o.named), "entities") {
		o.named[d] = true
	}
}

func (o *outbox) send(e *wire.Event) {
	conn := o.conns[e.Conn]
	if conn == nil {
		conn = &publishConn{open: map[uint64][]*attempt{}}
		o.conns[e.Conn] = conn
	}
	var attempts []*attempt
	for i := range e.Items {
		item := &e.Items[i]
		if item.Digest == "" || !o.room(len(o.messages), "messages") {
			continue
		}
		a := &attempt{
			conn: conn, digest: item.Digest, key: item.Key, seq: e.Seq, index: i, restarts: o.restarts[e.Client],
			partition: item.Partition, producer: item.Producer, sequence: item.Sequence, log: e.Log, oneWay: e.OneWay, inTxn: e.Txn != "",
			doubled: e.Action.Verb == wire.Duplicate && item.Producer == "", awaited: !e.OneWay || e.Action.Kept(),
		}
		o.file(a, messageKey{destination{e.Proxy, e.EntityOf(item)}, e.Client, item.Digest, item.Key}, item.Carries)
		if !itemReaches(e, i) {
			a.written = outcomeLost
			o.markFailed(a, e.At)
		}
		attempts = append(attempts, a)
	}
	if !e.Action.Kept() {
		o.arrive(attempts, e, e)
	}
	if len(attempts) > 0 && attempts[0].awaited && o.room(o.awaited, "publishes") {
		conn.open[e.Seq] = attempts
		o.awaited++
		if e.Action.Outlives {
			conn.outliving++
		}
	}
}

// arrive is for the attempts of a request that goes on to the broker at the event now.
func (o *outbox) arrive(attempts []*attempt, request, now *wire.Event) {
	txn := o.txns.join(request)
	for _, a := range attempts {
		a.arrival, a.arrivedAt, a.txn = now.Seq, now.At, txn
		if txn != nil && o.room(len(txn.attempts), "messages in one transaction") {
			txn.attempts = append(txn.attempts, a)
		}
	}
}

// itemReaches reports whether one of e's items gets through. Only an answer can be forged in part.
func itemReaches(e *wire.Event, i int) bool {
	partly := e.Action.Verb == wire.Refuse || e.Action.Verb == wire.Fake
	return e.Reaches() || partly && !e.Action.Covers(i)
}

func (o *outbox) answer(e *wire.Event) {
	conn := o.conns[e.Conn]
	if conn == nil || conn.open[e.Ref] == nil {
		return
	}
	attempts := conn.open[e.Ref]
	var unanswered, answered []*attempt // the latter only if a fault keeps the reply
	for _, a := range attempts {
		if i, listed := a.findIn(e, len(attempts)); listed {
			o.answerOne(a, e, i)
			if e.Action.Kept() {
				answered = append(answered, a)
			}
		} else {
			unanswered = append(unanswered, a)
		}
	}
	if conn.open[e.Ref] = unanswered; len(unanswered) == 0 {
		o.stopAwaiting(conn, e.Ref)
	}
	if len(answered) > 0 {
		conn.open[e.Seq] = answered
		o.awaited++
	}
}

// findIn returns the index of a's item in a reply to a request of n messages. A
// reply to a batch that a fault has split lists only its own part.
func (a *attempt) findIn(reply *wire.Event, n int) (index int, listed bool) {
	if a.index < len(reply.Items) && (reply.Items[a.index].Digest == a.digest || reply.Items[a.index].Digest == "" && len(reply.Items) >= n) {
		return a.index, true
	}
	if i := slices.IndexFunc(reply.Items, func(item wire.Item) bool { return item.Digest == a.digest }); i >= 0 {
		return i, true
	}
	return len(reply.Items), !slices.ContainsFunc(reply.Items, func(item wire.Item) bool { return item.Digest != "" })
}

func (o *outbox) answerOne(a *attempt, e *wire.Event, i int) {
	refusal, uncertain := e.Refusal, e.Uncertain
	if i < len(e.Items) {
		item := &e.Items[i]
		refusal, _ = e.RefusalOf(item)
		uncertain, a.offset = uncertain || item.Uncertain, item.Offset
	}
	a.reply, a.awaited, a.failed = e.Seq, e.Action.Kept(), false
	if a.acknowledged = refusal == wire.Accepted && itemReaches(e, i); !a.acknowledged {
		o.markFailed(a, e.At)
	}
	switch {
	case e.Forged || refusal != wire.Accepted && !uncertain:
		a.written = outcomeLost
	case refusal == wire.Accepted && a.written == outcomeUnknown:
		a.written = outcomeStored
		o.announce(a)
	}
}

func (o *outbox) stopAwaiting(conn *publishConn, seq uint64) {
	delete(conn.open, seq)
	o.awaited--
}

func (o *outbox) release(e *wire.Event) {
	conn := o.conns[e.Conn]
	if conn == nil || conn.open[e.Ref] == nil || e.Origin == nil {
		return
	}
	attempts := conn.open[e.Ref]
	if e.Side == wire.Request {
		o.arrive(attempts, e.Origin, e)
	}
	if e.Side == wire.Reply || e.Origin.OneWay {
		for _, a := range attempts {
			a.failed, a.failedAt = a.failed || conn.broken >= a.seq, max(a.failedAt, conn.brokenAt)
			a.awaited = false
		}
		o.stopAwaiting(conn, e.Ref)
	}
}

// disturb notes that the answers awaited on e's connection may come late, or never.
func (o *outbox) disturb(e *wire.Event) {
	conn := o.conns[e.Conn]
	switch {
	case conn == nil:
		return
	case e.Kind == wire.Traffic && (e.Op == wire.Close || !e.Reaches()):
		conn.broken, conn.brokenAt = e.Seq, e.At
	case e.Kind == wire.Stalled, e.Kind == wire.Traffic && e.Action.Kept():
		conn.delayed = e.Seq
	default:
		return
	}
	o.disturbed = o.disturbed || len(conn.open) > 0
	if e.Op == wire.Close && e.Scope == wire.ScopeConnection {
		if conn.closed = true; conn.outliving == 0 {
			o.awaited -= len(conn.open)
			conn.open = nil
			delete(o.conns, e.Conn)
		}
	}
}

func (o *outbox) markFailed(a *attempt, at time.Duration) {
	a.failed, a.failedAt, o.disturbed = true, at, true
}

// announce calls onStored if a is now stored.
func (o *outbox) announce(a *attempt) {
	if o.onStored != nil && a.outcome() == outcomeStored {
		o.onStored(a)
	}
}

package servicebus

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// queue is a queue, a subscription or a dead-letter queue. One with subscriptions is a topic.
type queue struct {
	ns            *namespace
	lastSequence  *int64 // shared by a topic and its subscriptions
	subscriptions []*queue
	deadLetters   *queue // nil in a dead-letter queue
	discarded     bool   // a message has expired or was cancelled

	messages  map[int64]*message
	ready     []*message // those that are active and unlocked, by sequence number
	locks     map[[16]byte]*lock
	receivers []*receiver // the one that has waited longest first
	sessions  map[string]*session
	states    map[string]amqp10.Value // of sessions
	waiters   []*sessionWaiter
}

// receiver is a link that takes a queue's messages.
type receiver struct {
	link    *server.Link
	session *session // nil for a plain receiver
}

func newQueue(ns *namespace, lastSequence *int64) *queue {
	return &queue{
		ns: ns, lastSequence: lastSequence, messages: map[int64]*message{}, locks: map[[16]byte]*lock{},
		sessions: map[string]*session{}, states: map[string]amqp10.Value{},
	}
}

// destinations lists where what is sent to q is stored.
func (q *queue) destinations() []*queue {
	if len(q.subscriptions) > 0 {
		return q.subscriptions
	}
	return []*queue{q}
}

// publish stores a message, and returns its sequence number.
func (q *queue) publish(content amqp10.Message) int64 {
	*q.lastSequence++
	key := content.Key()
	content = withID(content)
	for _, to := range q.destinations() {
		m := &message{
			Message: content, sequence: *q.lastSequence, size: footprint(content), enqueued: time.Now(),
			session: content.Properties.Field(amqp10.PropertiesGroupID).Text(), key: key,
		}
		to.add(m)
		if due, _ := content.Annotations.Get(scheduledTime).Time(); due.After(m.enqueued) {
			m.state, m.enqueued = scheduled, due
			m.due = q.ns.at(due, func() { to.offer(m) })
		} else {
			to.offer(m)
		}
	}
	return *q.lastSequence
}

func (q *queue) add(m *message) {
	q.messages[m.sequence] = m
	q.ns.stored += m.size
}

// remove forgets a message that is neither ready nor locked.
func (q *queue) remove(m *message) {
	m.due.stop()
	delete(q.messages, m.sequence)
	q.ns.stored -= m.size
}

// discard removes a message that no receiver asked to remove.
func (q *queue) discard(m *message) {
	q.remove(m)
	q.discarded = true
}

// offer makes a message ready, in its old place if it had one.
func (q *queue) offer(m *message) {
	m.state = active
	i, _ := slices.BinarySearchFunc(q.ready, m, bySequence)
	q.ready = slices.Insert(q.ready, i, m)
	q.dispatch()
}

func bySequence(a, b *message) int { return cmp.Compare(a.sequence, b.sequence) }

func (q *queue) attach(l *server.Link) error {
	if wantsSession(l) {
		return q.attachSession(l)
	}
	q.subscribe(&receiver{link: l}, amqp10.Value{})
	return nil
}

func (q *queue) subscribe(r *receiver, properties amqp10.Value) {
	q.receivers = append(q.receivers, r)
	r.link.Handler = server.Handler{
		Pump: q.dispatch,
		Closed: func() {
			q.receivers = without(q.receivers, r)
			if r.session != nil {
				q.releaseSession(r.session)
			}
		},
	}
	r.link.Accept(properties)
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// dispatch hands out ready messages, to each receiver with credit in turn.
func (q *queue) dispatch() {
	q.serveWaiters()
	for i := 0; i < len(q.receivers); i++ {
		if r := q.receivers[i]; r.link.Ready() && q.deliver(r) {
			q.receivers = append(slices.Delete(q.receivers, i, i+1), r)
			i--
		}
	}
}

// deliver gives r its next message, and reports whether there was one.
func (q *queue) deliver(r *receiver) bool {
	m := q.take(r.session)
	switch {
	case m == nil:
		return false
	case r.link.Presettled:
		q.remove(m)
		r.link.Send(newToken(), m.encode(nil), nil)
	default:
		l := q.lock(m, r.session)
		l.client = q.ns.clientOf(r.link)
		l.client.locks[l] = q
		token := l.token // and no more of the message, which the link may outlive
		r.link.Send(amqp10.SwapGUID(token), m.encode(l), func(state amqp10.Value) error { return q.settleByState(token, state) })
	}
	return true
}

// take takes the first ready message of a session or, for a plain receiver, the
// first that is in no locked session. Expired messages are discarded on the way.
func (q *queue) take(s *session) *message {
	for {
		i := slices.IndexFunc(q.ready, func(m *message) bool { return q.sessions[m.session] == s })
		if i < 0 {
			return nil
		}
		m := q.ready[i]
		copy(q.ready[1:], q.ready[:i])
		q.ready[0], q.ready = nil, q.ready[1:]
		if q.deadLetters == nil || !m.expired() {
			return m
		}
		q.discard(m)
	}
}

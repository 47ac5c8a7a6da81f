package servicebus

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

var errLockLost = server.Errorf(messageLockLost, "The lock has expired, or its message has left the queue.")

// lease is the time for which a message or a session is locked.
type lease struct {
	ns    *namespace
	until time.Time
	timer *timer
	lapse func()
}

func (ns *namespace) lease(lapse func()) *lease {
	l := &lease{ns: ns, lapse: lapse}
	l.renew()
	return l
}

// renew ends the lease on a whole millisecond, which is all that a timestamp can say.
func (l *lease) renew() {
	l.timer.stop()
	l.until = time.Now().Add(l.ns.Lock).Truncate(time.Millisecond)
	l.timer = l.ns.at(l.until, l.lapse)
}

// holds reports whether the lease is still good, however late its timer runs.
func (l *lease) holds() bool { return !time.Now().After(l.until) }

// lock is one delivery's hold on a message. It outlives the link that it was given
// on, because SDKs renew and settle through $management after a detach.
type lock struct {
	token   [16]byte
	message *message
	lease   *lease // a session's messages share the session's
	session *session
	client  *client // nil if it was given through $management
}

func (q *queue) lock(m *message, s *session) *lock {
	l := &lock{token: newToken(), message: m, session: s}
	if s != nil {
		l.lease = s.lease
	} else {
		l.lease = q.ns.lease(func() { q.settle(l, settlement{action: abandon}) })
	}
	m.lock, q.locks[l.token] = l, l
	return l
}

// held returns the lock with a token, unless it has lapsed or was settled.
func (q *queue) held(token [16]byte) (*lock, error) {
	if l := q.locks[token]; l != nil && l.lease.holds() {
		return l, nil
	}
	return nil, errLockLost
}

// settlement is what becomes of a locked message.
type settlement struct {
	action     action
	properties amqp10.Value // a map to add to the application's properties
}

type action int

const (
	complete action = iota + 1
	abandon
	release // like abandon, but the delivery does not count
	deferral
	deadLetter
)

// The application properties that say why a message was dead-lettered.
const (
	deadLetterReason      = "DeadLetterReason"
	deadLetterDescription = "DeadLetterErrorDescription"
)

// settleByState carries out a disposition from a receiver's link.
func (q *queue) settleByState(token [16]byte, state amqp10.Value) error {
	var s settlement
	switch state.Kind() {
	case amqp10.Accepted:
		s.action = complete
	case amqp10.Released:
		s.action = release
	case amqp10.Rejected:
		s = settlement{deadLetter, state.Field(amqp10.RejectedError).Field(amqp10.ErrorInfo)}
	case amqp10.Modified:
		s = settlement{abandon, state.Field(amqp10.ModifiedAnnotations)}
		if state.Field(amqp10.ModifiedUndeliverableHere).Bool() {
			s.action = deferral
		}
	default:
		return server.Errorf(server.NotImplemented, "skewproxy's local broker can't settle a message as %s", state.Kind())
	}
	return q.settleAll([][16]byte{token}, s)
}

// settleAll settles messages in turn, until it meets a lock that no longer holds.
func (q *queue) settleAll(tokens [][16]byte, s settlement) error {
	if s.action == deadLetter && q.deadLetters == nil {
		return server.Errorf(server.NotAllowed, "a message in a dead-letter queue can't be dead-lettered")
	}
	for _, token := range tokens {
		l, err := q.held(token)
		if err != nil {
			return err
		}
		q.settle(l, s)
	}
	return nil
}

func (q *queue) settle(l *lock, s settlement) {
	m := l.message
	m.lock = nil
	delete(q.locks, l.token)
	if l.client != nil {
		delete(l.client.locks, l)
	}
	if l.session == nil {
		l.lease.timer.stop()
	}
	m.setProperties(s.properties)
	switch s.action {
	case complete:
		q.remove(m)
	case abandon:
		q.fail(m)
	case release:
		q.giveBack(m)
	case deferral:
		m.state = deferred
	case deadLetter:
		q.deadLetter(m)
	}
}

// fail counts a delivery that came to nothing.
func (q *queue) fail(m *message) {
	if m.failures++; m.failures < q.ns.MaxDeliveries || q.deadLetters == nil {
		q.giveBack(m)
		return
	}
	m.setProperties(record(map[string]amqp10.Value{
		deadLetterReason:      amqp10.String("MaxDeliveryCountExceeded"),
		deadLetterDescription: amqp10.String(fmt.Sprintf("The message was delivered %d times and never completed.", m.failures)),
	}))
	q.deadLetter(m)
}

// giveBack leaves a deferred message deferred, and makes any other ready.
func (q *queue) giveBack(m *message) {
	if m.state != deferred {
		q.offer(m)
	}
}

func (q *queue) deadLetter(m *message) {
	q.remove(m)
	q.deadLetters.add(m)
	q.deadLetters.offer(m)
}

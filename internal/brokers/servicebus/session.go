package servicebus

import (
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

const (
	sessionFilter = "com.microsoft:session-filter"
	// sessionWait is how long a receiver waits for any session, unless it says otherwise.
	sessionWait = time.Minute
)

var errSessionLost = server.Errorf(sessionLockLost, "The session's lock has expired. Accept the session again.")

// session is a receiver's lock on the messages that have one group id.
type session struct {
	id    string
	lease *lease
}

// sessionWaiter is a link whose attach is answered once some session is free.
type sessionWaiter struct {
	link    *server.Link
	timeout *timer
}

// wantsSession reports whether l has a session filter. A null one asks for any session.
func wantsSession(l *server.Link) bool {
	for key := range l.Filter.Pairs() {
		if key.Is(sessionFilter) {
			return true
		}
	}
	return false
}

func (q *queue) attachSession(l *server.Link) error {
	switch id := l.Filter.Get(sessionFilter).Text(); {
	case id == "":
		q.awaitSession(l)
	case q.sessions[id] != nil:
		return server.Errorf(sessionTaken, "The session %q is locked by another receiver.", id)
	default:
		q.grantSession(l, id)
	}
	return nil
}

func (q *queue) awaitSession(l *server.Link) {
	wait := sessionWait
	if ms := l.Properties.Get("com.microsoft:timeout").Uint(); ms > 0 {
		wait = time.Duration(ms) * time.Millisecond
	}
	s := &sessionWaiter{l, q.ns.at(time.Now().Add(wait), func() {
		l.Detach(server.Errorf(timedOut, "No session became available within %s.", wait))
	})}
	l.Handler.Closed = func() { q.dropWaiter(s) }
	q.waiters = append(q.waiters, s)
	q.serveWaiters()
}

func (q *queue) dropWaiter(s *sessionWaiter) {
	s.timeout.stop()
	q.waiters = without(q.waiters, s)
}

func (q *queue) serveWaiters() {
	for len(q.waiters) > 0 {
		i := slices.IndexFunc(q.ready, func(m *message) bool { return m.session != "" && q.sessions[m.session] == nil })
		if i < 0 {
			return
		}
		s := q.waiters[0]
		q.dropWaiter(s)
		q.grantSession(s.link, q.ready[i].session)
	}
}

func (q *queue) grantSession(l *server.Link, id string) {
	s := &session{id, q.ns.lease(func() { l.Detach(errSessionLost) })}
	q.sessions[id] = s
	l.Filter = l.Filter.Put(amqp10.Symbol(sessionFilter), l.Filter.Get(sessionFilter).Replace(amqp10.String(id)))
	q.subscribe(&receiver{l, s}, amqp10.Map(amqp10.Symbol("com.microsoft:locked-until-utc"), amqp10.Long(amqp10.Ticks(s.lease.until))))
}

// releaseSession frees a session whose link has ended. Its unsettled messages go
// back first, so that the next receiver gets them in order. Their delivery
// counts only if the lock lapsed.
func (q *queue) releaseSession(s *session) {
	s.lease.timer.stop()
	back := settlement{action: abandon}
	if s.lease.holds() {
		back.action = release
	}
	for _, l := range q.locks {
		if l.session == s {
			q.settle(l, back)
		}
	}
	delete(q.sessions, s.id)
	q.dispatch()
}

// heldSession returns the session that a management request names.
func (q *queue) heldSession(request amqp10.Value) (*session, error) {
	if s := q.sessions[request.Get("session-id").Text()]; s != nil && s.lease.holds() {
		return s, nil
	}
	return nil, errSessionLost
}

func (q *queue) renewSession(request amqp10.Value) (reply, error) {
	s, err := q.heldSession(request)
	if err != nil {
		return nil, err
	}
	s.lease.renew()
	return reply{"expiration": amqp10.Timestamp(s.lease.until)}, nil
}

func (q *queue) getSessionState(request amqp10.Value) (reply, error) {
	s, err := q.heldSession(request)
	if err != nil {
		return nil, err
	}
	return reply{"session-state": q.states[s.id]}, nil
}

func (q *queue) setSessionState(request amqp10.Value) (reply, error) {
	s, err := q.heldSession(request)
	if err != nil {
		return nil, err
	}
	state := request.Get("session-state")
	growth := state.Size() - q.states[s.id].Size()
	if err := q.ns.admitBytes(growth); err != nil {
		return nil, err
	}
	q.ns.stored += growth
	q.states[s.id] = state.Clone()
	return reply{}, nil
}

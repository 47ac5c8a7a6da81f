package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// rememberedSettled is the minimum number of recently settled locks that are watched for renewals.
const rememberedSettled = 10_000

// settledLocks detects a client that keeps renewing a lock after settling its message. One renewal
// is allowed, because it may race the settlement, and so is a retry if it fails. A second renewal
// means that a timer was never stopped.
type settledLocks struct {
	newer, older map[lockName]*settledLock
}

type settledLock struct {
	label      string
	settlement uint64
	at         time.Duration // when the client could first know that it was settled
	renewal    uint64        // the last renewal since then, or 0 if the client may retry it
}

func (s *settledLocks) add(l *heldLock, settlement uint64, at time.Duration) {
	if s.newer == nil || len(s.newer) >= rememberedSettled {
		s.newer, s.older = map[lockName]*settledLock{}, s.newer
	}
	settled := &settledLock{label: l.label, settlement: settlement, at: at}
	for _, name := range l.names {
		s.newer[name] = settled
	}
}

func (s *settledLocks) find(name lockName) *settledLock {
	if l := s.newer[name]; l != nil {
		return l
	}
	return s.older[name]
}

func (s *settledLocks) forget(name lockName) {
	delete(s.newer, name)
	delete(s.older, name)
}

// checkRenewal records a renewal, and returns a finding if it is one too many.
func (s *settledLocks) checkRenewal(e *wire.Event, name lockName) (f Finding, found bool) {
	l := s.find(name)
	if l == nil {
		return f, false
	}
	earlier := l.renewal
	l.renewal = e.Seq
	if !e.Reaches() || e.Action.Kept() {
		l.renewal = 0
	}
	if earlier == 0 || e.At < l.at+minRenewalTime {
		return f, false
	}
	s.forget(name)
	return Finding{
		Summary: fmt.Sprintf("The client was still renewing the lock on %s %s after it had settled the message.", l.label, units.Seconds(e.At-l.at)),
		Cause:   "renewed-after-settling",
		Events:  evidence(l.settlement, earlier, e.Seq),
		Advice:  "Give each message its own renewal timer, and stop it when the message is settled.",
	}, true
}

// answered notes a reply to a renewal after which the client may try again.
func (s *settledLocks) answered(e *wire.Event) {
	for i := range e.Items {
		l := s.find(lockName{e.Client, e.Proxy, e.Items[i].Lock})
		if refusal, _ := e.RefusalOf(&e.Items[i]); l != nil && (refusal == wire.Busy || !e.Reaches() || e.Action.Kept()) {
			l.renewal = 0
		}
	}
}

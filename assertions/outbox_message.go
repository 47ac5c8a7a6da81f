package assertions

import (
	"slices"
	"time"
)

// destination is a queue, a topic or an exchange.
type destination struct{ proxy, entity string }

// messageKey is what tells one published message from another.
type messageKey struct {
	destination
	client      int
	digest, key string
}

// outMessage is one message that a client published, with every time that it sent it.
type outMessage struct {
	messageKey
	carries      string // the ids of the fed messages in its body
	attempts     []*attempt
	firstAttempt [1]*attempt // backs attempts, to save an allocation
	// equal is the message before it with the same body and key.
	equal *outMessage
	body  *sameBody
	// forgotten says that the outbox has dropped it to make room.
	forgotten bool
	// delivered says that a queue has given it to a consumer, so it was stored.
	delivered bool
	// rewritten says that its attempts differ in their bodies, and have only their ids in common.
	rewritten bool
}

// attempt is one sending of a message.
type attempt struct {
	message     *outMessage
	conn        *publishConn
	txn         *transaction // nil outside a transaction
	digest, key string
	seq, reply  uint64
	index       int // within its request
	restarts    int // of its client, before it was sent
	// arrival is the event at which it went on to the broker, and 0 while a fault keeps it.
	arrival   uint64
	arrivedAt time.Duration

	partition, producer string
	sequence, offset    int64
	log, oneWay, inTxn  bool
	doubled             bool // it reached the broker twice

	// written is whether the broker took it. In a transaction, that does not yet store it.
	written outcome
	// audited says that written comes from the audit, or agrees with it.
	audited bool
	placed  bool // its offset comes from the audit
	// acknowledged says that the client was sent a success, true or forged.
	acknowledged bool
	awaited      bool // the client is waiting for its answer
	// failed says that it was refused, or that it or its answer was lost. failedAt is when.
	failed   bool
	failedAt time.Duration
}

// outcome is what is known of an attempt at the broker.
type outcome uint8

const (
	outcomeUnknown outcome = iota
	outcomeLost
	outcomeStored
)

// outcome says whether a reader will find the attempt.
func (a *attempt) outcome() outcome {
	switch {
	case a.txn == nil || a.written == outcomeLost || a.audited:
		return a.written
	case a.txn.state == txnCommitted && a.oneWay:
		return outcomeStored // the commit's answer is the only one that it gets
	case a.txn.state == txnCommitted:
		return a.written
	case a.txn.state == txnUnknown:
		return outcomeUnknown
	default:
		return outcomeLost
	}
}

// hasFailed reports whether the attempt's answer was an error or may never come, and since when.
func (a *attempt) hasFailed() (bool, time.Duration) {
	switch {
	case a.failed:
		return true, a.failedAt
	case a.awaited && a.conn.broken >= a.seq:
		return true, a.conn.brokenAt
	default:
		return a.txn != nil && a.txn.troubled, a.arrivedAt
	}
}

// troubled reports whether the client has cause to send the message again.
func (a *attempt) troubled() bool {
	failed, _ := a.hasFailed()
	return failed || a.awaited && a.conn.delayed >= a.seq || a.txn != nil && a.txn.state == txnAborted
}

// onItsWay reports whether nothing has gone wrong with the attempt, and the broker may yet store it.
func (a *attempt) onItsWay() bool {
	if failed, _ := a.hasFailed(); failed || a.written == outcomeLost {
		return false
	}
	return a.awaited || a.txn != nil && (a.txn.state == txnOpen || a.txn.state == txnUnknown)
}

// sameTo reports whether the broker would take two attempts for one.
func (a *attempt) sameTo(b *attempt) bool {
	return a.producer != "" && a.producer == b.producer && a.sequence == b.sequence && a.partition == b.partition
}

// sameCopy reports whether two stored attempts are one copy at the broker.
func (a *attempt) sameCopy(b *attempt) bool { return a.sameTo(b) && a.offset == b.offset }

// mayReturnAs reports whether next, which looks like a, may be a sent again.
func (a *attempt) mayReturnAs(next *attempt) bool {
	return a.seq != next.seq && (a.troubled() || a.sameTo(next))
}

func (m *outMessage) last() *attempt { return m.attempts[len(m.attempts)-1] }

// first returns the earliest attempt with the given outcome, or nil.
func (m *outMessage) first(o outcome) *attempt {
	if i := slices.IndexFunc(m.attempts, func(a *attempt) bool { return a.outcome() == o }); i >= 0 {
		return m.attempts[i]
	}
	return nil
}

func (m *outMessage) stored() bool { return m.delivered || m.first(outcomeStored) != nil }

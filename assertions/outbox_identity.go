package assertions

import (
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// file adds an attempt to the message that it sends again, or to a new one.
func (o *outbox) file(a *attempt, key messageKey, carries string) {
	m := o.resent(a, key, carries)
	if m == nil {
		o.forgetOldest()
		m = &outMessage{messageKey: key, carries: carries, equal: o.byKey[key]}
		m.attempts = m.firstAttempt[:0]
		o.remember(m)
	}
	a.message = m
	if o.room(len(m.attempts), "sendings of one message") || len(m.attempts) == 0 {
		m.attempts = append(m.attempts, a)
	}
	if o.onAttempt != nil {
		o.onAttempt(a)
	}
}

// resent returns the message that a is another attempt at, or nil.
func (o *outbox) resent(a *attempt, key messageKey, carries string) *outMessage {
	m := o.byKey[key]
	if o.calls[callKey{key.client, key.digest}] != nil {
		// A driver's body is its message's id, whatever key its SDK gives each attempt.
		if body := o.byDigest[key.digest]; m == nil && body != nil && body.latest.destination == key.destination && body.latest.client == key.client {
			m = body.latest
		}
		return m
	}
	if again := o.resentAmong(m, a); again != nil {
		return again
	}
	if lost := o.lostUnderAnotherID(a, key); lost != nil {
		return lost
	}
	earlier := o.byCarries[carriesKey{key.destination, carries}]
	if earlier != nil && earlier.last().mayReturnAs(a) {
		earlier.rewritten = true
		return earlier
	}
	if earlier != nil && o.received[carries] > earlier.last().seq {
		return nil // its input was delivered again, so the work is done again
	}
	o.equalBodies = o.equalBodies || m != nil
	o.fansOut = o.fansOut || m == nil && earlier != nil
	return nil
}

// lostUnderAnotherID returns the only message with a's body, if the broker never got it. Some
// SDKs give each sending a new message id. A record's key, which picks its partition, is no such id.
func (o *outbox) lostUnderAnotherID(a *attempt, key messageKey) *outMessage {
	body := o.byDigest[key.digest]
	if body == nil || body.count != 1 || a.partition != "" {
		return nil
	}
	m := body.latest
	if m.destination != key.destination || m.client != key.client || m.last().outcome() != outcomeLost || !m.last().mayReturnAs(a) {
		return nil
	}
	return m
}

// maxEqual is how many of the latest equal messages a retry is looked for among.
const maxEqual = 64

// resentAmong returns the one that a repeats, of latest and the equal messages before it.
// That is the one with its sequence number, or else the one that has waited longest.
func (o *outbox) resentAmong(latest *outMessage, a *attempt) (oldest *outMessage) {
	for m, n := latest, 0; m != nil && n < maxEqual && (n == 0 || o.disturbed || a.inTxn); m, n = m.equal, n+1 {
		switch last := m.last(); {
		case !last.mayReturnAs(a):
		case last.sameTo(a):
			return m
		case oldest == nil || last.seq <= oldest.last().seq && !m.stored():
			oldest = m
		}
	}
	return oldest
}

func (o *outbox) remember(m *outMessage) {
	o.messages, o.byKey[m.messageKey] = append(o.messages, m), m
	o.sent++
	o.name(m.destination)
	if m.carries != "" {
		o.byCarries[carriesKey{m.destination, m.carries}] = m
	}
	body := o.byDigest[m.digest]
	if body == nil {
		body = &sameBody{}
		body.undelivered = body.firstMessage[:0]
		o.byDigest[m.digest] = body
	}
	body.count, body.latest, body.undelivered = body.count+1, m, append(body.undelivered, m)
}

// forgetOldest drops the oldest messages that have gone through, and sends the others to the back.
func (o *outbox) forgetOldest() {
	for i := 0; i < 2 && len(o.messages) >= remembered; i++ {
		m := o.messages[0]
		o.messages[0], o.messages = nil, o.messages[1:]
		last, c := m.last(), o.callFor(m)
		if sentBlindly := last.oneWay && last.txn == nil && !last.troubled(); !m.stored() && !sentBlindly || c != nil && c.open > 0 {
			o.messages = append(o.messages, m)
		} else {
			o.forget(m)
		}
	}
}

func (o *outbox) forget(m *outMessage) {
	o.unchecked, m.equal = o.unchecked || !m.stored(), nil
	if o.byKey[m.messageKey] == m {
		delete(o.byKey, m.messageKey)
		delete(o.calls, callKey{m.client, m.digest})
	}
	if key := (carriesKey{m.destination, m.carries}); o.byCarries[key] == m {
		delete(o.byCarries, key)
	}
	body := o.byDigest[m.digest]
	if len(body.undelivered) > 0 && body.undelivered[0] == m {
		body.undelivered = body.undelivered[1:]
	}
	if body.count--; body.count == 0 {
		delete(o.byDigest, m.digest)
	}
}

// deliver notes which messages a queue has given out. The audit will not find those any more.
func (o *outbox) deliver(e *wire.Event) {
	for i := range e.Items {
		item := &e.Items[i]
		if item.Carries != "" && o.room(len(o.received), "messages") {
			o.received[item.Carries] = e.Seq
		}
		body, from := o.byDigest[item.Digest], destination{e.Proxy, e.EntityOf(item)}
		if m := o.byCarries[carriesKey{from, item.Carries}]; m != nil && m.rewritten && !e.Log && m.last().digest == item.Digest {
			m.delivered = true
		}
		if body == nil || e.Log || item.Attempt > 1 {
			continue
		}
		// What goes to an exchange or a topic comes from a queue with another name.
		n := slices.IndexFunc(body.undelivered, func(m *outMessage) bool {
			return m.proxy == from.proxy && (m.entity == from.entity || !o.named[from]) && m.mayBeStored()
		})
		if n >= 0 {
			body.undelivered[n].delivered = true
			body.undelivered[n] = body.undelivered[0]
			body.undelivered = body.undelivered[1:]
		}
	}
}

func (m *outMessage) mayBeStored() bool {
	return slices.ContainsFunc(m.attempts, func(a *attempt) bool { return a.arrival != 0 && a.outcome() != outcomeLost })
}

// describe says which message m is, for a finding.
func (o *outbox) describe(m *outMessage) string {
	switch c := o.callFor(m); {
	case c != nil && c.id != "":
		return fmt.Sprintf("%s to %s", c.id, m.entity)
	case m.carries != "":
		return fmt.Sprintf("the message to %s that carries %s", m.entity, m.carries)
	default:
		return fmt.Sprintf("the message to %s first sent in event %d", m.entity, m.attempts[0].seq)
	}
}

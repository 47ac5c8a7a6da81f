package assertions

import (
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// sameBody is the remembered messages with one digest. An outbox finds every message
// through it, because a second large map would double the cost of a publish.
type sameBody struct {
	count  int
	latest *outMessage
	// earlier holds the latest message for each key other than that of latest.
	earlier      map[messageKey]*outMessage
	undelivered  []*outMessage
	firstMessage [1]*outMessage // backs undelivered, to save an allocation
}

// latestWith returns the latest remembered message with this key, or nil. b may be nil.
func (b *sameBody) latestWith(key messageKey) *outMessage {
	switch {
	case b == nil:
		return nil
	case b.latest.messageKey != key:
		return b.earlier[key]
	case b.latest.forgotten:
		return nil
	default:
		return b.latest
	}
}

func (b *sameBody) add(m *outMessage) {
	if previous := b.latest; previous != nil && !previous.forgotten && previous.messageKey != m.messageKey {
		if b.earlier == nil {
			b.earlier = map[messageKey]*outMessage{}
		}
		b.earlier[previous.messageKey] = previous
	}
	delete(b.earlier, m.messageKey)
	b.count, b.latest, b.undelivered = b.count+1, m, append(b.undelivered, m)
}

// isLatest reports whether no later message has the same body and key as m.
func (m *outMessage) isLatest() bool { return m.body.latestWith(m.messageKey) == m }

// file adds an attempt to the message that it sends again, or to a new one.
func (o *outbox) file(a *attempt, key messageKey, carries string) {
	body := o.byDigest[key.digest]
	m := o.resent(a, key, carries, body)
	if m == nil {
		o.forgetOldest()
		m = &outMessage{messageKey: key, carries: carries, equal: body.latestWith(key), body: body}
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

// resent returns the message that a is another attempt at, or nil. body holds the
// messages with a's digest, and is nil if there are none.
func (o *outbox) resent(a *attempt, key messageKey, carries string, body *sameBody) *outMessage {
	m := body.latestWith(key)
	if o.calls[callKey{key.client, key.digest}] != nil {
		// A driver's body is its message's id, whatever key its SDK gives each attempt.
		if m == nil && body != nil && body.latest.destination == key.destination && body.latest.client == key.client {
			m = body.latest
		}
		return m
	}
	if again := o.resentAmong(m, a); again != nil {
		return again
	}
	if lost := lostUnderAnotherID(a, key, body); lost != nil {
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
func lostUnderAnotherID(a *attempt, key messageKey, body *sameBody) *outMessage {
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
	o.messages = append(o.messages, m)
	o.sent++
	o.name(m.destination)
	if m.carries != "" {
		o.byCarries[carriesKey{m.destination, m.carries}] = m
	}
	if m.body == nil || m.body.count == 0 { // its last message may have just been forgotten
		m.body = &sameBody{}
		m.body.undelivered = m.body.firstMessage[:0]
		o.byDigest[m.digest] = m.body
	}
	m.body.add(m)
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
	body := m.body
	if m.isLatest() {
		delete(body.earlier, m.messageKey)
		delete(o.calls, callKey{m.client, m.digest})
	}
	m.forgotten = true
	if key := (carriesKey{m.destination, m.carries}); o.byCarries[key] == m {
		delete(o.byCarries, key)
	}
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

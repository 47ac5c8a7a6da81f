package amqprelay

import (
	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// settlement is the part of a disposition that concerns one delivery.
type settlement struct {
	*delivery
	id     uint32 // as the disposition gives it
	action wire.Action
}

// disposition observes each delivery in a disposition's range. The frame is forwarded
// unchanged if it means the same to both peers. Otherwise it is split into one frame for each
// delivery.
func (c *conn) disposition(s *session, f *frame) {
	x := &c.fields
	byReceiver, first := x[amqp.DispositionRole].Bool(), x[amqp.DispositionFirst].Uint()
	last := uintOr(x[amqp.DispositionLast], first)
	n := &s.directions[f.from]
	if byReceiver {
		n = &s.directions[f.from.other()]
	}
	found := n.find(c.found[:0], first, last, byReceiver)
	intact := !s.translated || uint64(len(found)) == uint64(last-first)+1
	for i := range found {
		m := &found[i]
		m.action = c.observeSettlement(m.delivery, f.from)
		intact = intact && m.action.Gate == nil && m.action.Verb == wire.Pass && m.sent && m.senderID == m.receiverID && !m.synthetic &&
			c.peers[f.from].order.mayPass(m.link.place(f.from), unordered)
		switch {
		case m.action.Verb == wire.Drop && f.from == broker && !byReceiver:
			m.unobserved = false // the client never learns that it is settled, and may ask again
		case x[amqp.DispositionSettled].Bool():
			n.forget(m.delivery)
		}
	}
	switch {
	case intact && c.peers[f.from].order.mayPass(f.session(), unordered):
		c.pass(f)
		for i := range found {
			if found[i].settled {
				found[i].recycle()
			}
		}
	case len(found) == 0 && intact:
		c.passLater(f, f.session(), unordered)
	case len(found) > 0:
		s.translated = true
		c.splitDisposition(f.clone(), found)
	}
	clear(found)
	c.found = found
	if cap(found) > 1024 {
		c.found = nil
	}
}

func (c *conn) splitDisposition(f *frame, found []settlement) {
	x := f.fields()
	for _, m := range found {
		m.shared = true
		r, request := unordered, m.request // a retry replaces m.request
		if !m.sent {
			r = ordered // behind the delivery itself
		}
		c.scheduleOnLink(m.link, f.from, m.action, r, 0, func() bool {
			c.sendSettlement(f.from, m, &request, *x)
			return true
		})
	}
}

// sendSettlement carries out the action for one delivery of the disposition x.
func (c *conn) sendSettlement(from peerID, m settlement, request *operation, x amqp.Fields) {
	l, s, verb := m.link, m.link.session, m.action.Verb
	switch {
	case verb == wire.Drop || !m.sent:
		return
	case m.synthetic || forgesAnswer(verb) && from == client:
		if !x[amqp.DispositionSettled].Bool() && !outcome(x[amqp.DispositionState]).IsNull() {
			c.answerSettlement(m, request, x[amqp.DispositionState])
		}
		return
	case forgesAnswer(verb):
		failure := c.errorFor(m.action)
		c.observeForged(c.newReply(request, l, 0), failure)
		x[amqp.DispositionState] = rejected(failure)
	}
	id := m.receiverID
	if from == l.receiver() {
		id = m.senderID
	}
	x[amqp.DispositionFirst], x[amqp.DispositionLast] = amqp.Uint(id), amqp.Uint(id)
	c.forge(s, from, amqp.Disposition, x)
	if verb == wire.Duplicate {
		c.forge(s, from, amqp.Disposition, x)
	}
}

// answerSettlement settles a delivery in its sender's place, with the outcome
// that its receiver asked for or with the action's error.
func (c *conn) answerSettlement(m settlement, request *operation, state amqp.Value) {
	l := m.link
	var failure *Code
	if !m.synthetic {
		failure = c.errorFor(m.action)
		c.observeForged(c.newReply(request, l, 0), failure)
	}
	if failure != nil && failure.Refusal == wire.LockLost {
		// Make it true, or the client could go on renewing a lock that it was told it had lost.
		abandoned := amqp.Compose(amqp.Modified, amqp.Fields{amqp.ModifiedDeliveryFailed: amqp.Bool(true)})
		c.forgeSettlement(l.session, l.receiver(), amqp.RoleReceiver, m.senderID, abandoned)
	}
	if failure != nil {
		state = rejected(failure) // it stays known, as the client may try again
	} else {
		state = amqp.Confirmation(state)
		l.session.directions[l.sender].forget(m.delivery)
	}
	c.forgeSettlement(l.session, l.sender, amqp.RoleSender, m.receiverID, state)
}

func (c *conn) forgeSettlement(s *session, as peerID, role bool, id uint32, state amqp.Value) {
	c.forge(s, as, amqp.Disposition, amqp.Fields{
		amqp.DispositionRole: amqp.Bool(role), amqp.DispositionFirst: amqp.Uint(id), amqp.DispositionLast: amqp.Uint(id),
		amqp.DispositionSettled: amqp.Bool(true), amqp.DispositionState: state,
	})
}

func rejected(failure *Code) amqp.Value {
	return amqp.Compose(amqp.Rejected, amqp.Fields{amqp.RejectedError: failure.value()})
}

// outcome returns the outcome in a delivery state, or the absent value if it has none yet.
func outcome(state amqp.Value) amqp.Value {
	switch state.Kind() {
	case amqp.TransactionalState:
		return state.Field(amqp.TransactionalStateOutcome)
	case amqp.Received:
		return amqp.Value{}
	}
	return state
}

// observeSettlement observes what the current disposition says of d: a Settle, its
// reply, or the reply to a Publish.
func (c *conn) observeSettlement(d *delivery, from peerID) wire.Action {
	l, settled, state := d.link, c.fields[amqp.DispositionSettled].Bool(), outcome(c.fields[amqp.DispositionState])
	switch {
	case d.unobserved || !settled && state.IsNull():
	case from == client && l.sender == broker:
		return c.observeSettle(d, state, settled)
	case from == broker && d.request.op != wire.Deliver:
		e := c.newReply(&d.request, l, canReply)
		if l.coordinator {
			e.Can = canAlways
		}
		noteOutcome(e, d, state)
		d.unobserved = true
		return c.observe(e)
	}
	return wire.Action{}
}

func (c *conn) observeSettle(d *delivery, state amqp.Value, settled bool) wire.Action {
	l := d.link
	e := c.newEvent(wire.Settle, client, "disposition", l, canRequest)
	e.OneWay = settled
	if settled {
		e.Can = canOneWay | wire.CanFake
	}
	switch state.Kind() {
	case amqp.Accepted:
		e.Outcome = wire.Complete
	case amqp.Rejected:
		e.Outcome, d.rejection = wire.DeadLetter, state.Field(amqp.RejectedError).Field(amqp.ErrorCondition).Text()
	case amqp.Modified:
		e.Outcome = wire.Abandon
		if l.Defers && state.Field(amqp.ModifiedUndeliverableHere).Bool() {
			e.Outcome = wire.Defer
		}
	default:
		e.Outcome = wire.Release
	}
	for i := range d.request.items {
		d.request.items[i].Until, d.request.items[i].Slack = 0, 0
	}
	e.Items = append(e.Items, d.request.items...)
	a := c.observe(e)
	d.request.seq, d.request.op, d.request.native, d.request.outcome = e.Seq, e.Op, e.Native, e.Outcome
	return a
}

// noteOutcome marks the reply e as refused if the broker's outcome for d says so.
func noteOutcome(e *wire.Event, d *delivery, state amqp.Value) {
	switch kind := state.Kind(); {
	case kind == amqp.Rejected:
		condition := state.Field(amqp.RejectedError).Field(amqp.ErrorCondition)
		if echo := e.Outcome == wire.DeadLetter && (condition.IsNull() || condition.Is(d.rejection)); !echo {
			e.Refusal, e.Code = Classify(condition, 0)
		}
	case e.Op == wire.Publish && (kind == amqp.Released || kind == amqp.Modified):
		e.Refusal, e.Code = wire.Failed, kind.String()
	}
}

package amqprelay

import (
	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// flow handles a flow frame. It applies the session's fields at once, so that a fault on the
// link's fields can't close the session's window.
func (c *conn) flow(s *session, f *frame) {
	x := &c.fields
	in, out := &s.directions[f.from.other()], &s.directions[f.from]
	in.granted = grant{uintOr(x[amqp.FlowNextIncomingID], in.first), x[amqp.FlowIncomingWindow].Uint()}
	ahead := x[amqp.FlowNextOutgoingID].Uint() - out.received // nonzero for a peer that counts in its own way
	out.received += ahead
	out.sent += ahead
	out.outgoingWindow = x[amqp.FlowOutgoingWindow].Uint()

	switch l := s.links[f.from][x[amqp.FlowHandle].Uint()]; {
	case l == nil || x[amqp.FlowHandle].IsNull():
		if c.peers[f.from].order.mayPass(f.session(), unordered) {
			c.sendFlow(s, f, x)
		} else {
			c.schedule(f, wire.Action{}, f.session(), unordered, func(f *frame) { c.sendFlow(s, f, f.fields()) })
		}
	case !l.forceClosed:
		c.linkFlow(l, f)
	}
	c.advance()
	c.reopenWindow(s, f.from.other())
}

func (c *conn) linkFlow(l *link, f *frame) {
	var skipped uint32 // the credit that a sender gives up
	if f.from == l.sender {
		skipped = uintOr(c.fields[amqp.FlowDeliveryCount], l.credit.received) - l.credit.received
		l.credit.received += skipped
	}
	a := c.observeFlow(l, f.from)
	if a.Gate == nil && a.Verb == wire.Pass && c.peers[f.from].order.mayPass(l.place(f.from), ordered) {
		c.sendLinkFlow(l, f, &c.fields, skipped)
		return
	}
	queued, dropped, queuedSkipped := f.clone(), a.Verb == wire.Drop, skipped
	l.session.translated = true
	c.scheduleOnLink(l, f.from, a, ordered, len(f.raw), func() bool {
		if !dropped {
			c.sendLinkFlow(l, queued, queued.fields(), queuedSkipped)
		}
		return true
	})
}

// observeFlow observes a consumer's credit, its drain, or the answer to that.
func (c *conn) observeFlow(l *link, from peerID) wire.Action {
	x := &c.fields
	switch {
	case !l.consumer():
	case from == client:
		credit := l.credit
		credit.granted, credit.waiting = l.grantIn(x), credit.waiting-l.syntheticWaiting
		e := c.newEvent(wire.Drain, client, "flow", l, canDrain)
		e.Count = int(credit.freeRoom())
		e.OneWay = e.Count == 0 || l.drainRequest != nil // a broker need not answer these
		if !x[amqp.FlowDrain].Bool() {
			e.Op, e.Can, e.Wait, e.OneWay = wire.Poll, canOnLink, wire.Forever, true
		}
		if l.Partition != "" {
			e.Items = append(e.Items, wire.Item{Partition: l.Partition})
		}
		a := c.observeInOrder(e, l, client)
		if e.Op == wire.Drain && e.Reaches() && l.drainRequest == nil {
			l.drainRequest = newOperation(e)
		}
		return a
	case l.drainRequest != nil && x[amqp.FlowLinkCredit].Uint() == 0:
		return c.observeDrained(l, canDrain)
	}
	return wire.Action{}
}

func (c *conn) observeDrained(l *link, can wire.Ability) wire.Action {
	e := c.newReply(l.drainRequest, l, can)
	e.Count, l.drainRequest = 0, nil
	return c.observeInOrder(e, l, broker)
}

func (l *link) grantIn(flow *amqp.Fields) grant {
	if flow[amqp.FlowLinkCredit].IsNull() {
		return l.credit.granted
	}
	return grant{uintOr(flow[amqp.FlowDeliveryCount], l.firstCount), flow[amqp.FlowLinkCredit].Uint()}
}

func (c *conn) sendLinkFlow(l *link, f *frame, x *amqp.Fields, skipped uint32) {
	m, translated := &l.credit, l.session.translated
	switch {
	case f.from == l.receiver():
		m.granted, l.draining = l.grantIn(x), x[amqp.FlowDrain].Bool()
		m.shown = m.granted
		if translated && l.forwarded[l.sender] != unopened {
			setCredit(x, m.offer())
		}
	case !translated:
		m.sent += skipped
	default:
		drained := l.draining && x[amqp.FlowLinkCredit].Uint() == 0
		if drained {
			m.sent += uint32(max(m.room(), 0))
		}
		setCredit(x, grant{m.sent, uint32(max(m.room(), 0))})
		x[amqp.FlowDrain] = amqp.Bool(drained)
	}
	c.sendFlow(l.session, f, x)
	if f.from == l.sender && translated {
		c.renewCredit(l)
	}
}

func setCredit(x *amqp.Fields, g grant) {
	x[amqp.FlowDeliveryCount], x[amqp.FlowLinkCredit] = amqp.Uint(g.from), amqp.Uint(g.size)
}

// sendFlow forwards a flow whose fields are x.
func (c *conn) sendFlow(s *session, f *frame, x *amqp.Fields) {
	in, out := &s.directions[f.from.other()], &s.directions[f.from]
	if !s.translated && out.received == out.sent {
		in.shown = in.granted
		c.pass(f)
		return
	}
	c.forgeFlow(s, f.from, x)
}

// forgeFlow sends a flow in one peer's name, with the session's state as it is now.
func (c *conn) forgeFlow(s *session, as peerID, x *amqp.Fields) {
	s.translated = true
	in, out := &s.directions[as.other()], &s.directions[as]
	if s.forwarded[as.other()] != unopened {
		window := in.offer()
		x[amqp.FlowNextIncomingID], x[amqp.FlowIncomingWindow] = amqp.Uint(window.from), amqp.Uint(window.size)
	}
	x[amqp.FlowNextOutgoingID], x[amqp.FlowOutgoingWindow] = amqp.Uint(out.sent), amqp.Uint(out.outgoingWindow)
	c.forge(s, as, amqp.Flow, *x)
}

// reopenWindow gives a sender back the part of its window that it spent on frames which the
// receiver has not seen.
func (c *conn) reopenWindow(s *session, sender peerID) {
	if s.directions[sender].starved() && s.forwarded == [2]lifecycle{opened, opened} {
		c.forgeFlow(s, sender.other(), &amqp.Fields{})
	}
}

// renewCredit gives a sender back the credit that it spent on deliveries which the receiver
// will never see.
func (c *conn) renewCredit(l *link) {
	if l.session.translated && l.credit.starved() && l.forwarded == [2]lifecycle{opened, opened} && !c.gone(l, l.sender) {
		x := amqp.Fields{amqp.FlowHandle: amqp.Uint(l.handle[l.receiver()]), amqp.FlowDrain: amqp.Bool(l.draining)}
		setCredit(&x, l.credit.offer())
		c.forgeFlow(l.session, l.receiver(), &x)
	}
}

func uintOr(v amqp.Value, fallback uint32) uint32 {
	if v.IsNull() {
		return fallback
	}
	return v.Uint()
}

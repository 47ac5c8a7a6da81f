package amqprelay

import amqp "github.com/skewproxy/skewproxy/internal/amqp10"

// highestForgedHandle is far above the handles that brokers pick, and low enough
// for clients that keep handles in an array.
const highestForgedHandle = 4095

// forceDetach ends a link toward both peers, as a broker that detached it would.
func (c *conn) forceDetach(l *link, failure *Code) {
	c.observeLinkClosed(l, broker, "detach", failure.value(), true)
	c.detachAtBroker(l)
	c.detachAtClient(l, failure)
}

// detachAtBroker detaches l at the broker, if the broker knows of it. Whatever either peer
// still sends on l is discarded.
func (c *conn) detachAtBroker(l *link) {
	s := l.session
	switch l.forwarded[client] {
	case unopened:
		s.forgetHalf(halfLink{l.linkName, client}, l)
		l.left[broker] = true
		if l.left[client] {
			s.openLinks--
		}
	case opened:
		c.forge(s, client, amqp.Detach, detachFields(l.handle[client], nil))
	}
	l.forwarded[client], l.forceClosed, s.translated = ended, true, true
	c.abandonArriving(l)
	s.directions[l.sender].forgetLink(l)
	for from := range c.peers {
		if s.links[from][l.handle[from]] == l {
			c.peers[from].order.openGates(l.place(peerID(from)))
		}
	}
}

// detachAtClient detaches l at the client. An attach that has had no answer
// first gets one with no terminus, which is how a broker refuses it.
func (c *conn) detachAtClient(l *link, failure *Code) {
	s, handle := l.session, l.handle[broker]
	if l.forwarded[broker] == unopened {
		handle = s.unusedHandle()
		attach := amqp.Fields{
			amqp.AttachName: amqp.String(l.name), amqp.AttachHandle: amqp.Uint(handle),
			amqp.AttachRole: amqp.Bool(l.sender == client), amqp.AttachProperties: amqp.Map(),
		}
		if l.sender == broker {
			attach[amqp.AttachInitialDeliveryCount] = amqp.Uint(0)
		}
		c.forge(s, broker, amqp.Attach, attach)
	}
	if l.forwarded[broker] != ended {
		c.forge(s, broker, amqp.Detach, detachFields(handle, failure))
	}
	l.forwarded[broker] = ended
}

// unusedHandle returns a handle that the broker doesn't use, and not the one it
// returned last, which the client may not have let go of yet.
func (s *session) unusedHandle() uint32 {
	highest := min(s.handleMax, highestForgedHandle)
	handle := highest - s.forgedHandles%(highest/2+1)
	s.forgedHandles++
	for s.links[broker][handle] != nil && handle > 0 {
		handle--
	}
	return handle
}

func detachFields(handle uint32, failure *Code) amqp.Fields {
	return amqp.Fields{amqp.DetachHandle: amqp.Uint(handle), amqp.DetachClosed: amqp.Bool(true), amqp.DetachError: failure.value()}
}

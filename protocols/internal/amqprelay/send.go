package amqprelay

import (
	"crypto/rand"
	"slices"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// applyAction carries out the action for a complete delivery. It returns a function that sends the
// resulting frames. That function returns false while some must wait for credit or for the
// window.
func (c *conn) applyAction(p *incoming) func() bool {
	l, verb := p.link, p.action.Verb
	if verb == wire.Drop || forgesAnswer(verb) && l.sender == client {
		if verb != wire.Drop {
			c.answerTransfer(p)
		}
		c.discard(p.delivery)
		c.renewCredit(l)
		return func() bool { return true }
	}
	if forgesAnswer(verb) { // the reply to a call
		first := p.frames[0]
		first.Body, first.Payload = first.Body.With(amqp.TransferMore, amqp.Bool(false)), c.forgeReply(p.call, c.errorFor(p.action))
		return c.sendFunc(p.delivery, []amqp.Frame{first}, true)
	}
	c.shift(p, p.message)
	if verb == wire.Change {
		return c.sendFunc(p.delivery, c.edited(p), true)
	}
	if verb != wire.Duplicate {
		return c.sendFunc(p.delivery, p.frames, true)
	}
	sendCopy, send := c.duplicate(p), c.sendFunc(p.delivery, p.frames, true)
	return func() bool { return send() && sendCopy() }
}

// duplicate makes a copy of p that the relay settles itself.
func (c *conn) duplicate(p *incoming) func() bool {
	l, frames := p.link, slices.Clone(p.frames)
	d := l.newSyntheticDelivery(p.settled)
	if !p.locked { // a tag that is a lock token must stay, for the lock to be renewed by it
		tag := newTag()
		for i, f := range frames {
			if !f.Body.Field(amqp.TransferDeliveryTag).IsNull() {
				frames[i].Body = f.Body.With(amqp.TransferDeliveryTag, tag)
			}
		}
	}
	return c.sendFunc(d, frames, true)
}

// newSyntheticDelivery begins a delivery that the relay makes, and that l's sender knows nothing of.
func (l *link) newSyntheticDelivery(settled bool) *delivery {
	l.session.translated = true
	l.credit.waiting++
	l.syntheticWaiting++
	return &delivery{link: l, settled: settled, synthetic: true, unobserved: true, shared: true}
}

func newTag() amqp.Value { return amqp.Binary([]byte(rand.Text()[:16])) }

// answerTransfer answers the client's message in the broker's place.
func (c *conn) answerTransfer(p *incoming) {
	l, failure := p.link, c.errorFor(p.action)
	state := rejected(failure)
	if failure == nil || p.call != nil { // a call's failure is in its reply
		state = amqp.Compose(amqp.Accepted, amqp.Fields{})
	}
	if !p.settled {
		if p.call == nil {
			c.observeForged(c.newReply(&p.request, l, 0), failure)
		}
		c.forgeSettlement(l.session, broker, amqp.RoleReceiver, p.senderID, state)
	}
	if p.call != nil {
		c.answerCall(p.call, failure)
	}
}

// discard gives up a delivery that has not been sent.
func (c *conn) discard(d *delivery) {
	s := d.link.session
	s.translated = true
	s.directions[d.link.sender].forget(d)
	d.link.credit.waiting--
}

// mayStart reports whether a new delivery can be forwarded on l. Credit is checked only in a
// translated session; in any other, the peers' own flow control is enough.
func (c *conn) mayStart(l *link) bool {
	return l.sending == nil && (!l.session.translated || l.credit.room() > 0)
}

func (c *conn) start(d *delivery) {
	l := d.link
	l.session.directions[l.sender].assignReceiverID(d)
	l.session.translated = l.session.translated || d.senderID != d.receiverID
	l.credit.sent++
	l.credit.waiting--
	l.sending = d
	if d.synthetic {
		l.syntheticWaiting--
	}
}

// sendFunc returns a function that sends frames of d as far as credit and the window
// allow, and reports whether it is done. last says that they end the delivery.
func (c *conn) sendFunc(d *delivery, frames []amqp.Frame, last bool) func() bool {
	l, s := d.link, d.link.session
	return func() bool {
		for len(frames) > 0 {
			if stuck := s.translated && s.directions[l.sender].room() <= 0 || !d.sent && !c.mayStart(l); stuck && !c.flushing {
				return c.gone(l, broker) || l.sender == broker && c.gone(l, client) // then no more is granted
			}
			if !d.sent {
				c.start(d)
			}
			if !c.sendFrame(d, &frames[0], nil) {
				continue
			}
			frames = frames[1:]
			if len(frames) == 0 && last {
				l.sending = nil
			}
		}
		return true
	}
}

// sendArrived forwards the frame that has just been read. mayStream must be true for its link.
func (c *conn) sendArrived(d *delivery, f *frame) {
	if c.lastTransfer() {
		d.link.sending = nil
	}
	if !d.link.session.translated {
		d.link.session.directions[f.from].sent++
		c.pass(f)
		return
	}
	for raw := f.raw; !c.sendFrame(d, &f.Frame, raw); {
		raw = nil
	}
}

// sendFrame sends one frame of d, and reports whether that was all of f. If not, f is left
// with the rest. raw is f's original bytes, or nil.
func (c *conn) sendFrame(d *delivery, f *amqp.Frame, raw []byte) bool {
	l, s := d.link, d.link.session
	s.directions[l.sender].sent++
	if id := f.Body.Field(amqp.TransferDeliveryID); !id.IsNull() && !id.Patch(int64(d.receiverID)) {
		f.Body, raw = f.Body.With(amqp.TransferDeliveryID, amqp.Uint(d.receiverID)), nil
	}
	if raw != nil {
		c.write(l.receiver(), raw)
		return true
	}
	room := func(body amqp.Value) int {
		return c.peers[l.receiver()].maxFrame - amqp.HeaderSize - len(f.Extended) - body.Size()
	}
	part, all := *f, true
	if s.translated && len(f.Payload) > max(room(f.Body), 1) {
		part.Body = f.Body.With(amqp.TransferMore, amqp.Bool(true))
		n := min(max(room(part.Body), 1), len(f.Payload)-1)
		part.Payload, f.Payload, all = f.Payload[:n], f.Payload[n:], false
	}
	c.writeTransfer(l.receiver(), part)
	return all
}

// writeTransfer queues a copy of f, in a pooled buffer if it is large.
func (c *conn) writeTransfer(to peerID, f amqp.Frame) {
	if len(f.Payload) < joinBelow || c.cut != 0 {
		c.write(to, f.Append(nil))
		return
	}
	b, out := frameBuffers.get(), &c.peers[to].out
	*b = f.Append(*b)
	c.write(to, *b)
	out.pooled = append(out.pooled, b)
}

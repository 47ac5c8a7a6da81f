package amqprelay

import (
	"strconv"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// call is a request that the broker answers with a message on another link.
type call struct {
	Call
	operation
	id      amqp.Value // the request's message id
	link    *link
	replies *link // nil if the client has attached none
	// heldSince is when a fault began to hold its reply back, or 0.
	heldSince time.Duration
}

// callKey makes ids equal that differ only in their encoding.
func callKey(id amqp.Value) string { return id.Text() + strconv.FormatInt(id.Int(), 10) }

func (c *conn) observeCall(p *incoming, m *amqp.Message) {
	l := p.link
	e := c.newEvent(wire.Other, client, "", l, canRequest&^wire.CanFake)
	p.call = &call{
		Call: c.Dialect.Call(&l.Node, e, m), id: m.Properties.Field(amqp.PropertiesMessageID).Clone(),
		link: l, replies: c.replyLink(l, m.Properties.Field(amqp.PropertiesReplyTo)),
	}
	if p.call.replies == nil {
		e.Can &= canOneWay | wire.CanShift
		e.OneWay = true
	}
	p.action = c.observe(e)
	p.call.set(e)
	if r := p.call.replies; r != nil && e.Reaches() {
		if r.calls == nil {
			r.calls = map[string]*call{}
		}
		r.calls[callKey(p.call.id)] = p.call
	}
}

// replyLink finds the link that replies to l's requests come on. SDKs name it in
// reply-to by its address or its name, or leave the broker to find it in the session.
func (c *conn) replyLink(l *link, replyTo amqp.Value) (best *link) {
	bestScore := 0
	for _, s := range c.peers[client].sessions {
		for _, r := range s.links[client] {
			if r.sender != broker || !r.Calls || r.forceClosed || s.forceClosed {
				continue
			}
			score := 0
			if len(replyTo.Bytes()) > 0 && (replyTo.Is(r.replyTo) || replyTo.Is(r.name)) {
				score += 4
			}
			if r.Address == l.Address {
				score += 2
			}
			if s == l.session && score > 0 {
				score++
			}
			if score > bestScore {
				best, bestScore = r, score
			}
		}
	}
	return best
}

// observeCallReply observes a reply, unless no request waits for it.
func (c *conn) observeCallReply(p *incoming, m *amqp.Message) {
	key := callKey(m.Properties.Field(amqp.PropertiesCorrelationID))
	p.call = p.link.calls[key]
	if p.call == nil {
		return
	}
	delete(p.link.calls, key)
	e := c.newReply(&p.call.operation, p.call.link, canReply)
	p.call.Replied(e, m)
	p.action = c.observe(e)
	if p.action.Kept() {
		p.call.heldSince = e.At
	}
}

// observeEnclosed observes each message inside a reply as a delivery. It runs when the reply
// is forwarded to the client.
func (c *conn) observeEnclosed(k *call, reply *amqp.Message) {
	for item, m := range k.Deliveries(reply) {
		if k.heldSince != 0 && item.Until != 0 { // the client is not to blame for that time
			item.Slack += c.Hop.Now() - k.heldSince
		}
		e := c.newEvent(wire.Deliver, broker, k.native, k.link, wire.CanShift)
		e.Entity, e.OneWay, e.Items = k.entity, item.Lock == "", append(e.Items, item)
		ShiftMessage(m, c.observe(e).Shift)
	}
}

// forgeReply observes and returns a made-up reply: failure, or success if it is nil.
func (c *conn) forgeReply(k *call, failure *Code) []byte {
	m := k.Answer(failure)
	m.Properties = amqp.Compose(amqp.Properties, amqp.Fields{amqp.PropertiesCorrelationID: k.id})
	e := c.newReply(&k.operation, k.link, 0)
	e.Forged = true
	k.Replied(e, &m)
	if a := c.observe(e); a.Shift != 0 {
		k.Shift(&m, a.Shift)
	}
	return m.Append(nil)
}

// answerCall sends a made-up reply to a request that the broker never saw.
func (c *conn) answerCall(k *call, failure *Code) {
	l := k.replies
	d := l.newSyntheticDelivery(!l.wantsUnsettled)
	var send func() bool
	c.addStep(broker, everywhere, unordered, 0, nil, func() bool {
		if l.forceClosed || l.session.forceClosed || c.gone(l, client) || c.gone(l, broker) {
			return true
		}
		if send == nil && l.forwarded[broker] == opened {
			transfer := amqp.Compose(amqp.Transfer, amqp.Fields{
				amqp.TransferHandle: amqp.Uint(l.handle[broker]), amqp.TransferDeliveryID: amqp.Uint(0),
				amqp.TransferDeliveryTag: newTag(), amqp.TransferMessageFormat: amqp.Uint(0),
				amqp.TransferSettled: amqp.Bool(d.settled),
			})
			send = c.sendFunc(d, []amqp.Frame{{Channel: l.session.channel[broker], Body: transfer, Payload: c.forgeReply(k, failure)}}, true)
		}
		return send != nil && send()
	})
}

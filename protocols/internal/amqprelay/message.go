package amqprelay

import (
	"iter"
	"strconv"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// observeTransfer observes a delivery. payload is its message, or enough of it. If payload is
// not a valid message, the event has what could be parsed.
func (c *conn) observeTransfer(p *incoming, payload []byte) {
	l, m := p.link, &c.message
	*m, _ = amqp.ParseMessage(payload)
	p.observed, p.unobserved = true, l.Calls || l.Log && l.sender == broker
	switch {
	case l.Calls && l.sender == client:
		c.observeCall(p, m)
	case l.Calls:
		c.observeCallReply(p, m)
	default:
		var e *wire.Event
		if l.sender == client {
			e = c.newPublish(p, m)
		} else {
			e = c.newDeliver(p, m)
		}
		p.action = c.observeInOrder(e, l, l.sender)
		if !p.settled {
			p.request.set(e)
		}
	}
	*m = amqp.Message{}
}

func (c *conn) newPublish(p *incoming, m *amqp.Message) *wire.Event {
	l := p.link
	e := c.newEvent(wire.Publish, client, "transfer", l, canRequest)
	e.OneWay = p.settled
	if e.OneWay {
		e.Can = canOneWay | wire.CanFake
	}
	if p.inTransaction { // only the broker can answer within a transaction
		e.Can &= canOneWay
	}
	if l.coordinator {
		e.Op, e.Native, e.Can = wire.Other, "transaction", canAlways
		return e
	}
	if l.Address == "" {
		e.Entity = c.Dialect.Resolve(m.Properties.Field(amqp.PropertiesTo).Text()).Entity
	}
	if p.format != amqp.BatchFormat {
		AddPublished(c.Hop, c.Dialect, e, m)
	} else {
		for inner := range batched(m) {
			*inner = inner.InBatch(*m)
			AddPublished(c.Hop, c.Dialect, e, inner)
		}
	}
	if l.Partition != "" {
		if len(e.Items) == 0 {
			addItem(e)
		}
		for i := range e.Items {
			e.Items[i].Partition = l.Partition
		}
	}
	return e
}

// AddPublished adds a message that the client sends to e.
func AddPublished(hop protocols.Hop, dialect Dialect, e *wire.Event, m *amqp.Message) {
	dialect.Published(m)
	e.Count++
	if digests := hop.Needs().Has(wire.Digests); digests || !m.Properties.IsNull() {
		item := addItem(e)
		Describe(hop, m, item)
		if key := m.Key(); digests && len(key) > 0 {
			item.Key = hop.Digest(key)
		}
	}
	if HasTimes(m) {
		e.Can |= wire.CanShift
	}
}

func (c *conn) newDeliver(p *incoming, m *amqp.Message) *wire.Event {
	l, tag := p.link, p.tag
	e := c.newEvent(wire.Deliver, broker, "transfer", l, canOneWay|wire.CanChange)
	e.OneWay = p.settled || l.Log
	if e.OneWay {
		tag = nil
	}
	if HasTimes(m) {
		e.Can |= wire.CanShift
	}
	item := addItem(e)
	Describe(c.Hop, m, item)
	item.Attempt = Attempt(m)
	c.Dialect.Delivered(&l.Node, item, tag, m)
	p.locked = item.Lock != ""
	return e
}

func addItem(e *wire.Event) *wire.Item {
	e.Items = append(e.Items, wire.Item{})
	return &e.Items[len(e.Items)-1]
}

// Describe fills in item from the message's id, group and body.
func Describe(hop protocols.Hop, m *amqp.Message, item *wire.Item) {
	if !m.Properties.IsNull() {
		item.Message = Label(hop, m.Properties.Field(amqp.PropertiesMessageID))
		item.Partition = Label(hop, m.Properties.Field(amqp.PropertiesGroupID))
	}
	if hop.Needs().Has(wire.Digests) {
		item.Digest = hop.Digest(m.BodyParts()...)
	}
}

// Label returns an id as events give it: itself if it is short text or a number,
// and otherwise its digest.
func Label(hop protocols.Hop, id amqp.Value) string {
	const longest = 128
	b := id.Bytes()
	switch {
	case id.IsNull():
		return ""
	case b == nil:
		return strconv.FormatInt(id.Int(), 10)
	case len(b) > longest:
		return hop.Digest(b)
	}
	for _, c := range b {
		if c < ' ' || c > '~' {
			return hop.Digest(b)
		}
	}
	return string(b)
}

func batched(m *amqp.Message) iter.Seq[*amqp.Message] {
	return func(yield func(*amqp.Message) bool) {
		var inner amqp.Message
		for section := range m.Body() {
			inner, _ = amqp.ParseMessage(section.Bytes())
			if !yield(&inner) {
				return
			}
		}
	}
}

// shift applies a delivery's Shift to payload, in place, just before it is forwarded. For the
// reply to a call, it also observes the messages inside.
func (c *conn) shift(p *incoming, payload []byte) {
	by := p.action.Shift
	if by == 0 && p.call == nil {
		return
	}
	m, _ := amqp.ParseMessage(payload)
	switch {
	case p.call != nil:
		if by != 0 {
			p.call.Shift(&m, by)
		}
		if p.link.sender == broker {
			c.observeEnclosed(p.call, &m)
		}
	case p.format == amqp.BatchFormat:
		for inner := range batched(&m) {
			ShiftMessage(inner, by)
		}
		fallthrough
	default:
		ShiftMessage(&m, by)
	}
}

// Attempt returns the broker's count of a message's deliveries, from 1.
func Attempt(m *amqp.Message) int { return int(m.Header.Field(amqp.HeaderDeliveryCount).Uint()) + 1 }

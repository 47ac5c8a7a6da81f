package amqp091

import (
	"math"
	"strconv"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// delivery is a message that the client has yet to settle.
type delivery struct {
	*consumer
	id, digest string
	at         time.Duration
	// brokerTag and lock are empty for the first copy of a duplicate, which the
	// broker knows nothing of.
	brokerTag uint64
	lock      string
	// clientTag is the tag that the client knows it by.
	clientTag uint64
	number    messageNumber
}

// deliver handles a basic.deliver.
func (s *session) deliver(ch *channel, c *command) {
	from := ch.consumers[string(c.Names[0])]
	if from == nil {
		from = ch.unnamedConsumer()
	}
	if from.cancelled {
		_, n := s.identifyDelivered(ch, c, from)
		s.dropDelivery(ch, c, &delivery{consumer: from, number: n}, nil)
		return
	}
	m, a := s.observeDelivery(ch, c, from, canDelivery|wire.CanDuplicate)
	switch {
	case a.Verb == wire.Drop || s.detachConsumer(ch, from, a):
		s.dropDelivery(ch, c, &m, a.Gate)
	case s.intercept(s.toClient, ch, a):
	case a.Verb == wire.Duplicate:
		// As with any redelivery, it is the second copy that must be settled.
		ch.assignTag(c, delivery{consumer: from, id: m.id, digest: m.digest})
		s.toClient.send(ch.id, a.Gate, c.bytes())
		ch.tagShift++
		ch.unsettled.ackSingly = true
		c.Tag.Set(m.brokerTag)
		c.Bits[0] |= 1 // redelivered
		fallthrough
	default:
		ch.assignTag(c, m)
		s.toClient.forward(c, a.Gate)
	}
}

// deliverGetOk handles the message of a basic.get-ok, which may have to wait for g.
func (s *session) deliverGetOk(ch *channel, c *command, k *call, g gate) {
	if g != nil {
		s.toClient.send(ch.id, g, nil)
	}
	from := &consumer{entity: k.entity, link: ch.link, noAck: k.noAck}
	m, a := s.observeDelivery(ch, c, from, canDelivery)
	if a.Verb == wire.Drop {
		s.dropDelivery(ch, c, &m, a.Gate)
		s.toClient.send(ch.id, a.Gate, frame.Build(ch.id, frame.BasicGetEmpty, ""))
	} else if !s.intercept(s.toClient, ch, a) {
		ch.assignTag(c, m)
		s.toClient.forward(c, a.Gate)
	}
}

func (s *session) observeDelivery(ch *channel, c *command, from *consumer, can wire.Ability) (delivery, wire.Action) {
	item, n := s.identifyDelivered(ch, c, from)
	item.Attempt = attempt(c)
	m := delivery{consumer: from, id: item.Message, digest: item.Digest, brokerTag: c.Tag.Get(), number: n}
	if !from.noAck {
		m.at, m.lock = s.hop.Now(), lockName(ch.serial, m.brokerTag)
		item.Lock, item.Until, item.Slack, item.Fixed = m.lock, m.at+s.timeout, s.slack, true
	}
	a := s.observeOn(ch, wire.Event{
		Op: wire.Deliver, Side: wire.Reply, Native: c.Name, Entity: from.entity, Link: from.link,
		OneWay: from.noAck, Items: s.items(item), Can: c.abilities(can),
	})
	c.shift(a.Shift)
	return m, a
}

// identifyDelivered numbers a message that has no message-id.
func (s *session) identifyDelivered(ch *channel, c *command, from *consumer) (item wire.Item, n messageNumber) {
	item = s.identify(c)
	if len(c.MessageID) == 0 {
		n = s.numbers.assign(bodyKey{s.run, from.entity, item.Message}, ch, c.Bit(0))
		item.Message = n.name(item.Message)
	}
	if from.noAck {
		s.numbers.release(n, true)
	}
	return item, n
}

// attempt counts a message's deliveries. Only a quorum queue says how many there
// have been; any other says whether this is the first.
func attempt(c *command) int {
	if !c.Bit(0) {
		return 1
	}
	return 1 + int(min(max(1, c.Headers.Uint("x-delivery-count")), math.MaxInt16))
}

func lockName(serial, tag uint64) string {
	var text [41]byte
	return string(strconv.AppendUint(append(strconv.AppendUint(text[:0], serial, 10), '.'), tag, 10))
}

// assignTag gives a message the client's next tag, and expects its settlement.
func (ch *channel) assignTag(c *command, m delivery) {
	m.clientTag = c.Tag.Get() + uint64(ch.tagShift)
	c.Tag.Set(m.clientTag)
	if !m.noAck {
		ch.unsettled.add(m.clientTag, m)
	}
}

// dropDelivery discards a delivery so that neither peer waits for it. The client sees no gap
// in its tags, and the broker requeues the message.
func (s *session) dropDelivery(ch *channel, c *command, m *delivery, g gate) {
	ch.tagShift--
	ch.unsettled.ackSingly = true
	if !m.noAck {
		s.numbers.release(m.number, false)
		s.requeue(ch, c.Tag.Get(), g)
	}
}

func (s *session) requeue(ch *channel, brokerTag uint64, g gate) {
	s.toBroker.send(ch.id, g, frame.Build(ch.id, frame.BasicReject, brokerTag, uint8(1)))
}

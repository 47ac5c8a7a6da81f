package amqp091

import (
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// consumer is where deliveries come from. A basic.get has one with no tag.
type consumer struct {
	tag, entity, link string
	noAck             bool
	// cancelled says that the proxy has cancelled it, and awaits the broker's answer.
	cancelled bool
}

func (ch *channel) consumerLink(tag string) string { return ch.link + "/" + tag }

// startConsumer observes standing credit: the broker sends all that the prefetch allows.
func (s *session) startConsumer(ch *channel, k *call) {
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	from := &consumer{tag: k.tag, entity: k.entity, link: ch.consumerLink(k.tag), noAck: k.noAck}
	ch.consumers[k.tag] = from
	s.observe(wire.Event{
		Op: wire.Poll, Side: wire.Request, Native: k.method.String(), Entity: from.entity, Link: from.link,
		Count: wire.Unlimited, Wait: wire.Forever, OneWay: true,
	})
}

// unnamedConsumer returns the consumer for an unknown tag. That happens when a no-wait
// basic.consume leaves the choice of tag to the broker.
func (ch *channel) unnamedConsumer() *consumer {
	from := consumer{link: ch.link}
	if started := ch.consumers[""]; started != nil {
		from = *started // a copy, since it can't be cancelled by name
	}
	return &from
}

func (from *consumer) closed() wire.Event {
	return wire.Event{Op: wire.Close, Scope: wire.ScopeConsumer, Native: frame.BasicCancel.String(), Entity: from.entity, Link: from.link}
}

// handleBrokerCancel handles the broker's own basic.cancel.
func (s *session) handleBrokerCancel(ch *channel, c *command) {
	from := ch.consumers[string(c.Names[0])]
	if from == nil {
		s.toClient.forward(c, nil)
	} else if !from.cancelled { // otherwise finishCancel tells the client
		delete(ch.consumers, from.tag)
		s.relayOneWay(s.toClient, ch, c, from.closed())
	}
}

// detachConsumer cancels a consumer at the broker, if that is what a asks for
// and there is one. The client is told when the broker has answered.
func (s *session) detachConsumer(ch *channel, from *consumer, a wire.Action) bool {
	if a.Verb != wire.Detach || a.Scope != wire.ScopeConsumer || ch.consumers[from.tag] != from {
		return false
	}
	if !from.cancelled {
		from.cancelled = true
		s.toBroker.send(ch.id, a.Gate, frame.Build(ch.id, frame.BasicCancel, from.tag, uint8(0)))
	}
	return true
}

// finishCancel reports whether a basic.cancel-ok is the one that detachConsumer awaits.
func (s *session) finishCancel(ch *channel, c *command) bool {
	from := ch.consumers[string(c.Names[0])]
	if from == nil || !from.cancelled {
		return false
	}
	delete(ch.consumers, from.tag)
	e := from.closed()
	if s.acceptsCancel {
		const noWait = uint8(1)
		s.toClient.send(ch.id, nil, frame.Build(ch.id, frame.BasicCancel, from.tag, noWait))
	} else {
		e.Note = "The client is not told, because it did not announce consumer_cancel_notify."
	}
	s.observeForged(e)
	return true
}

package amqp091

import (
	"fmt"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// readSettlement returns what a basic.ack, basic.nack or basic.reject asks for,
// and its flags as they would be for a single message.
func readSettlement(c *command) (outcome wire.Outcome, cumulative bool, single uint8) {
	requeue := c.Bit(1)
	cumulative, single = c.Bit(0), c.Bits[0]&^1
	switch c.Method {
	case frame.BasicAck:
		return wire.Complete, cumulative, single
	case frame.BasicReject:
		requeue, cumulative, single = c.Bit(0), false, c.Bits[0]
	}
	if requeue {
		return wire.Abandon, cumulative, single
	}
	return wire.DeadLetter, cumulative, single
}

func (s *session) settle(ch *channel, c *command) {
	outcome, cumulative, single := readSettlement(c)
	tag := c.Tag.Get()
	if _, held := ch.unsettled.find(tag); !held && (tag != 0 || !cumulative) {
		s.settleUnknown(ch, c)
		return
	}
	observe := func(m *delivery) wire.Action {
		a := s.observeSettlement(ch, m, c.Name, outcome, canRequest)
		ch.ackWithheld = ch.ackWithheld || !s.event.Reaches() || a.Gate != nil
		removed := outcome != wire.Abandon && s.event.Reaches()
		if ch.tx != nil {
			ch.tx.settled = append(ch.tx.settled, settledDelivery{entry[delivery]{m.clientTag, *m}, removed})
		} else if s.event.Reaches() {
			s.numbers.release(m.number, removed)
		}
		return a
	}
	alone := func(m *delivery, a wire.Action) bool {
		switch {
		case s.detachConsumer(ch, m.consumer, a):
			if m.brokerTag != 0 {
				s.numbers.release(m.number, false)
				s.requeue(ch, m.brokerTag, nil)
			}
		case s.intercept(s.toBroker, ch, a):
			return a.Verb == wire.Drop || a.Verb == wire.Fake
		case m.brokerTag != 0:
			s.toBroker.send(ch.id, a.Gate, frame.Build(ch.id, c.Method, m.brokerTag, single))
		}
		return true
	}
	if ch.unsettled.acknowledge(tag, cumulative, observe, alone) {
		s.toBroker.forward(c, nil)
	}
}

func (s *session) observeSettlement(ch *channel, m *delivery, native string, outcome wire.Outcome, can wire.Ability) wire.Action {
	e := wire.Event{
		Op: wire.Settle, Side: wire.Request, Native: native, Entity: m.entity, Link: m.link, Outcome: outcome,
		OneWay: true, Items: s.items(wire.Item{Message: m.id, Digest: m.digest, Lock: m.lock}), Can: can,
	}
	if outcome != wire.Release { // basic.recover is no part of a transaction
		e.Txn = ch.txn()
	}
	return s.observeOn(ch, e)
}

// settleUnknown handles a tag that the client does not hold on this channel.
func (s *session) settleUnknown(ch *channel, c *command) {
	s.observeStale(ch, c, "This channel has no such delivery tag open: it is from a channel that has closed, or was settled before.")
	if ch.unsettled.ackSingly { // the broker might take the tag for another message's
		s.forceClose(ch, closeReason{frame.PreconditionFailed, fmt.Sprint("unknown delivery tag ", c.Tag.Get()), c.Method}, nil)
	} else {
		s.toBroker.forward(c, nil)
	}
}

// onClosedChannel passes a command that the broker will take for an error.
func (s *session) onClosedChannel(d *direction, c *command) {
	if d == s.toBroker && (isConfirm(c) || c.Method == frame.BasicReject) {
		s.observeStale(&channel{link: fmt.Sprint(c.channel)}, c, "The delivery tag is from a channel that has closed.")
	}
	d.forward(c, nil)
}

func (s *session) observeStale(ch *channel, c *command, note string) {
	outcome, _, _ := readSettlement(c)
	item := wire.Item{Lock: "stale-" + lockName(ch.serial, c.Tag.Get()), Refusal: wire.LockLost, Code: "unknown delivery tag"}
	s.observe(wire.Event{
		Op: wire.Settle, Side: wire.Request, Native: c.Name, Entity: ch.lastEntity, Link: ch.link, Outcome: outcome,
		OneWay: true, Items: s.items(item), Note: note,
	})
}

// observeRecover observes a basic.recover, which gives back all that is unsettled.
func (s *session) observeRecover(ch *channel, k *call) {
	for _, e := range ch.unsettled.take(0, true) {
		s.observeSettlement(ch, &e.value, k.method.String(), wire.Release, 0)
		s.numbers.release(e.value.number, false)
	}
}

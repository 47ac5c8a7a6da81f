package amqp091

import (
	"strings"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// pendingPublish is a publish that awaits its confirm.
type pendingPublish struct {
	seq, clientTag          uint64
	entity, id, digest, key string
	// route matches a basic.return to its publish. It is 0 unless the publish is mandatory.
	route    uint64
	returned frame.Code
}

func (p *pendingPublish) item() wire.Item {
	return wire.Item{Message: p.id, Digest: p.digest, Key: p.key}
}

func isConfirm(c *command) bool { return c.Method == frame.BasicAck || c.Method == frame.BasicNack }

// target returns the entity of a publish: its exchange, or for the default
// exchange the queue that the routing key names.
func (ch *channel) target(exchange, key []byte) string {
	if len(exchange) == 0 {
		return ch.entity(key)
	}
	return ch.entity(exchange)
}

func routeHash(exchange, key []byte, body [][]byte) uint64 {
	return fingerprint([][]byte{exchange, {0}, key}) ^ fingerprint(body) | 1
}

func (s *session) publish(ch *channel, c *command) {
	exchange, key, item := c.Names[0], c.Names[1], s.identifyPublished(c)
	p := pendingPublish{entity: ch.target(exchange, key), id: item.Message, digest: item.Digest, key: item.Key}
	a := s.observeOn(ch, wire.Event{
		Op: wire.Publish, Side: wire.Request, Native: c.Name, Entity: p.entity, Link: ch.link, Txn: ch.txn(),
		Count: 1, OneWay: !ch.confirming, Items: s.items(item), Can: c.abilities(canRequest),
	})
	if ch.confirming {
		ch.published++
		p.seq, p.clientTag = s.event.Seq, ch.published
	}
	if s.answerPublish(ch, c, &p, a) || s.intercept(s.toBroker, ch, a) {
		ch.unconfirmed.ackSingly = ch.confirming
		return
	}
	if ch.confirming {
		if c.mandatory() {
			p.route = routeHash(exchange, key, c.body)
		}
		ch.forwarded++
		ch.unconfirmed.add(ch.forwarded, p)
	}
	c.shift(a.Shift)
	s.blockIfAlarmed(ch)
	s.toBroker.forward(c, a.Gate)
}

func (c *command) mandatory() bool { return c.Bit(0) }

// answerPublish carries out the verbs that answer a publish and leave its
// channel open, and reports whether a has one of them.
func (s *session) answerPublish(ch *channel, c *command, p *pendingPublish, a wire.Action) bool {
	confirm := frame.BasicAck
	switch {
	case a.Verb == wire.Fake:
	case a.Verb != wire.Refuse:
		return false
	case frame.ParseCode(a.Code) == frame.NoRoute:
		if c.mandatory() { // without that flag RabbitMQ discards the message, and confirms it
			s.forgeReturn(ch, c, p, a.Gate)
		}
	case strings.EqualFold(a.Code, nack) || a.Code == "" && ch.confirming:
		confirm = frame.BasicNack
		if ch.tx != nil {
			ch.tx.nacked = true
		}
	default:
		return false
	}
	if ch.confirming {
		s.observeForged(s.confirmEvent(ch, p, confirm))
		// RabbitMQ makes a nack cumulative when no earlier publish awaits its confirm.
		cumulative := confirm == frame.BasicNack && !ch.unconfirmed.ackSingly && len(ch.unconfirmed.pending()) == 0 && a.Gate == nil
		s.sendConfirm(ch, confirmFrame(ch, confirm, p.clientTag, cumulative), a.Gate)
	}
	return true
}

func (s *session) forgeReturn(ch *channel, c *command, p *pendingPublish, g gate) {
	p.returned = frame.NoRoute
	s.observeForged(s.returnEvent(ch, p))
	method := frame.Build(ch.id, frame.BasicReturn, p.returned, p.returned.String(), string(c.Names[0]), string(c.Names[1]))
	s.toClient.send(ch.id, g, append(method, c.bytes()[len(c.frames[0]):]...))
}

// handleReturn handles a basic.return. The confirm that follows it is observed as a refusal.
func (s *session) handleReturn(ch *channel, c *command) {
	exchange, key, item := c.Names[1], c.Names[2], s.identifyPublished(c)
	back := pendingPublish{entity: ch.target(exchange, key), id: item.Message, digest: item.Digest, key: item.Key, returned: frame.Code(c.Number)}
	wanted, open := routeHash(exchange, key, c.body), ch.unconfirmed.pending()
	for i := range open {
		if p := &open[i].value; p.route == wanted && p.returned == 0 {
			p.returned = back.returned
			break
		}
	}
	s.relayOneWay(s.toClient, ch, c, s.returnEvent(ch, &back))
}

func (s *session) returnEvent(ch *channel, p *pendingPublish) wire.Event {
	return wire.Event{
		Native: frame.BasicReturn.String(), Entity: p.entity, Link: ch.link, Refusal: wire.Failed, Code: p.returned.String(),
		Items: s.items(p.item()),
	}
}

// confirm handles the broker's basic.ack or basic.nack.
func (s *session) confirm(ch *channel, c *command) {
	observe := func(p *pendingPublish) wire.Action {
		e := s.confirmEvent(ch, p, c.Method)
		e.Can = canReply
		if ch.pendingCloses > 0 {
			e.Can = canAlways
		}
		e.Behind = ch.lastHeld[wire.Reply]
		return s.observe(e)
	}
	alone := func(p *pendingPublish, a wire.Action) bool {
		switch {
		case a.Verb == wire.Refuse && (frame.ParseCode(a.Code) == 0 || frame.ParseCode(a.Code) == frame.NoRoute):
			s.observeForged(s.confirmEvent(ch, p, frame.BasicNack))
			s.sendConfirm(ch, confirmFrame(ch, frame.BasicNack, p.clientTag, false), a.Gate)
		case s.intercept(s.toClient, ch, a):
			return a.Verb == wire.Drop
		default:
			s.sendConfirm(ch, confirmFrame(ch, c.Method, p.clientTag, false), a.Gate)
		}
		return true
	}
	if ch.unconfirmed.acknowledge(c.Tag.Get(), c.Bit(0), observe, alone) {
		s.toClient.forward(c, nil)
	}
}

func (s *session) confirmEvent(ch *channel, p *pendingPublish, confirm frame.Method) wire.Event {
	e := wire.Event{
		Op: wire.Publish, Side: wire.Reply, Native: frame.BasicPublish.String(), Ref: p.seq, Entity: p.entity, Link: ch.link,
		Items: s.items(p.item()),
	}
	if confirm == frame.BasicNack {
		e.Refusal, e.Code = wire.Failed, nack
	} else if p.returned != 0 {
		e.Refusal, e.Code = wire.Failed, p.returned.String()
	}
	return e
}

// confirmFrame builds a basic.ack or a basic.nack. RabbitMQ sets requeue on its nacks, though it means nothing there.
func confirmFrame(ch *channel, confirm frame.Method, tag uint64, cumulative bool) []byte {
	var flags uint8
	if cumulative {
		flags |= 1
	}
	if confirm == frame.BasicNack {
		flags |= 2
	}
	return frame.Build(ch.id, confirm, tag, flags)
}

// sendConfirm lets later confirms overtake one that is held back, as they may at the
// broker. It is lost if its channel closes first.
func (s *session) sendConfirm(ch *channel, confirm []byte, g gate) {
	s.toClient.afterGate(g, func() {
		if s.channels[ch.id] == ch && ch.forced == nil && !ch.stuck && s.ended == nil && s.blind == "" {
			s.toClient.send(ch.id, nil, confirm)
		}
	})
}

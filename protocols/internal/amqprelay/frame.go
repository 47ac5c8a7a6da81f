package amqprelay

import (
	"bytes"
	"fmt"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// frame is a frame that has arrived. The embedded Frame points into raw.
type frame struct {
	amqp.Frame
	from peerID
	raw  []byte
}

// clone returns a copy of f that stays valid after the read buffer is reused.
func (f *frame) clone() *frame {
	cloned := &frame{from: f.from, raw: bytes.Clone(f.raw)}
	cloned.Frame, _ = amqp.ParseFrame(cloned.raw)
	return cloned
}

func (f *frame) session() place { return place{int64(f.Channel), whole} }

// handle processes one protocol header or frame. If it returns an error, it has not forwarded
// the frame.
func (c *conn) handle(from peerID, raw []byte) error {
	if raw[0] == 'A' {
		c.peers[from].greeted = true
		c.passLater(&frame{from: from, raw: raw}, everywhere, barrier)
		return nil
	}
	if c.heldBytes() > maxHeld {
		return fmt.Errorf("sent more while the limit of %d MiB was held back", maxHeld>>20)
	}
	parsed, err := amqp.ParseFrame(raw)
	f := frame{parsed, from, raw}
	kind := f.Body.Kind()
	if err == nil && kind != amqp.Unknown {
		err = c.fields.Read(f.Body)
	}
	if err != nil {
		return fmt.Errorf("sent a frame that can't be read: %w", err)
	}
	switch {
	case f.Body.IsNull():
		c.heartbeat(&f)
	case f.Type == amqp.FrameSASL:
		c.sasl(&f, kind)
	case kind == amqp.Open:
		c.open(&f)
	case kind == amqp.Close:
		c.close(&f)
	case kind == amqp.Begin:
		c.begin(&f)
	default:
		return c.handleInSession(&f, kind)
	}
	return nil
}

func (c *conn) handleInSession(f *frame, kind amqp.Kind) (err error) {
	s := c.peers[f.from].sessions[uint32(f.Channel)]
	if s == nil {
		c.passUnknown(f)
		return nil
	}
	out := &c.peers[f.from.other()].out
	queued := out.queued
	switch {
	case kind == amqp.End:
		c.end(s, f)
	case s.forceClosed:
	case kind == amqp.Transfer:
		err = c.transfer(s, f)
	case kind == amqp.Disposition:
		c.disposition(s, f)
	case kind == amqp.Flow:
		c.flow(s, f)
	case kind == amqp.Attach:
		err = c.attach(s, f)
	case kind == amqp.Detach:
		c.detach(s, f)
	default:
		c.passUnknown(f)
	}
	c.advance()
	if err == nil && out.queued == queued {
		c.keepAlive(s, f.from)
	}
	return err
}

// passUnknown forwards a frame that fits no known session or link, and leaves it to the other
// peer to refuse it.
func (c *conn) passUnknown(f *frame) {
	e := c.newEvent(wire.Other, f.from, f.Body.Kind().String(), nil, canAlways)
	e.OneWay = true
	c.schedule(f, c.observe(e), f.session(), unordered, c.pass)
}

func (c *conn) pass(f *frame) { c.write(f.from.other(), f.raw) }

// passLater queues a frame that has no event, to be forwarded in order.
func (c *conn) passLater(f *frame, at place, r ordering) { c.schedule(f, wire.Action{}, at, r, c.pass) }

// schedule queues a frame that belongs to no link. When its turn comes, a Disconnect
// or a Drop is carried out here, and for any other action send is called.
func (c *conn) schedule(f *frame, a wire.Action, at place, r ordering, send func(*frame)) {
	queued := f.clone()
	c.addStep(f.from, at, r, len(f.raw), a.Gate, func() bool {
		switch a.Verb {
		case wire.Disconnect:
			c.disconnect(a.How)
		case wire.Drop:
		default:
			send(queued)
		}
		return true
	})
}

// scheduleOnLink queues something that belongs to a link. When its turn comes, a
// Disconnect or a Detach is carried out here. For any other action, Drop included, send
// is called, and it is called again later if it returns false.
func (c *conn) scheduleOnLink(l *link, from peerID, a wire.Action, r ordering, size int, send func() bool) {
	if a.Gate != nil || a.Verb != wire.Pass {
		l.session.translated = true
	}
	c.addStep(from, l.place(from), r, size, a.Gate, func() bool {
		switch {
		case l.forceClosed || l.session.forceClosed:
		case a.Verb != wire.Pass && l.session.forwarded[broker] == unopened:
			return c.peers[broker].left // nothing can be made up before the broker names its channel
		case a.Verb == wire.Disconnect:
			c.disconnect(a.How)
		case a.Verb == wire.Detach && a.Scope == wire.ScopeSession:
			c.forceEnd(l.session, c.errorFor(a))
		case a.Verb == wire.Detach:
			c.forceDetach(l, c.errorFor(a))
		default:
			if a.Verb == wire.Throttle && a.Mute {
				c.mutedUntil = c.Hop.Now() + a.Time
			}
			return send()
		}
		return true
	})
}

func (c *conn) disconnect(how wire.How) { c.cut = max(how, wire.ByReset) }

// forge sends a performative in one peer's name, if its session is still there.
func (c *conn) forge(s *session, as peerID, kind amqp.Kind, fields amqp.Fields) {
	if s.forwarded[as] == opened && c.peers[as].forwarded != ended {
		c.write(as.other(), amqp.Frame{Channel: s.channel[as], Body: amqp.Compose(kind, fields)}.Append(nil))
	}
}

// fields parses the performative again, for a frame that has been queued.
func (f *frame) fields() *amqp.Fields {
	x := new(amqp.Fields)
	_ = x.Read(f.Body) // it was read when it arrived
	return x
}

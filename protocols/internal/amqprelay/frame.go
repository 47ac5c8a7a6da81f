package amqprelay

import (
	"bytes"
	"fmt"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// frame is a frame that has arrived. Its views are of raw.
type frame struct {
	amqp.Frame
	from end
	raw  []byte
}

// clone returns a copy of f that outlives the read that brought it.
func (f *frame) clone() *frame {
	kept := &frame{from: f.from, raw: bytes.Clone(f.raw)}
	kept.Frame, _ = amqp.ParseFrame(kept.raw)
	return kept
}

func (f *frame) session() place { return place{int64(f.Channel), whole} }

// handle takes one protocol header or frame. With an error it has left it alone.
func (c *conn) handle(from end, raw []byte) error {
	if raw[0] == 'A' {
		c.peers[from].greeted = true
		c.passLater(&frame{from: from, raw: raw}, everywhere, fence)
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
	case s.forcedShut:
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
	if c.advance(); err == nil && out.queued == queued {
		c.keepAlive(s, f.from)
	}
	return err
}

// passUnknown passes on a frame that fits nothing we know, for the other peer to judge.
func (c *conn) passUnknown(f *frame) {
	e := c.newEvent(wire.Other, f.from, f.Body.Kind().String(), nil, canAlways)
	e.OneWay = true
	c.schedule(f, c.observe(e), f.session(), loose, c.pass)
}

func (c *conn) pass(f *frame) { c.write(f.from.other(), f.raw) }

// passLater passes on a frame that is no event, in its turn.
func (c *conn) passLater(f *frame, at place, r rank) { c.schedule(f, wire.Action{}, at, r, c.pass) }

// schedule queues a frame that belongs to no link. When its turn comes, a Disconnect
// or a Drop is carried out here, and for any other action send is called.
func (c *conn) schedule(f *frame, a wire.Action, at place, r rank, send func(*frame)) {
	kept := f.clone()
	c.addStep(f.from, at, r, len(f.raw), a.Gate, func() bool {
		switch a.Verb {
		case wire.Disconnect:
			c.disconnect(a.How)
		case wire.Drop:
		default:
			send(kept)
		}
		return true
	})
}

// scheduleOnLink queues something that belongs to a link. When its turn comes, a
// Disconnect or a Detach is carried out here. For any other action, Drop included, send
// is called, and it is called again later if it returns false.
func (c *conn) scheduleOnLink(l *link, from end, a wire.Action, r rank, size int, send func() bool) {
	if a.Gate != nil || a.Verb != wire.Pass {
		l.session.translated = true
	}
	c.addStep(from, l.place(from), r, size, a.Gate, func() bool {
		switch {
		case l.forcedShut || l.session.forcedShut:
		case a.Verb != wire.Pass && l.session.forwarded[broker] == unopened:
			return c.peers[broker].left // nothing can be made up before the broker names its channel
		case a.Verb == wire.Disconnect:
			c.disconnect(a.How)
		case a.Verb == wire.Detach && a.Scope == wire.ScopeSession:
			c.forceEnd(l.session, c.code(a))
		case a.Verb == wire.Detach:
			c.forceDetach(l, c.code(a))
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
func (c *conn) forge(s *session, as end, kind amqp.Kind, fields amqp.Fields) {
	if s.forwarded[as] == opened && c.peers[as].forwarded != ended {
		c.write(as.other(), amqp.Frame{Channel: s.channel[as], Body: amqp.Compose(kind, fields)}.Append(nil))
	}
}

// fields reads the performative of a frame that has been kept.
func (f *frame) fields() *amqp.Fields {
	x := new(amqp.Fields)
	_ = x.Read(f.Body) // it was read when it arrived
	return x
}

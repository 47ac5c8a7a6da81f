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

// keep returns a copy of f that outlives the read that brought it.
func (f *frame) keep() *frame {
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
	if c.collected+c.peers[client].order.size+c.peers[broker].order.size > maxHeld {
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
		c.stray(f)
		return nil
	}
	out := &c.peers[f.from.other()].out
	queued := out.queued
	switch {
	case kind == amqp.End:
		c.end(s, f)
	case s.severed:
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
		c.stray(f)
	}
	if c.advance(); err == nil && out.queued == queued {
		c.keepAlive(s, f.from)
	}
	return err
}

// stray passes on a frame that fits nothing we know, for the other peer to judge.
func (c *conn) stray(f *frame) {
	e := c.newEvent(wire.Other, f.from, f.Body.Kind().String(), nil, canAlways)
	e.OneWay = true
	c.carry(f, c.observe(e), f.session(), loose, c.pass)
}

func (c *conn) pass(f *frame) { c.write(f.from.other(), f.raw) }

// passLater passes on a frame that is no event, in its turn.
func (c *conn) passLater(f *frame, at place, r rank) { c.carry(f, wire.Action{}, at, r, c.pass) }

// carry carries out the action for a frame that belongs to no link: in its turn,
// a Disconnect or a Drop happens, and anything else is left to send.
func (c *conn) carry(f *frame, a wire.Action, at place, r rank, send func(*frame)) {
	kept := f.keep()
	c.later(f.from, at, r, len(f.raw), a.Gate, func() bool {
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

// carryOnLink is carry for what belongs to a link, and may end it. It leaves a
// Drop to send, which returns false to be tried again.
func (c *conn) carryOnLink(l *link, from end, a wire.Action, r rank, size int, send func() bool) {
	if a.Gate != nil || a.Verb != wire.Pass {
		l.session.bent = true
	}
	c.later(from, l.place(from), r, size, a.Gate, func() bool {
		switch {
		case l.severed || l.session.severed:
		case a.Verb != wire.Pass && l.session.stage[broker] == unseen:
			return c.peers[broker].left // nothing can be made up before the broker names its channel
		case a.Verb == wire.Disconnect:
			c.disconnect(a.How)
		case a.Verb == wire.Detach && a.Scope == wire.ScopeSession:
			c.severSession(l.session, c.code(a))
		case a.Verb == wire.Detach:
			c.severLink(l, c.code(a))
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
	if s.stage[as] == opened && c.peers[as].stage != ended {
		c.write(as.other(), amqp.Frame{Channel: s.channel[as], Body: amqp.Compose(kind, fields)}.Append(nil))
	}
}

// fields reads the performative of a frame that has been kept.
func (f *frame) fields() *amqp.Fields {
	x := new(amqp.Fields)
	_ = x.Read(f.Body) // it was read when it arrived
	return x
}

package amqprelay

import (
	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// heartbeat forwards an empty frame. Once the connection is open, it overtakes whatever is
// held back.
func (c *conn) heartbeat(f *frame) {
	e := c.newEvent(wire.Heartbeat, f.from, "heartbeat", nil, canHeartbeat)
	e.OneWay = true
	if a := c.observe(e); a.Gate != nil || a.Verb != wire.Pass || c.peers[f.from].forwarded == unopened {
		c.schedule(f, a, everywhere, unordered, c.pass)
	} else {
		c.pass(f)
	}
}

// keepAlive may send a heartbeat in place of a frame of s that was not forwarded. A peer that
// is busy sending frames sends no heartbeats, so the other peer would otherwise take the
// connection for dead.
func (c *conn) keepAlive(s *session, from peerID) {
	to := &c.peers[from.other()]
	if to.idleTimeout == 0 || c.peers[from].forwarded != opened {
		return
	}
	now := c.Hop.Now()
	if to.written && s.translated || !to.written && now-to.silentSince > to.idleTimeout/4 {
		c.write(from.other(), amqp.Frame{}.Append(nil))
	}
	if to.written {
		to.written, to.silentSince = false, now
	}
}

package amqprelay

import (
	"maps"
	"math"
	"slices"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// session is one AMQP session. Its arrays are indexed by peerID.
type session struct {
	channel    [2]uint16
	forwarded  [2]lifecycle
	left       [2]bool      // that peer has sent end
	directions [2]direction // by the peer that sends the transfers
	links      [2]map[uint32]*link
	// halfAttached holds the links that only one peer has attached so far.
	halfAttached  map[halfLink][]*link
	openLinks     int    // links that a peer has yet to detach
	handleMax     uint32 // the client's
	forgedHandles uint32 // how many handles the relay has made up
	// beginRequest and endRequest are the client's requests, which the broker's replies refer
	// to.
	beginRequest, endRequest *operation
	// translated is set once the peers' views may differ, so that frames need translating.
	translated bool
	// forceClosed is set once the relay has ended it toward both peers.
	forceClosed bool
}

func (c *conn) begin(f *frame) {
	x := &c.fields
	var s *session
	if remote := x[amqp.BeginRemoteChannel]; remote.IsNull() {
		s = &session{links: [2]map[uint32]*link{{}, {}}, halfAttached: map[halfLink][]*link{}, handleMax: math.MaxUint32}
		c.peers[f.from].begun[f.Channel] = s
	} else if s = c.peers[f.from.other()].takeBegun(uint16(remote.Uint())); s == nil {
		c.passUnknown(f)
		return
	}
	c.peers[f.from].sessions[uint32(f.Channel)], s.channel[f.from] = s, f.Channel
	out, in := &s.directions[f.from], &s.directions[f.from.other()]
	out.first, out.outgoingWindow = x[amqp.BeginNextOutgoingID].Uint(), x[amqp.BeginOutgoingWindow].Uint()
	out.start(out.first)
	in.granted.size = x[amqp.BeginIncomingWindow].Uint()
	in.shown.size = in.granted.size

	var a wire.Action
	if f.from == client {
		if limit := x[amqp.BeginHandleMax]; !limit.IsNull() {
			s.handleMax = limit.Uint()
		}
		e := c.newEvent(wire.Other, client, "begin", nil, canAlways)
		e.OneWay = !x[amqp.BeginRemoteChannel].IsNull()
		a = c.observe(e)
		s.beginRequest = newOperation(e)
	} else if s.beginRequest != nil {
		a = c.observe(c.newReply(s.beginRequest, nil, canAlways))
	}
	c.schedule(f, a, f.session(), barrier, func(f *frame) {
		c.pass(f)
		s.forwarded[f.from] = opened
	})
}

// takeBegun removes and returns the session that p began on a channel, now that the other peer
// has answered.
func (p *peer) takeBegun(channel uint16) *session {
	s := p.begun[channel]
	delete(p.begun, channel)
	return s
}

func (c *conn) end(s *session, f *frame) {
	delete(c.peers[f.from].sessions, uint32(f.Channel))
	s.left[f.from] = true
	var a wire.Action
	if !s.forceClosed {
		err := c.fields[amqp.EndError]
		a, s.endRequest = c.observeClosing(f, nil, wire.ScopeSession, s.left[f.from.other()], s.endRequest, err)
		c.observeLinksClosed(s, f.from, "end", err, false)
	}
	for _, l := range s.links[f.from] {
		c.leave(l, f.from)
	}
	c.schedule(f, a, f.session(), barrier, func(f *frame) {
		if !s.forceClosed {
			c.pass(f)
			s.forwarded[f.from] = ended
		}
	})
}

// observeLinksClosed observes a Close for each link of s that has had none.
func (c *conn) observeLinksClosed(s *session, from peerID, native string, err amqp.Value, forged bool) {
	for _, handle := range slices.Sorted(maps.Keys(s.links[client])) {
		c.observeLinkClosed(s.links[client][handle], from, native, err, forged)
	}
}

// forceEnd ends a session toward both peers. Whatever a peer still sends on it is discarded,
// up to and including that peer's own end frame.
func (c *conn) forceEnd(s *session, failure *Code) {
	c.observeForged(c.newClose(broker, "end", nil, wire.ScopeSession, amqp.Value{}), failure)
	c.observeLinksClosed(s, broker, "end", failure.value(), true)
	c.forge(s, broker, amqp.End, amqp.Fields{amqp.EndError: failure.value()})
	c.forge(s, client, amqp.End, amqp.Fields{})
	s.forceClosed, s.forwarded = true, [2]lifecycle{ended, ended}
	for from := range c.peers {
		c.peers[from].order.openGates(place{int64(s.channel[from]), whole})
	}
}

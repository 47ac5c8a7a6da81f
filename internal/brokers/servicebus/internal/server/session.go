package server

import (
	"math"
	"slices"

	"github.com/skewproxy/skewproxy/internal/amqp10"
)

// window is what the server announces for both of a session's windows. Every
// flow renews it, and links are given credit far more often than it runs out.
const window = math.MaxInt32

type session struct {
	conn    *conn
	channel uint16
	links   map[uint32]*Link // a link has the same handle in both directions
	over    bool

	nextIncoming, nextOutgoing uint32 // count frames
	peerWindow                 uint32
	nextDelivery               uint32
	unsettled                  map[uint32]delivery

	// rest is the part of one message, sent on restOf, that the peer's window has no room for.
	rest   []amqp10.Frame
	restOf *Link
}

type delivery struct {
	link   *Link
	settle func(state amqp10.Value) error
}

func begin(c *conn, channel uint16, f *amqp10.Fields) *session {
	c.send(channel, amqp10.Begin, amqp10.Fields{
		amqp10.BeginRemoteChannel:  amqp10.Ushort(channel),
		amqp10.BeginNextOutgoingID: amqp10.Uint(0),
		amqp10.BeginIncomingWindow: amqp10.Uint(window),
		amqp10.BeginOutgoingWindow: amqp10.Uint(window),
		amqp10.BeginHandleMax:      amqp10.Uint(maxHandle),
	})
	return &session{
		conn: c, channel: channel, links: map[uint32]*Link{}, unsettled: map[uint32]delivery{},
		nextIncoming: f[amqp10.BeginNextOutgoingID].Uint(),
		peerWindow:   f[amqp10.BeginIncomingWindow].Uint(),
	}
}

func (s *session) send(kind amqp10.Kind, f amqp10.Fields) { s.conn.send(s.channel, kind, f) }

func (s *session) handle(kind amqp10.Kind, f *amqp10.Fields, payload []byte) error {
	switch kind {
	case amqp10.Attach:
		return s.attach(f)
	case amqp10.Flow:
		return s.flow(f)
	case amqp10.Transfer:
		s.nextIncoming++
		return s.onLink(f[amqp10.TransferHandle], func(l *Link) { l.transfer(f, payload) })
	case amqp10.Detach:
		return s.onLink(f[amqp10.DetachHandle], func(l *Link) {
			l.end(f[amqp10.DetachClosed].Bool(), nil)
			delete(s.links, l.handle)
		})
	case amqp10.Disposition:
		s.disposition(f)
	case amqp10.End:
		s.finish()
		s.send(amqp10.End, amqp10.Fields{})
	default:
		return Errorf(NotAllowed, "%s came within a session", kind)
	}
	return nil
}

func (s *session) onLink(handle amqp10.Value, do func(*Link)) error {
	l := s.links[handle.Uint()]
	if l == nil {
		return Errorf("amqp:session:unattached-handle", "no link has handle %d", handle.Uint())
	}
	do(l)
	return nil
}

func (s *session) attach(f *amqp10.Fields) error {
	l := newLink(s, f)
	if l.handle > maxHandle {
		return Errorf(LimitExceeded, "handle %d is above the limit of %d", l.handle, maxHandle)
	}
	if s.links[l.handle] != nil {
		return Errorf("amqp:session:handle-in-use", "two links have handle %d", l.handle)
	}
	s.links[l.handle] = l
	if f[amqp10.AttachTarget].Kind() == amqp10.Coordinator {
		l.Detach(Errorf(NotImplemented, "skewproxy's local broker has no transactions"))
	} else {
		s.conn.server.Attach(l)
	}
	return nil
}

func (s *session) flow(f *amqp10.Fields) error {
	s.peerWindow = remaining(f[amqp10.FlowIncomingWindow].Uint(), s.nextOutgoing-f[amqp10.FlowNextIncomingID].Uint())
	defer s.pump()
	if handle := f[amqp10.FlowHandle]; !handle.IsNull() {
		return s.onLink(handle, func(l *Link) { l.flow(f) })
	}
	if f[amqp10.FlowEcho].Bool() {
		s.sendFlow(amqp10.Fields{})
	}
	return nil
}

// remaining is what is left of a grant, after what was on its way when it was made.
func remaining(granted, inFlight uint32) uint32 { return granted - min(granted, inFlight) }

func (s *session) sendFlow(f amqp10.Fields) {
	f[amqp10.FlowNextIncomingID], f[amqp10.FlowIncomingWindow] = amqp10.Uint(s.nextIncoming), amqp10.Uint(window)
	f[amqp10.FlowNextOutgoingID], f[amqp10.FlowOutgoingWindow] = amqp10.Uint(s.nextOutgoing), amqp10.Uint(window)
	s.send(amqp10.Flow, f)
}

// ready reports whether a new message can begin at once.
func (s *session) ready() bool {
	return s.peerWindow > 0 && len(s.rest) == 0 && !s.over && !s.conn.over && !s.conn.congested()
}

func (s *session) flush() {
	for ; len(s.rest) > 0 && s.peerWindow > 0; s.rest = s.rest[1:] {
		s.conn.sendFrame(s.rest[0])
		s.nextOutgoing++
		s.peerWindow--
	}
}

// pump sends whatever was waiting for room.
func (s *session) pump() {
	s.flush()
	for _, l := range s.links {
		l.pump()
	}
}

func (s *session) disposition(f *amqp10.Fields) {
	state := f[amqp10.DispositionState]
	if f[amqp10.DispositionRole].Bool() == amqp10.RoleSender || state.Kind() == amqp10.Received {
		return
	}
	first, span := f[amqp10.DispositionFirst].Uint(), uint32(0)
	if last := f[amqp10.DispositionLast]; !last.IsNull() {
		span = last.Uint() - first
	}
	for _, offset := range s.within(first, span) {
		err := s.conn.server.Forgotten
		if d, open := s.unsettled[first+offset]; open {
			delete(s.unsettled, first+offset)
			err = d.settle(state)
		}
		if !f[amqp10.DispositionSettled].Bool() {
			s.settle(amqp10.RoleSender, first+offset, outcome(state, err))
		}
	}
}

// within lists the deliveries that a range names, as offsets from its first. Of
// a range of many it lists only the open ones, however wide the range is.
func (s *session) within(first, span uint32) (offsets []uint32) {
	if span == 0 {
		return []uint32{0}
	}
	for id := range s.unsettled {
		if id-first <= span {
			offsets = append(offsets, id-first)
		}
	}
	slices.Sort(offsets)
	return offsets
}

func (s *session) settle(role bool, id uint32, state amqp10.Value) {
	s.send(amqp10.Disposition, amqp10.Fields{
		amqp10.DispositionRole:    amqp10.Bool(role),
		amqp10.DispositionFirst:   amqp10.Uint(id),
		amqp10.DispositionSettled: amqp10.Bool(true),
		amqp10.DispositionState:   state,
	})
}

func (s *session) finish() {
	s.over = true
	delete(s.conn.sessions, s.channel)
	for _, l := range s.links {
		l.release()
	}
}

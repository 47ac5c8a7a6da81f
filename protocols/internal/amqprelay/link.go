package amqprelay

import (
	"fmt"
	"slices"
	"strconv"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// linkName pairs a link's two attaches.
type linkName struct {
	name   string
	sender end
}

// link is one AMQP link. Its arrays are indexed by end.
type link struct {
	Node
	linkName
	id        string // in events
	session   *session
	handle    [2]uint32
	forwarded [2]lifecycle
	left      [2]bool   // that peer has sent detach
	lastKept  [2]uint64 // the Seq of its latest event that holds up those behind it

	replyTo     string // the client's own address on it
	coordinator bool   // its messages declare and discharge transactions
	unsettled   bool   // the client asked for unsettled deliveries only

	credit       flowCounter
	copies       int // how many of the deliveries that wait for credit are the relay's own
	firstCount   uint32
	draining     bool      // the receiver's last flow asked for a drain
	arriving     *incoming // the delivery whose last frame is still to come
	sending      *delivery // the one whose last frame is still to go
	lastSize     int       // of the last message that was collected, as a guess at the next
	calls        map[string]*call
	attaching    *operation // the client's requests
	drain, close *operation

	closed     bool // a Close has been observed
	forcedShut bool // the relay has ended it, and swallows what still comes
}

func (l *link) receiver() end { return l.sender.other() }

func (l *link) place(from end) place {
	return place{int64(l.session.channel[from]), int64(l.handle[from])}
}

// consumer reports whether the client takes an entity's messages over l.
func (l *link) consumer() bool { return l.sender == broker && !l.Calls }

// gone reports whether a peer has ended l, or what l is part of.
func (c *conn) gone(l *link, e end) bool { return l.left[e] || c.peers[e].left }

func (c *conn) attach(s *session, f *frame) error {
	if s.live >= maxLinks {
		return fmt.Errorf("attached more links to a session than the limit of %d", maxLinks)
	}
	x := &c.fields
	name := linkName{x[amqp.AttachName].Text(), f.from}
	if x[amqp.AttachRole].Bool() == amqp.RoleReceiver {
		name.sender = f.from.other()
	}
	l := s.answered(name, f.from)
	if l == nil {
		l = c.newLink(s, name)
		s.halfAttached[halfLink{name, f.from}] = append(s.halfAttached[halfLink{name, f.from}], l)
	}
	l.handle[f.from] = x[amqp.AttachHandle].Uint()
	s.links[f.from][l.handle[f.from]] = l
	if f.from == l.sender {
		l.firstCount = x[amqp.AttachInitialDeliveryCount].Uint()
		l.credit.start(l.firstCount)
	}
	if l.forcedShut {
		return nil
	}
	a, kept := c.observeAttach(l, f), f.clone()
	c.scheduleOnLink(l, f.from, a, fence, len(f.raw), func() bool {
		c.sendAttach(l, kept, a)
		return true
	})
	return nil
}

// halfLink is a link that only one peer has attached so far.
type halfLink struct {
	linkName
	by end
}

// answered returns the oldest link that one peer's attach answers, or nil. There
// can be several, if a client gives up on an attach and tries the name again.
func (s *session) answered(name linkName, by end) *link {
	key := halfLink{name, by.other()}
	if len(s.halfAttached[key]) == 0 {
		return nil
	}
	l := s.halfAttached[key][0]
	s.forgetHalf(key, l)
	return l
}

func (s *session) forgetHalf(key halfLink, l *link) {
	s.halfAttached[key] = slices.DeleteFunc(s.halfAttached[key], func(m *link) bool { return m == l })
	if len(s.halfAttached[key]) == 0 {
		delete(s.halfAttached, key)
	}
}

// termini returns the broker's end of l and the client's, as the current attach gives them.
func (c *conn) termini(sender end) (remote, local amqp.Value) {
	if sender == client {
		return c.fields[amqp.AttachTarget], c.fields[amqp.AttachSource]
	}
	return c.fields[amqp.AttachSource], c.fields[amqp.AttachTarget]
}

func (c *conn) newLink(s *session, name linkName) *link {
	c.links++
	s.live++
	remote, local := c.termini(name.sender)
	l := &link{
		linkName: name, id: strconv.Itoa(c.links), session: s,
		replyTo:     local.Field(amqp.TargetAddress).Text(),
		coordinator: remote.Kind() == amqp.Coordinator,
	}
	mode := c.fields[amqp.AttachSndSettleMode]
	l.unsettled = !mode.IsNull() && mode.Int() == amqp.SendUnsettled
	if !l.coordinator {
		address := remote.Field(amqp.SourceAddress).Text()
		l.Node = c.Dialect.Resolve(address)
		l.Address = address
	}
	l.Asked = c.Hop.Now()
	return l
}

func (c *conn) observeAttach(l *link, f *frame) wire.Action {
	var e *wire.Event
	switch {
	case f.from == client && l.forwarded[broker] == unopened:
		e = c.newEvent(wire.Other, client, "attach", l, canAttach|wire.CanThrottle)
	case f.from == broker && l.attaching != nil:
		e = c.newReply(l.attaching, l, canAttach)
		if remote, _ := c.termini(l.sender); remote.IsNull() {
			e.Refusal = wire.Failed // the detach that follows says why
		}
	default: // the broker began this link
		return wire.Action{}
	}
	if l.consumer() {
		e.Op = wire.Subscribe
		c.Dialect.Subscribe(&l.Node, e, f.Body)
	}
	a := c.observeInLine(e, l, f.from)
	if f.from == client {
		l.attaching = remember(e)
	}
	return a
}

func (c *conn) sendAttach(l *link, f *frame, a wire.Action) {
	switch {
	case a.Verb == wire.Drop:
		c.detachAtBroker(l)
	case answers(a.Verb):
		failure := c.code(a)
		c.observeForged(c.newReply(l.attaching, l, 0), failure)
		c.forceDetach(l, failure)
	default:
		if a.Shift != 0 {
			f.Body = c.Dialect.ShiftAttach(f.Body, a.Shift)
			f.raw = f.Append(nil)
		}
		c.pass(f)
		l.forwarded[f.from] = opened
	}
}

func (c *conn) detach(s *session, f *frame) {
	l := s.links[f.from][c.fields[amqp.DetachHandle].Uint()]
	if l == nil {
		c.passUnknown(f)
		return
	}
	c.leave(l, f.from)
	var a wire.Action
	if !l.forcedShut || !l.closed && f.from == client {
		a, l.close = c.observeClosing(f, l, wire.ScopeLink, l.closed, l.close, c.fields[amqp.DetachError])
		l.closed = true
	}
	if l.forcedShut {
		if f.from == client && l.forwarded[broker] != ended { // it gave up on an attach that was lost
			c.observeForged(c.newReply(l.close, l, 0), nil)
			c.detachAtClient(l, nil)
		}
		return
	}
	kept := f.clone()
	c.scheduleOnLink(l, f.from, a, fence, len(f.raw), func() bool {
		c.pass(kept)
		if l.forwarded[kept.from] = ended; l.forwarded[kept.from.other()] == ended {
			s.directions[l.sender].forgetLink(l)
		}
		return true
	})
}

// leave notes that a peer has given up its handle for l.
func (c *conn) leave(l *link, from end) {
	delete(l.session.links[from], l.handle[from])
	if l.left[from] = true; l.left[from.other()] {
		l.session.live--
	}
	if from == l.sender {
		c.abandonArriving(l)
	}
}

// observeLinkClosed observes a Close that no fault can touch, unless l has had one.
func (c *conn) observeLinkClosed(l *link, from end, native string, err amqp.Value, forged bool) {
	if !l.closed {
		l.closed = true
		e := c.newClose(from, native, l, wire.ScopeLink, err)
		e.Forged, e.OneWay = forged, from == client
		c.observe(e)
	}
}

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
	sender peerID
}

// link is one AMQP link. Its arrays are indexed by peerID.
type link struct {
	Node
	linkName
	id        string // in events
	session   *session
	handle    [2]uint32
	forwarded [2]lifecycle
	left      [2]bool   // that peer has sent detach
	lastHeld  [2]uint64 // the Seq of that peer's latest event that was delayed or held

	replyTo        string // the client's own address on it
	coordinator    bool   // its messages declare and discharge transactions
	wantsUnsettled bool   // the client asked for unsettled deliveries only

	credit           flowCounter
	syntheticWaiting int       // how many of the deliveries that wait for credit are the relay's own
	firstCount       uint32    // the sender's initial-delivery-count
	draining         bool      // the receiver's last flow asked for a drain
	arriving         *incoming // the delivery whose last frame is still to come
	sending          *delivery // the one whose last frame is still to go
	lastSize         int       // of the last message that was collected, as a guess at the next
	calls            map[string]*call

	// The client's requests, which the broker's replies refer to.
	attachRequest              *operation
	drainRequest, closeRequest *operation

	closed      bool // a Close has been observed
	forceClosed bool // the relay has ended it, and discards what still comes
}

func (l *link) receiver() peerID { return l.sender.other() }

func (l *link) place(from peerID) place {
	return place{int64(l.session.channel[from]), int64(l.handle[from])}
}

// consumer reports whether the client takes an entity's messages over l.
func (l *link) consumer() bool { return l.sender == broker && !l.Calls }

// gone reports whether a peer has detached l, ended its session or closed the connection.
func (c *conn) gone(l *link, e peerID) bool { return l.left[e] || c.peers[e].left }

func (c *conn) attach(s *session, f *frame) error {
	if s.openLinks >= maxLinks {
		return fmt.Errorf("attached more links to a session than the limit of %d", maxLinks)
	}
	x := &c.fields
	name := linkName{x[amqp.AttachName].Text(), f.from}
	if x[amqp.AttachRole].Bool() == amqp.RoleReceiver {
		name.sender = f.from.other()
	}
	l := s.takeHalfAttached(name, f.from)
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
	if l.forceClosed {
		return nil
	}
	a, queued := c.observeAttach(l, f), f.clone()
	c.scheduleOnLink(l, f.from, a, barrier, len(f.raw), func() bool {
		c.sendAttach(l, queued, a)
		return true
	})
	return nil
}

// halfLink is a link that only one peer has attached so far.
type halfLink struct {
	linkName
	by peerID
}

// takeHalfAttached removes and returns the oldest link that one peer's attach answers, or nil. There
// can be several, if a client gives up on an attach and tries the name again.
func (s *session) takeHalfAttached(name linkName, by peerID) *link {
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

// termini returns the broker's terminus and the client's, from the current attach.
func (c *conn) termini(sender peerID) (remote, local amqp.Value) {
	if sender == client {
		return c.fields[amqp.AttachTarget], c.fields[amqp.AttachSource]
	}
	return c.fields[amqp.AttachSource], c.fields[amqp.AttachTarget]
}

func (c *conn) newLink(s *session, name linkName) *link {
	c.linkCount++
	s.openLinks++
	remote, local := c.termini(name.sender)
	l := &link{
		linkName: name, id: strconv.Itoa(c.linkCount), session: s,
		replyTo:     local.Field(amqp.TargetAddress).Text(),
		coordinator: remote.Kind() == amqp.Coordinator,
	}
	mode := c.fields[amqp.AttachSndSettleMode]
	l.wantsUnsettled = !mode.IsNull() && mode.Int() == amqp.SendUnsettled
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
	case f.from == broker && l.attachRequest != nil:
		e = c.newReply(l.attachRequest, l, canAttach)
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
	a := c.observeInOrder(e, l, f.from)
	if f.from == client {
		l.attachRequest = newOperation(e)
	}
	return a
}

func (c *conn) sendAttach(l *link, f *frame, a wire.Action) {
	switch {
	case a.Verb == wire.Drop:
		c.detachAtBroker(l)
	case forgesAnswer(a.Verb):
		failure := c.errorFor(a)
		c.observeForged(c.newReply(l.attachRequest, l, 0), failure)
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
	if !l.forceClosed || !l.closed && f.from == client {
		a, l.closeRequest = c.observeClosing(f, l, wire.ScopeLink, l.closed, l.closeRequest, c.fields[amqp.DetachError])
		l.closed = true
	}
	if l.forceClosed {
		if f.from == client && l.forwarded[broker] != ended { // it gave up on an attach that was lost
			c.observeForged(c.newReply(l.closeRequest, l, 0), nil)
			c.detachAtClient(l, nil)
		}
		return
	}
	queued := f.clone()
	c.scheduleOnLink(l, f.from, a, barrier, len(f.raw), func() bool {
		c.pass(queued)
		l.forwarded[queued.from] = ended
		if l.forwarded[queued.from.other()] == ended {
			s.directions[l.sender].forgetLink(l)
		}
		return true
	})
}

// leave notes that a peer has given up its handle for l.
func (c *conn) leave(l *link, from peerID) {
	delete(l.session.links[from], l.handle[from])
	l.left[from] = true
	if l.left[from.other()] {
		l.session.openLinks--
	}
	if from == l.sender {
		c.abandonArriving(l)
	}
}

// observeLinkClosed observes a Close for l, unless it has had one. No fault can act on that
// event.
func (c *conn) observeLinkClosed(l *link, from peerID, native string, err amqp.Value, forged bool) {
	if !l.closed {
		l.closed = true
		e := c.newClose(from, native, l, wire.ScopeLink, err)
		e.Forged, e.OneWay = forged, from == client
		c.observe(e)
	}
}

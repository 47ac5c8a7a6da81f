package amqp091

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// openings counts the openings of channels, because delivery tags start again with each.
var openings atomic.Uint64

// channel is one opening of a channel.
type channel struct {
	id     uint16
	link   string
	serial uint64 // which of all openings it is
	opened bool   // the broker has said so
	calls  []call
	// lastNoWait is the last call that asked for no answer, in case the broker refuses it.
	lastNoWait call
	// gone says that it has closed, so its deliveries are back in their queues. Other connections read it.
	gone atomic.Bool
	// lastHeld is the Seq of the last event that was delayed or held, for each side.
	lastHeld [wire.Reply + 1]uint64
	// stuck says that a call or its answer was lost. Answers come in order, so the
	// client hears nothing more but a close.
	stuck bool
	// closes counts the closes that await their close-ok, of which closer is the client's.
	closes int
	closer uint64
	forced *forcedClose

	// queue is the last one declared, which an empty name stands for.
	queue      string
	lastEntity string

	consumers map[string]*consumer
	unsettled pendingList[delivery]
	// tagShift turns the broker's delivery tag into the client's.
	tagShift int64
	// tx is nil until tx.select.
	tx *transaction

	confirming bool
	// published and forwarded count the publishes as the client and the broker do.
	published, forwarded uint64
	unconfirmed          pendingList[publication]
}

func (s *session) openChannel(id uint16) {
	// To open one that is open is an error, and the broker will say so.
	if old := s.channels[id]; old == nil || old.closes > 0 || old.forced != nil && old.forced.told {
		s.channels[id] = &channel{id: id, link: strconv.Itoa(int(id)), serial: openings.Add(1)}
	}
}

func (ch *channel) tracked() int {
	n := len(ch.calls) + len(ch.consumers) + len(ch.unsettled.open()) + len(ch.unconfirmed.open())
	if ch.tx != nil {
		n += len(ch.tx.settled)
	}
	return n
}

// entity returns a name as a string, and allocates only when it changes.
func (ch *channel) entity(name []byte) string {
	if ch.lastEntity != string(name) {
		ch.lastEntity = string(name)
	}
	return ch.lastEntity
}

// closeChannel handles a channel.close from either peer.
func (s *session) closeChannel(d *direction, ch *channel, c *command) {
	e := wire.Event{Op: wire.Close, Scope: wire.ScopeLink, Side: d.side, Native: c.Name, Link: ch.link, Can: inTransit}
	if d == s.down {
		e.Refusal, e.Code = refusalOf(frame.Code(c.Number))
		e.Entity = ch.refusedEntity(c.Cause)
		s.refuseCalls(ch, wire.Event{Refusal: e.Refusal, Code: e.Code})
		if e.Items = ch.timedOut(c.Names[0], s.hop.Now()); e.Items != nil {
			e.Refusal, e.Entity = wire.LockLost, e.Items[0].Entity
		}
	}
	a := s.observeOn(ch, e)
	if d == s.up {
		ch.closer = s.event.Seq
	}
	if !s.intercept(d, ch, a) {
		ch.closes++
		ch.gone.Store(true)
		d.forward(c, a.Gate)
	}
}

// refusedEntity returns the queue or the exchange of the method that a close blames, if that is known.
func (ch *channel) refusedEntity(cause frame.Method) string {
	switch {
	case len(ch.calls) > 0 && ch.calls[0].method == cause:
		return ch.calls[0].entity
	case ch.lastNoWait.method == cause:
		return ch.lastNoWait.entity
	default:
		return ""
	}
}

// closeConnection handles the broker's connection.close, which is also the answer to the call that it blames.
func (s *session) closeConnection(ch *channel, c *command) {
	e := wire.Event{Op: wire.Close}
	e.Refusal, e.Code = refusalOf(frame.Code(c.Number))
	for _, id := range slices.Sorted(maps.Keys(s.channels)) {
		if other := s.channels[id]; len(other.calls) > 0 && other.calls[0].method == c.Cause {
			s.refuseCalls(other, e)
		}
	}
	if s.notice(s.down, ch, c, e) {
		s.closeChannels(e)
	}
}

// channelClosed handles a channel.close-ok. When two closes cross, each gets one.
func (s *session) channelClosed(d *direction, ch *channel, c *command) {
	if ch.closes == 1 {
		delete(s.channels, ch.id)
	}
	ch.closes = max(0, ch.closes-1)
	e := wire.Event{}
	if d == s.down && ch.closer != 0 {
		e = wire.Event{Op: wire.Close, Scope: wire.ScopeLink, Native: frame.ChannelClose.String(), Ref: ch.closer}
	}
	s.notice(d, ch, c, e)
}

// closeChannels observes the end of each channel when the broker's side closes
// the connection, because the socket may stay open for a while yet.
func (s *session) closeChannels(e wire.Event) {
	e.Side, e.Scope, e.Native = wire.Reply, wire.ScopeLink, frame.ConnectionClose.String()
	for _, id := range slices.Sorted(maps.Keys(s.channels))[1:] {
		e.Link = s.channels[id].link
		s.channels[id].gone.Store(true)
		s.observe(e)
	}
}

var consumerTimeout = regexp.MustCompile(`delivery acknowledgement on channel \d+ timed out\. Timeout value used: (\d{1,12}) ms`)

// timedOut lists the deliveries that the client held for too long, if that is
// why the broker closes the channel. One whose ack a fault dropped is not among them.
func (ch *channel) timedOut(why []byte, now time.Duration) (items []wire.Item) {
	found := consumerTimeout.FindSubmatch(why)
	if found == nil {
		return nil
	}
	ms, _ := strconv.ParseInt(string(found[1]), 10, 64)
	for _, e := range ch.unsettled.open() {
		if m := e.value; m.lock != "" && now-m.at >= time.Duration(ms)*time.Millisecond {
			items = append(items, wire.Item{Entity: m.entity, Message: m.id, Lock: m.lock})
		}
	}
	return items
}

// abilities adds to can what a message's own fields allow.
func (c *command) abilities(can wire.Ability) wire.Ability {
	if c.Timestamp != nil {
		return can | wire.CanShift
	}
	return can
}

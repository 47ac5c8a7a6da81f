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

// channelSerials numbers every channel that is opened. Lock names include that number, because
// delivery tags start again when a channel id is reused.
var channelSerials atomic.Uint64

// channel is the state of one channel, from its open to its close.
type channel struct {
	id     uint16
	link   string
	serial uint64 // from channelSerials
	opened bool   // the broker has sent open-ok
	calls  []call
	// lastNoWait is the last call that asked for no answer, in case the broker refuses it.
	lastNoWait call
	// closed says that it has closed, so its deliveries are back in their queues. Other connections read it.
	closed atomic.Bool
	// lastHeld is the Seq of the last event that was delayed or held, for each side.
	lastHeld [wire.Reply + 1]uint64
	// stuck says that a call or its answer was dropped. Answers come in order, so nothing more
	// is forwarded to the client on this channel, except a close.
	stuck bool
	// pendingCloses counts the closes that await their close-ok. clientCloseSeq is the Seq of
	// the client's close, or 0.
	pendingCloses  int
	clientCloseSeq uint64
	forced         *forcedClose

	// queue is the last one declared, which an empty name stands for.
	queue      string
	lastEntity string

	consumers map[string]*consumer
	unsettled pendingList[delivery]
	// ackWithheld says that a fault has kept a settlement from the broker, or made it late.
	ackWithheld bool
	// tagShift turns the broker's delivery tag into the client's.
	tagShift int64
	// tx is nil until tx.select.
	tx *transaction

	confirming bool
	// published and forwarded count the publishes as the client and the broker do.
	published, forwarded uint64
	unconfirmed          pendingList[pendingPublish]
}

func (s *session) openChannel(id uint16) {
	// To open one that is open is an error, and the broker will say so.
	if old := s.channels[id]; old == nil || old.pendingCloses > 0 || old.forced != nil && old.forced.brokerClosed {
		s.channels[id] = &channel{id: id, link: strconv.Itoa(int(id)), serial: channelSerials.Add(1)}
	}
}

func (ch *channel) tracked() int {
	n := len(ch.calls) + len(ch.consumers) + len(ch.unsettled.pending()) + len(ch.unconfirmed.pending())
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
	e := wire.Event{Op: wire.Close, Scope: wire.ScopeLink, Side: d.side, Native: c.Name, Link: ch.link, Can: canAlways}
	if d == s.toClient {
		e.Refusal, e.Code = refusalOf(frame.Code(c.Number))
		e.Entity = ch.refusedEntity(c.Cause)
		s.refuseCalls(ch, wire.Event{Refusal: e.Refusal, Code: e.Code})
		e.Items = ch.timedOut(c.Names[0], s.hop.Now())
		if e.Items != nil {
			e.Refusal, e.Entity = wire.LockLost, e.Items[0].Entity
		}
	}
	a := s.observeOn(ch, e)
	if d == s.toBroker {
		ch.clientCloseSeq = s.event.Seq
	}
	if !s.intercept(d, ch, a) {
		ch.pendingCloses++
		ch.closed.Store(true)
		d.forward(c, a.Gate)
	}
}

// refusedEntity returns the queue or the exchange of the method that caused a close, if that
// is known.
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

// closeConnection handles the broker's connection.close, which is also the answer to the call
// that caused it.
func (s *session) closeConnection(ch *channel, c *command) {
	e := wire.Event{Op: wire.Close}
	e.Refusal, e.Code = refusalOf(frame.Code(c.Number))
	for _, id := range slices.Sorted(maps.Keys(s.channels)) {
		if other := s.channels[id]; len(other.calls) > 0 && other.calls[0].method == c.Cause {
			s.refuseCalls(other, e)
		}
	}
	if s.relayOneWay(s.toClient, ch, c, e) {
		s.closeChannels(e)
	}
}

// handleCloseOk handles a channel.close-ok. When two closes cross, each gets one.
func (s *session) handleCloseOk(d *direction, ch *channel, c *command) {
	if ch.pendingCloses == 1 {
		delete(s.channels, ch.id)
	}
	ch.pendingCloses = max(0, ch.pendingCloses-1)
	e := wire.Event{}
	if d == s.toClient && ch.clientCloseSeq != 0 {
		e = wire.Event{Op: wire.Close, Scope: wire.ScopeLink, Native: frame.ChannelClose.String(), Ref: ch.clientCloseSeq}
	}
	s.relayOneWay(d, ch, c, e)
}

// closeChannels observes the end of each channel when the broker's side closes
// the connection, because the socket may stay open for a while yet.
func (s *session) closeChannels(e wire.Event) {
	e.Side, e.Scope, e.Native = wire.Reply, wire.ScopeLink, frame.ConnectionClose.String()
	for _, id := range slices.Sorted(maps.Keys(s.channels))[1:] {
		e.Link = s.channels[id].link
		s.channels[id].closed.Store(true)
		s.observe(e)
	}
}

var consumerTimeout = regexp.MustCompile(`delivery acknowledgement on channel \d+ timed out\. Timeout value used: (\d{1,12}) ms`)

// maxTransit is the longest that a delivery is taken to spend between the broker and the proxy.
const maxTransit = time.Second

// timedOut lists the deliveries that the client held for too long, if that is
// why the broker closes the channel. One whose ack a fault dropped is not among them.
//
// The broker starts its clock before the proxy sees a delivery, so the oldest may time out a little
// early. That is not assumed once an ack has been withheld, since the broker may mean that one.
func (ch *channel) timedOut(why []byte, now time.Duration) (items []wire.Item) {
	found := consumerTimeout.FindSubmatch(why)
	if found == nil {
		return nil
	}
	ms, _ := strconv.ParseInt(string(found[1]), 10, 64)
	timeout := time.Duration(ms) * time.Millisecond
	for _, e := range ch.unsettled.pending() {
		limit := timeout
		if items == nil && !ch.ackWithheld {
			limit -= min(maxTransit, timeout/4)
		}
		if m := e.value; m.lock != "" && now-m.at >= limit {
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

package amqp091

import (
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// maxTracked is how many calls, consumers and unacknowledged messages one channel may have.
const maxTracked = 1_000_000

// heartbeatsToNotice is how many heartbeat intervals a client may take to notice silence.
// The specification allows two, and a client that checks once in each needs a third.
const heartbeatsToNotice = 3

// session is one connection. Its methods turn commands into events and carry out
// the actions. They need mu, and neither wait nor write.
type session struct {
	*relay
	conn               protocols.Conn
	done               <-chan struct{}
	toBroker, toClient *direction // toward the broker, and toward the client

	// heartbeatEvery is half the agreed heartbeat interval, and frameMax the agreed frame size.
	heartbeatEvery, frameMax atomic.Int64

	mu sync.Mutex
	// channels holds the open ones. The connection's own calls are on channel 0.
	channels map[uint16]*channel
	// The client's capabilities.
	acceptsCancel, acceptsBlocked bool
	blind                         frame.Malformed
	ended                         *forcedEnd
	event                         wire.Event
	item                          [1]wire.Item
}

// check returns an error if the connection can no longer be decoded.
func (s *session) check(c *command) error {
	if s.blind != "" {
		return s.blind
	}
	if ch := s.channels[c.channel]; ch != nil && ch.tracked() > maxTracked {
		return frame.Malformed(fmt.Sprintf("a channel passes the limit of %d open calls, consumers and messages", maxTracked))
	}
	return nil
}

// goBlind stops decoding the connection, whose bytes then pass untouched. It takes mu itself.
func (s *session) goBlind(why frame.Malformed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blind == "" {
		s.blind = why
		s.heartbeatEvery.Store(0) // there is no telling where a heartbeat would fit
		s.conn.Blind(string(why))
	}
}

// markChannelsClosed notes that the connection is over. It takes mu itself.
func (s *session) markChannelsClosed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.channels {
		ch.closed.Store(true)
	}
}

// waitFor reports whether g opened before the connection was over. It needs no lock.
func (s *session) waitFor(g gate) bool {
	if g == nil {
		return true
	}
	select {
	case <-g:
		return true
	case <-s.done:
		return false
	}
}

// handle deals with one command. What it does not forward is lost.
func (s *session) handle(d *direction, c *command) {
	if d == s.toBroker && c.Method == frame.ChannelOpen && c.channel != 0 && s.ended == nil {
		s.openChannel(c.channel)
	}
	ch := s.channels[c.channel]
	switch {
	case s.ended != nil:
		s.handleAfterEnd(d, c)
	case c.kind == frame.TypeHeartbeat:
		d.wrote = true // so that keepAlive does not replace a heartbeat that a fault drops
		s.relayOneWay(d, s.channels[0], c, wire.Event{Op: wire.Heartbeat, Native: "heartbeat"})
	case ch == nil:
		s.onClosedChannel(d, c)
	case ch.forced != nil:
		s.handleWhileForceClosing(d, ch, c)
	case c.kind != frame.TypeMethod:
		d.forward(c, nil) // the content of an unknown method
	case c.Method == frame.ChannelClose && ch.id != 0:
		s.closeChannel(d, ch, c)
	case c.Method == frame.ChannelCloseOk && ch.id != 0:
		s.handleCloseOk(d, ch, c)
	case d == s.toClient && c.Method == frame.BasicCancelOk && s.finishCancel(ch, c):
	case ch.pendingCloses > 0 && (d == s.toBroker || !isConfirm(c)):
		d.forward(c, nil) // its receiver ignores it
	case d == s.toBroker:
		s.fromClient(ch, c)
	case !ch.stuck:
		s.fromBroker(ch, c)
	}
}

func (s *session) fromClient(ch *channel, c *command) {
	switch c.Method {
	case frame.BasicPublish:
		s.publish(ch, c)
	case frame.BasicAck, frame.BasicNack, frame.BasicReject:
		s.settle(ch, c)
	case frame.ConnectionTuneOk:
		heartbeat := time.Duration(c.Number) * time.Second
		s.heartbeatEvery.Store(int64(heartbeat / 2))
		s.frameMax.Store(int64(c.FrameMax))
		s.relayOneWay(s.toBroker, ch, c, wire.Event{Timeout: heartbeatsToNotice * heartbeat})
	case frame.ConnectionStartOk:
		capabilities := c.Properties.Table("capabilities")
		s.acceptsCancel = capabilities.Uint("consumer_cancel_notify") != 0
		s.acceptsBlocked = capabilities.Uint("connection.blocked") != 0
		s.call(ch, c)
	default:
		s.call(ch, c)
	}
}

func (s *session) fromBroker(ch *channel, c *command) {
	switch {
	case c.Method == frame.BasicDeliver:
		s.deliver(ch, c)
	case isConfirm(c):
		s.confirm(ch, c)
	case c.Method == frame.BasicReturn:
		s.handleReturn(ch, c)
	case c.Method == frame.BasicCancel:
		s.handleBrokerCancel(ch, c)
	case c.Method == frame.ConnectionClose:
		s.closeConnection(ch, c)
	case c.Method == frame.ConnectionTune && len(ch.calls) > 0:
		s.proposeHeartbeat(c)
		s.answer(ch, c)
	case (c.Role == frame.Answer || c.Method == frame.BasicGetOk) && len(ch.calls) > 0:
		s.answer(ch, c)
	default:
		s.relayOneWay(s.toClient, ch, c, wire.Event{})
	}
}

// proposeHeartbeat puts the scenario's interval in connection.tune, as its last field.
// RabbitMQ goes by whatever the client answers.
func (s *session) proposeHeartbeat(c *command) {
	if payload := c.frames[0].Payload(); s.heartbeat > 0 && len(payload) == tuneSize {
		binary.BigEndian.PutUint16(payload[tuneSize-2:], uint16(s.heartbeat/time.Second))
	}
}

// tuneSize is the length of connection.tune: its ids, channel-max, frame-max and heartbeat.
const tuneSize = 4 + 2 + 4 + 2

// relayOneWay observes a command that expects no answer, and carries out its action. e holds
// any further fields for the event. It reports whether the command is forwarded.
func (s *session) relayOneWay(d *direction, ch *channel, c *command, e wire.Event) bool {
	if e.Native == "" {
		e.Native = c.Name
	}
	if e.Link == "" {
		e.Link = ch.link
	}
	e.Side, e.OneWay, e.Can = d.side, d == s.toBroker, canAlways
	a := s.observeOn(ch, e)
	if s.intercept(d, ch, a) {
		return false
	}
	d.forward(c, a.Gate)
	return true
}

// observe records an event, which stays in s.event until the next.
func (s *session) observe(e wire.Event) wire.Action {
	s.event = e
	s.event.Tied = e.Link != ""
	if s.alarm.gate() != nil {
		s.event.Can &^= wire.CanBlock
	}
	s.conn.Observe(&s.event)
	a := s.event.Action
	if a.Verb == wire.Block {
		s.alarm.raise(a.Time)
		a.Verb = wire.Pass
	}
	return a
}

// observeOn is observe for an event that keeps its place in its channel's order.
func (s *session) observeOn(ch *channel, e wire.Event) wire.Action {
	e.Behind = ch.lastHeld[e.Side]
	a := s.observe(e)
	if a.Gate != nil {
		ch.lastHeld[e.Side] = s.event.Seq
	}
	return a
}

// observeForged records something that the proxy tells the client in the broker's place.
func (s *session) observeForged(e wire.Event) {
	e.Side, e.Forged = wire.Reply, true
	s.observe(e)
}

// items returns a list of one item, for the next event.
func (s *session) items(item wire.Item) []wire.Item {
	s.item[0] = item
	return s.item[:]
}

// intercept is the default handling of the verbs that stop an operation from being forwarded.
// It reports whether a has one of them.
func (s *session) intercept(d *direction, ch *channel, a wire.Action) bool {
	switch a.Verb {
	case wire.Disconnect:
		s.disconnect(d, a)
	case wire.Detach, wire.Refuse:
		s.forceClose(ch, closeReason{codeFor(ch, a, frame.PreconditionFailed), injected, d.failedMethod()}, a.Gate)
	case wire.Drop, wire.Fake:
	default:
		return false
	}
	return true
}

// failedMethod returns the client's method to name as the cause of a forced close: the current
// command, or the publish that it confirms. It is 0 for a delivery.
func (d *direction) failedMethod() frame.Method {
	switch {
	case d.side == wire.Request:
		return d.cmd.Method
	case isConfirm(&d.cmd):
		return frame.BasicPublish
	default:
		return 0
	}
}

// codeFor returns the error that an action closes ch with.
func codeFor(ch *channel, a wire.Action, usual frame.Code) frame.Code {
	if code := frame.ParseCode(a.Code); code != 0 {
		return code
	}
	if !ch.opened {
		return frame.ConnectionForced
	}
	return usual
}

func refusalOf(code frame.Code) (wire.Refusal, string) {
	switch code {
	case frame.Success, 0:
		return wire.Accepted, ""
	case frame.ResourceLocked:
		return wire.Conflict, code.String()
	default:
		return wire.Failed, code.String()
	}
}

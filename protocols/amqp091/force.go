package amqp091

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// injected is the reason that the client is given for a fault.
const injected = "injected by skewproxy"

// closeGrace is how long a client has to answer a forged connection.close.
const closeGrace = 30 * time.Second

// forcedClose is a channel that the proxy is closing. The broker's side goes
// first, so that the number is free by the time that the client can use it again.
type forcedClose struct {
	// pending is sent to the client once the broker has answered the close. brokerClosed says
	// that it has answered.
	pending      []byte
	brokerClosed bool
}

// forcedEnd is the state of a connection that the proxy has ended. Nothing is forwarded any
// more.
type forcedEnd struct {
	// answered is done when the client has answered a forged connection.close, or gone.
	answered context.Context
	answer   context.CancelFunc
}

// closeReason is the fields of a channel.close or a connection.close.
type closeReason struct {
	code frame.Code
	text string
	// cause is the client's method that failed, or 0.
	cause frame.Method
}

// normalClose is what the broker is told when the proxy closes something.
var normalClose = closeReason{code: frame.Success, text: injected}

// omitsCause reports whether RabbitMQ would name no method: for a shutdown, a
// refused login, or a crash once the connection is open.
func (r closeReason) omitsCause() bool {
	login := r.cause == frame.ConnectionStartOk || r.cause == frame.ConnectionSecureOk
	return login || r.code == frame.ConnectionForced || r.code == frame.InternalError && r.cause != frame.ConnectionOpen
}

// frame builds the close as RabbitMQ does.
func (r closeReason) frame(channel uint16) []byte {
	if r.code != frame.Success {
		r.text = r.code.String() + " - " + r.text
	}
	if r.omitsCause() {
		r.cause = 0
	}
	if channel == 0 {
		return frame.Build(0, frame.ConnectionClose, r.code, r.text, r.cause)
	}
	return frame.Build(channel, frame.ChannelClose, r.code, r.text, r.cause)
}

// forceClose closes ch toward both peers when g opens, or the whole connection if
// the error is a hard one or ch is not open.
func (s *session) forceClose(ch *channel, why closeReason, g gate) {
	e := wire.Event{Refusal: wire.Failed, Code: why.code.String(), Forged: true}
	s.refuseCalls(ch, e)
	e.Op = wire.Close
	if why.code.Hard() || !ch.opened {
		e.Native = frame.ConnectionClose.String()
		s.observeForged(e)
		s.closeChannels(e)
		s.forceCloseConnection(why, g)
		return
	}
	e.Scope, e.Native, e.Link = wire.ScopeLink, frame.ChannelClose.String(), ch.link
	s.observeForged(e)
	ch.forced = &forcedClose{pending: why.frame(ch.id)}
	ch.closed.Store(true)
	s.toBroker.send(ch.id, g, normalClose.frame(ch.id))
}

// handleWhileForceClosing discards a channel's commands until each peer has answered the
// proxy's close. If a peer sent its own close meanwhile, that is answered too.
func (s *session) handleWhileForceClosing(d *direction, ch *channel, c *command) {
	f := ch.forced
	switch {
	case c.Method == frame.ChannelClose && d == s.toClient:
		s.toBroker.send(ch.id, nil, frame.Build(ch.id, frame.ChannelCloseOk))
	case c.Method == frame.ChannelClose:
		f.pending = append(f.pending, frame.Build(ch.id, frame.ChannelCloseOk)...)
	case c.Method == frame.ChannelCloseOk && d == s.toClient:
		f.brokerClosed = true
	case c.Method == frame.ChannelCloseOk && f.brokerClosed:
		delete(s.channels, ch.id)
	}
	if f.brokerClosed && f.pending != nil {
		s.toClient.send(ch.id, nil, f.pending)
		f.pending = nil
	}
}

// forceCloseConnection sends each peer a connection.close, after all that is queued for it.
func (s *session) forceCloseConnection(why closeReason, g gate) {
	s.end()
	s.toBroker.sendLast(g, normalClose.frame(0))
	s.toClient.sendLast(g, why.frame(0))
}

func (s *session) end() {
	if s.ended == nil {
		s.ended = &forcedEnd{}
		s.ended.answered, s.ended.answer = context.WithCancel(context.Background())
		s.heartbeatEvery.Store(0)
	}
}

// isEnded reports whether the proxy has ended the connection. It takes mu itself.
func (s *session) isEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended != nil
}

func (s *session) handleAfterEnd(d *direction, c *command) {
	switch {
	case d == s.toClient && c.Method == frame.ConnectionCloseOk:
		d.afterCommand = stopReading // the broker now waits for its peer to hang up
	case d == s.toClient:
	case c.Method == frame.ConnectionClose:
		s.toClient.send(0, nil, frame.Build(0, frame.ConnectionCloseOk))
	case c.Method == frame.ConnectionCloseOk:
		s.ended.answer()
		if len(s.channels) == 1 { // until a connection is open, RabbitMQ may not answer a close
			d.afterCommand = stopReading
		}
	}
}

func stopReading(context.Context) error { return io.EOF }

// finishForcedClose finishes a direction of a connection that the proxy has ended, after
// its reader met err. Like RabbitMQ, the proxy hangs up on the client as soon as
// that has answered the close, and no sooner.
func (d *direction) finishForcedClose(ctx context.Context, err error) error {
	if d.side == wire.Request {
		d.s.ended.answer()
	}
	if err := d.drain(ctx); err != nil {
		return err
	}
	if d.side == wire.Request && !errors.Is(err, io.EOF) {
		return err
	}
	answered, cancel := context.WithTimeout(d.s.ended.answered, closeGrace)
	defer cancel()
	return d.stall(ctx, answered.Done())
}

// disconnect cuts the connection, after all that d has forwarded or is holding back.
func (s *session) disconnect(d *direction, a wire.Action) {
	d.afterCommand = func(ctx context.Context) error {
		if err := d.drain(ctx); err != nil {
			return err
		}
		if a.Gate != nil {
			if err := d.stall(ctx, a.Gate); err != nil {
				return err
			}
		}
		if err := d.in.Flush(); err != nil {
			return err
		}
		s.mu.Lock()
		s.end()
		s.ended.answer()
		s.mu.Unlock()
		s.conn.Cut(a.How)
		return nil
	}
}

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
	// word is what the client is yet to be sent.
	word []byte
	told bool
}

// ending is a connection that the proxy has ended. Nothing passes any more.
type ending struct {
	// answered is done when the client has answered a forged connection.close, or gone.
	answered context.Context
	answer   context.CancelFunc
}

func closeFrame(channel uint16, m frame.Method, code frame.Code, why string) []byte {
	const noClass, noMethod = uint16(0), uint16(0)
	if code != frame.Success {
		why = code.String() + " - " + why
	}
	return frame.Build(channel, m, code, why, noClass, noMethod)
}

// force closes ch toward both peers when g opens, or the whole connection if
// the error is a hard one or ch is not open.
func (s *session) force(ch *channel, code frame.Code, why string, g gate) {
	e := wire.Event{Refusal: wire.Failed, Code: code.String(), Forged: true}
	s.refuseCalls(ch, e)
	if e.Op = wire.Close; code.Hard() || !ch.opened {
		e.Native = frame.ConnectionClose.String()
		s.forged(e)
		s.closeChannels(e)
		s.forceConnection(code, why, g)
		return
	}
	e.Scope, e.Native, e.Link = wire.ScopeLink, frame.ChannelClose.String(), ch.link
	s.forged(e)
	ch.forced = &forcedClose{word: closeFrame(ch.id, frame.ChannelClose, code, why)}
	s.up.send(ch.id, g, closeFrame(ch.id, frame.ChannelClose, frame.Success, why))
}

// whileForced swallows a channel's commands until each peer has answered its
// close. A peer's own close may have crossed it, and is answered too.
func (s *session) whileForced(d *direction, ch *channel, c *command) {
	f := ch.forced
	switch {
	case c.Method == frame.ChannelClose && d == s.down:
		s.up.send(ch.id, nil, frame.Build(ch.id, frame.ChannelCloseOk))
	case c.Method == frame.ChannelClose:
		f.word = append(f.word, frame.Build(ch.id, frame.ChannelCloseOk)...)
	case c.Method == frame.ChannelCloseOk && d == s.down:
		f.told = true
	case c.Method == frame.ChannelCloseOk && f.told:
		delete(s.channels, ch.id)
	}
	if f.told && f.word != nil {
		s.down.send(ch.id, nil, f.word)
		f.word = nil
	}
}

// forceConnection sends each peer a connection.close, behind all that is under way to it.
func (s *session) forceConnection(code frame.Code, why string, g gate) {
	s.end()
	s.up.sendLast(g, closeFrame(0, frame.ConnectionClose, frame.Success, why))
	s.down.sendLast(g, closeFrame(0, frame.ConnectionClose, code, why))
}

func (s *session) end() {
	if s.ended == nil {
		s.ended = &ending{}
		s.ended.answered, s.ended.answer = context.WithCancel(context.Background())
		s.pulse.Store(0)
	}
}

// isEnded takes mu itself.
func (s *session) isEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended != nil
}

func (s *session) whileEnded(d *direction, c *command) {
	switch {
	case d == s.down:
	case c.Method == frame.ConnectionClose:
		s.down.send(0, nil, frame.Build(0, frame.ConnectionCloseOk))
	case c.Method == frame.ConnectionCloseOk:
		s.ended.answer()
	}
}

// linger finishes a direction of a connection that the proxy has ended, after
// its reader met err. The broker hangs up at once, but the client must not see
// that before it has answered.
func (d *direction) linger(ctx context.Context, err error) error {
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

// disconnect cuts the connection, after all that d has passed or is keeping.
func (s *session) disconnect(d *direction, a wire.Action) {
	d.next = func(ctx context.Context) error {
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

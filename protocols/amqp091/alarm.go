package amqp091

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// alarm is a resource alarm, over all the connections of a client.
type alarm struct{ clears atomic.Pointer[chan struct{}] }

// gate returns a channel that is closed when the alarm clears, or nil if there is no alarm.
func (a *alarm) gate() gate {
	if clears := a.clears.Load(); clears != nil {
		return *clears
	}
	return nil
}

func (a *alarm) raise(lasts time.Duration) {
	clears := make(chan struct{})
	if a.clears.CompareAndSwap(nil, &clears) && lasts < wire.Forever {
		time.AfterFunc(lasts, func() {
			a.clears.Store(nil)
			close(clears)
		})
	}
}

// blockIfAlarmed does what RabbitMQ does to a connection that publishes during
// an alarm: it holds the publish back, and reads nothing more until the alarm clears.
func (s *session) blockIfAlarmed(ch *channel) {
	clears := s.alarm.gate()
	if clears == nil {
		return
	}
	s.toBroker.send(ch.id, clears, nil)
	s.notifyBlocked(frame.ConnectionBlocked, "low on memory")
	s.toBroker.afterCommand = func(ctx context.Context) error {
		if err := s.toBroker.stall(ctx, clears); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notifyBlocked(frame.ConnectionUnblocked)
		return nil
	}
}

func (s *session) notifyBlocked(m frame.Method, fields ...any) {
	if s.acceptsBlocked && s.ended == nil {
		s.observeForged(wire.Event{Native: m.String()})
		s.toClient.send(0, nil, frame.Build(0, m, fields...))
	}
}

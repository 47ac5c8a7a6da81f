package runner

import (
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// forwardTime is how long an operation is given to pass through the proxy before a
// signal ends its client: a settlement reaches the broker, and a delivery its handler.
const forwardTime = 20 * time.Millisecond

// carryOutSignal hears every event, with the engine locked and before the event is
// forwarded. So a client that is to be killed or paused is frozen here, and can't
// act on the operation. The rest is done once the engine is free.
func (s *session) carryOutSignal(e *wire.Event) {
	if e.Kind != wire.Traffic || e.Action.Signal == "" || len(e.Faults) == 0 || e.Client >= len(s.clients) {
		return
	}
	c := s.clients[e.Client]
	c.mu.Lock()
	defer c.mu.Unlock()
	in := c.current
	if in == nil || in.reaped {
		return
	}
	if e.Action.Signal != wire.SignalPause {
		in.doomed.Store(true)
	}
	if e.Action.Signal != wire.SignalStop {
		in.Halt()
	}
	signalled := wire.Event{Kind: wire.Signalled, Ref: e.Seq, Action: wire.Action{Signal: e.Action.Signal, Pause: e.Action.Pause}}
	in.signals.Go(func() { c.signal(in, signalled) })
}

func (c *client) signal(in *instance, e wire.Event) {
	action := e.Action
	c.observe(&e)
	if action.Signal != wire.SignalStop {
		in.Pause()
	}
	switch action.Signal {
	case wire.SignalPause:
		select {
		case <-time.After(action.Pause):
		case <-in.Done():
		case <-c.stopping:
		}
		in.Resume()
	case wire.SignalKill:
		time.Sleep(forwardTime)
		in.Kill()
	case wire.SignalStop:
		time.Sleep(forwardTime)
		in.Shutdown(action.Pause)
	}
}

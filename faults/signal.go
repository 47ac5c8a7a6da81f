package faults

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"kill-client", "Kills the client's process with SIGKILL at an operation, and starts it again.", func() Fault {
		return &killClient{}
	}})
	Register(Type{"pause-client", "Freezes the client's process with SIGSTOP at an operation, as a long garbage collection would.", func() Fault {
		return &pauseClient{Time: 5 * time.Second}
	}})
	Register(Type{"stop-client", "Sends the client's process SIGTERM at an operation, as a deployment does, and starts it again once it has exited.", func() Fault {
		return &stopClient{Grace: 30 * time.Second}
	}})
}

// processFault is embedded in the faults that signal a client's process. They do not change
// the operation, so they apply to any event that the relay lets faults act on.
type processFault struct{ sided }

func (s processFault) Applies(e *wire.Event) bool { return e.Can != 0 && onSide(e, s.Side) }

// Once tells the scenario reader that a match with no count means the first operation only.
func (processFault) Once() {}

// Signals tells the scenario reader that the fault needs a process that skewproxy started.
func (processFault) Signals() {}

type killClient struct{ processFault }

func (*killClient) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Signal: wire.SignalKill}
}

type pauseClient struct {
	processFault
	Time time.Duration `yaml:"time" doc:"How long the process stays frozen."`
}

func (p *pauseClient) Validate() error {
	if p.Time <= 0 {
		return errors.New("time: write a time above 0")
	}
	return nil
}

func (p *pauseClient) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Signal: wire.SignalPause, Pause: p.Time}
}

type stopClient struct {
	processFault
	Grace time.Duration `yaml:"grace" doc:"How long the process has to exit before it is killed."`
}

func (s *stopClient) Validate() error {
	if s.Grace <= 0 {
		return errors.New("grace: write a time above 0, or use kill-client")
	}
	return nil
}

func (s *stopClient) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Signal: wire.SignalStop, Pause: s.Grace}
}

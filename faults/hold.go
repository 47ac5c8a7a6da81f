package faults

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"hold", "Holds an operation until another has happened, which forces a race.", func() Fault {
		return &hold{AtMost: 30 * time.Second}
	}})
}

type hold struct {
	sided
	Until   *match.Condition `yaml:"until" doc:"What must happen first. A hold that gives up waiting for it has not fired."`
	AtMost  time.Duration    `yaml:"at_most" doc:"When to give up and let the operation go."`
	Outlive bool             `yaml:"outlive" doc:"Send a held request on even if the client has closed its connection meanwhile, as a network can."`
}

func (h *hold) Validate() error {
	if h.AtMost == 0 {
		return errors.New("at_most: write a time above 0")
	}
	return nil
}

func (h *hold) Applies(e *wire.Event) bool {
	return h.allows(e, wire.CanDelay) && (!h.Outlive || e.Can.Has(wire.CanOutlive))
}

func (h *hold) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Held: true, Outlives: h.Outlive}
}

// Awaits tells the engine what ends the hold.
func (h *hold) Awaits() (*match.Condition, time.Duration) { return h.Until, h.AtMost }

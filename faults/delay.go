package faults

import (
	"errors"
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"delay", "Holds an operation back for a time.", func() Fault { return &delay{} }})
}

type delay struct {
	sided
	By Span `yaml:"by" required:"true" doc:"How long: a duration, or a range such as 1ms..20ms."`
}

func (d *delay) Validate() error {
	if d.By.Min < 0 {
		return errors.New("by: a delay can't be negative; write 0 or more")
	}
	return nil
}

func (d *delay) Applies(e *wire.Event) bool { return d.allows(e, wire.CanDelay) }

func (d *delay) Decide(_ *wire.Event, rng *rand.Rand) wire.Action {
	return wire.Action{Delay: d.By.Draw(rng)}
}

// MayBeZero tells the engine that the fault has fired even when its amount is 0.
func (*delay) MayBeZero() {}

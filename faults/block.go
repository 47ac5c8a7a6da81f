package faults

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"block", "Raises a resource alarm, from the matched operation on: the broker takes no more publishes.", func() Fault { return &block{} }})
}

type block struct {
	Lasts time.Duration `yaml:"lasts" doc:"How long the alarm lasts. Left out, it never clears."`
}

func (*block) Applies(e *wire.Event) bool { return e.Can.Has(wire.CanBlock) }

func (b *block) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Block, Time: cmp.Or(b.Lasts, wire.Forever)}
}

package faults

import (
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"drop", "Loses an operation. Where replies are ordered, nothing more comes on that connection.", func() Fault { return &drop{} }})
}

type drop struct{ sided }

func (d *drop) Applies(e *wire.Event) bool { return d.allows(e, wire.CanDrop) }

func (*drop) Decide(*wire.Event, *rand.Rand) wire.Action { return wire.Action{Verb: wire.Drop} }

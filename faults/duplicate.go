package faults

import (
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"duplicate", "Delivers an operation twice.", func() Fault { return &duplicate{} }})
}

type duplicate struct{ sided }

func (d *duplicate) Applies(e *wire.Event) bool { return d.allows(e, wire.CanDuplicate) }

func (*duplicate) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Duplicate}
}

package faults

import (
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"disconnect", "Ends the connection at an operation, which is lost.", func() Fault {
		return &disconnect{How: wire.ByReset}
	}})
}

type disconnect struct {
	sided
	How wire.How `yaml:"how" doc:"With a TCP reset, an orderly close, or silence: nothing more passes and nobody is told."`
}

func (d *disconnect) Applies(e *wire.Event) bool { return d.allows(e, wire.CanDisconnect) }

func (d *disconnect) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Disconnect, How: d.How}
}

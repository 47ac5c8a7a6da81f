package faults

import (
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"error", "Answers with the protocol's own error. On the reply side, the broker has done the work all the same.", func() Fault { return &refuse{} }})
}

type refuse struct {
	sided
	Code string `yaml:"code" doc:"The error's name or number. Left out, the protocol's usual transient error."`
}

func (r *refuse) Applies(e *wire.Event) bool { return r.allows(e, wire.CanRefuse) }

func (r *refuse) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Refuse, Code: r.Code}
}

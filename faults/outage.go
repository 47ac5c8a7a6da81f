package faults

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"outage", "Takes the broker away for a time, or the node that match.node names: it ends its connections and refuses new ones.", func() Fault {
		return &outage{Time: 5 * time.Second, How: wire.ByReset}
	}})
}

type outage struct {
	sided
	Time time.Duration `yaml:"time" doc:"How long it lasts, from the operation that it fires on, which is lost. Unless the match has a count, it fires once."`
	How  wire.How      `yaml:"how" doc:"Whether connections end with a reset, as at a crash, or with an orderly close, as at a shutdown."`
}

func (o *outage) Validate() error {
	if o.Time <= 0 {
		return errors.New("time: write a time above 0")
	}
	if o.How == wire.BySilence {
		return errors.New("how: write reset or close; for silence, use disconnect")
	}
	return nil
}

func (o *outage) Applies(e *wire.Event) bool { return o.allows(e, wire.CanDisconnect) }

func (o *outage) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Disconnect, How: o.How, Outage: o.Time}
}

// Once tells the scenario reader that a match with no count means the first operation only.
func (*outage) Once() {}

package faults

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"outage", "Takes the broker away for a time, or the node that match.node names: it ends its connections and refuses new ones.", func() Fault {
		return &outage{Time: 5 * time.Second}
	}})
}

type outage struct {
	sided
	Time time.Duration `yaml:"time" doc:"How long it lasts, from the operation that it fires on, which is lost. Unless the match has a count, it fires once."`
}

func (o *outage) Validate() error {
	if o.Time <= 0 {
		return errors.New("time: write a time above 0")
	}
	return nil
}

func (o *outage) Applies(e *wire.Event) bool { return o.allows(e, wire.CanDisconnect) }

func (o *outage) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Disconnect, How: wire.ByReset, Outage: o.Time}
}

// Once tells the scenario reader that a match with no count means the first operation only.
func (*outage) Once() {}

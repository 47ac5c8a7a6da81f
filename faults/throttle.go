package faults

import (
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"throttle", "Tells the client to back off, in the protocol's own way.", func() Fault {
		return &throttle{Time: Span{time.Second, time.Second}}
	}})
}

type throttle struct {
	Time    Span `yaml:"time" doc:"How long the client is told to wait, where the protocol can say: a duration or a range. It may be negative."`
	Mute    bool `yaml:"mute" doc:"Read nothing from the connection meanwhile, as a Kafka broker does."`
	CutWait bool `yaml:"cut_wait" doc:"Make matching polls return at once, so that a rare race gets thousands of tries."`
}

// Applies accepts either side, because some protocols throttle by refusing the request and
// others by marking the reply.
func (*throttle) Applies(e *wire.Event) bool { return e.Can.Has(wire.CanThrottle) }

func (t *throttle) Decide(_ *wire.Event, rng *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Throttle, Time: t.Time.Draw(rng), Mute: t.Mute}
}

func (t *throttle) Prepare(e *wire.Event) {
	if t.CutWait && e.Can.Has(wire.CanHurry) {
		e.Action.Hurry = true
	}
}

package faults

import (
	"errors"
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "delay-etag",
		Summary: "Makes the client's view of ETags old, or its conditional writes land late.",
		New:     func() Fault { return &delayETag{} },
	})
}

// delayETag widens the gap between reading an ETag and making a write that is conditional on
// it. Another client's write in that gap makes the ETag stale.
type delayETag struct {
	Read  Span `yaml:"read" doc:"How old a listing or another read of ETags is when it reaches the client."`
	Write Span `yaml:"write" doc:"How long a conditional write takes to reach the broker."`
}

// Validate refuses a fault that would do nothing.
func (d *delayETag) Validate() error {
	if d.Read.Max == 0 && d.Write.Max == 0 {
		return errors.New("needs read or write, such as write: 500ms")
	}
	return nil
}

// Applies accepts replies that show ETags, and requests that are conditional on one.
func (d *delayETag) Applies(e *wire.Event) bool {
	return e.Can.Has(wire.CanAge|wire.CanDelay) && d.span(e).Max > 0
}

// Decide delays the event. A span may start below 0, and the delays of several faults add up,
// so a negative draw must not shorten the others.
func (d *delayETag) Decide(e *wire.Event, rng *rand.Rand) wire.Action {
	return wire.Action{Delay: max(0, d.span(e).Draw(rng))}
}

func (d *delayETag) span(e *wire.Event) Span {
	if e.Side == wire.Reply {
		return d.Read
	}
	return d.Write
}

// MayBeZero tells the engine that the fault has fired even when its amount is 0.
func (*delayETag) MayBeZero() {}

package faults

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func TestDelayETag(t *testing.T) {
	const aging = wire.CanAge | wire.CanDelay
	read, write := Span{time.Second, time.Second}, Span{time.Minute, time.Minute}
	listing := wire.Event{Op: wire.List, Side: wire.Reply, Can: aging}
	conditional := wire.Event{Op: wire.Claim, Side: wire.Request, Can: aging}
	for _, c := range []struct {
		name  string
		fault delayETag
		event wire.Event
		want  time.Duration
	}{
		{"read ages a listing", delayETag{Read: read, Write: write}, listing, time.Second},
		{"write delays a conditional write", delayETag{Read: read, Write: write}, conditional, time.Minute},
		{"read spares writes", delayETag{Read: read}, conditional, 0},
		{"write spares listings", delayETag{Write: write}, listing, 0},
		{"a write with no condition is spared", delayETag{Write: write}, wire.Event{Op: wire.Claim, Side: wire.Request, Can: wire.CanDelay}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			if applies := c.fault.Applies(&c.event); applies != (c.want > 0) {
				t.Fatalf("Applies = %v", applies)
			}
			if c.want > 0 && c.fault.Decide(&c.event, nil).Delay != c.want {
				t.Errorf("got %+v, want a delay of %s", c.fault.Decide(&c.event, nil), c.want)
			}
		})
	}
	if new(delayETag).Validate() == nil {
		t.Error("a fault with neither read nor write is accepted")
	}
}

func TestDelayETagTakesNegativeSpansAsNoDelay(t *testing.T) {
	conditional := wire.Event{Op: wire.Claim, Side: wire.Request, Can: wire.CanAge | wire.CanDelay}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, write := range []Span{{-5 * time.Second, -5 * time.Second}, {-5 * time.Second, time.Second}} {
		fault := delayETag{Write: write}
		if err := fault.Validate(); err != nil {
			t.Errorf("%v is refused, so a stored scenario no longer opens: %v", write, err)
		}
		for range 20 {
			if fault.Applies(&conditional) && fault.Decide(&conditional, rng).Delay < 0 {
				t.Fatalf("%v gave a negative delay", write)
			}
		}
	}
}

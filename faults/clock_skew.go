package faults

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"clock-skew", "Shifts every time on the wire, both ways, as if the client's clock were wrong.", func() Fault { return &clockSkew{} }})
}

type clockSkew struct {
	ClientBehind time.Duration `yaml:"client_behind" signed:"true" doc:"How far the client's clock is behind the broker's. Negative means ahead."`
	Drift        drift         `yaml:"drift" signed:"true" doc:"How fast it falls further behind: 100ms/s, 1s/m or 10%. A duration alone is per second."`
}

func (*clockSkew) Applies(e *wire.Event) bool { return e.Can.Has(wire.CanShift) }

// Decide makes the broker's times look late to the client, and the client's look
// early to the broker.
func (c *clockSkew) Decide(e *wire.Event, _ *rand.Rand) wire.Action {
	behind := c.ClientBehind + time.Duration(float64(e.At)*float64(c.Drift))
	if e.Side == wire.Request {
		return wire.Action{Shift: -behind}
	}
	return wire.Action{Shift: behind}
}

// drift is seconds lost per second.
type drift float64

const maxDrift = 1000

func (d drift) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s/s", time.Duration(float64(d)*float64(time.Second))), nil
}

func (d *drift) UnmarshalText(text []byte) error {
	rate, err := parseDrift(string(text))
	if err != nil || !(math.Abs(rate) <= maxDrift) {
		return fmt.Errorf("%q is not a drift; write one like 100ms/s, 1s/m or 10%%", text)
	}
	*d = drift(rate)
	return nil
}

func parseDrift(text string) (float64, error) {
	if rate, err := settings.ParseNumber(text); err == nil {
		return rate, nil
	}
	amount, period, found := strings.Cut(text, "/")
	lost, err := units.ParseDuration(amount)
	if err != nil || !found {
		return lost.Seconds(), err
	}
	per, err := units.ParseDuration(period)
	if err != nil {
		per, err = units.ParseDuration("1" + period)
	}
	return lost.Seconds() / per.Seconds(), err
}

// MayBeZero tells the engine that the fault has fired even when its amount is 0.
func (*clockSkew) MayBeZero() {}

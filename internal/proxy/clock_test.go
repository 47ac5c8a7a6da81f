package proxy

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

func TestTheTrueExpiryLiesWithinTheEstimate(t *testing.T) {
	const second = time.Second
	type sample struct{ from, to time.Duration }
	for name, c := range map[string]struct {
		local        bool
		ahead        time.Duration
		samples      []sample // round the moment that the broker stamped
		until, slack time.Duration
	}{
		"a local broker":        {true, 0, nil, 15 * second, 0},
		"no evidence":           {false, 0, nil, 15 * second, wire.Forever},
		"a round trip":          {false, 30 * second, []sample{{-second, second}}, 14 * second, 2 * second},
		"two that narrow it":    {false, -30 * second, []sample{{-second, 5 * second}, {-5 * second, 0}}, 14 * second, second},
		"only an upper bound":   {false, -10 * second, []sample{{-wire.Forever, second}}, 5 * second, 11 * second},
		"ahead, with one bound": {false, 30 * second, []sample{{-wire.Forever, 0}}, 15 * second, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			run := engine.New(report.About{}, new(trace.Window))
			clock := newClock("p", c.local, run)
			for _, s := range c.samples {
				clock.Learn(time.Now().Add(c.ahead), s.from, s.to)
			}
			until, slack := clock.Until(time.Now().Add(c.ahead + 15*second))
			if until != c.until || slack != c.slack {
				t.Errorf("%s: until %s with slack %s, want %s and %s", name, until, slack, c.until, c.slack)
			}
			if recorded := len(run.Verdict(nil).Clocks) == 1; recorded == c.local {
				t.Errorf("%s: the estimate is recorded: %t", name, recorded)
			}
		})
	}
}

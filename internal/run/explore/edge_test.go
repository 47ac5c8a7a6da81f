package explore

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/assertions"
)

// search probes until the chart has no more to ask, and returns it with its number of rounds.
func search(t rapid.TB, axis Axis, parallel int, client func(int64) assertions.Verdict) (*chart, int) {
	c := &chart{axis, map[int64]score{}}
	for rounds := 0; ; rounds++ {
		values := c.next(parallel)
		if len(values) == 0 {
			return c, rounds
		}
		for _, value := range values {
			if value < axis.low || value > axis.high || rounds > 200 {
				t.Fatalf("round %d probes %d", rounds, value)
			}
			c.add(value, client(value))
		}
	}
}

func passesIf(ok bool) assertions.Verdict {
	if ok {
		return assertions.Pass
	}
	return assertions.Fail
}

func TestAnEdgeIsFoundAndConfirmedEitherWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		axis := Axis{low: -100, high: rapid.Int64Range(1, 1e6).Draw(t, "high"), precision: rapid.Int64Range(1, 50).Draw(t, "precision")}
		limit, rising := rapid.Int64Range(axis.low, axis.high-1).Draw(t, "limit"), rapid.Bool().Draw(t, "rising")
		c, _ := search(t, axis, rapid.IntRange(1, 16).Draw(t, "parallel"), func(v int64) assertions.Verdict { return passesIf(v <= limit == rising) })
		edges := c.edges()
		if len(edges) != 1 {
			t.Fatalf("edges %v", edges)
		}
		good, bad := edges[0].good(), edges[0].bad()
		if low, high := min(good, bad), max(good, bad); low > limit || high <= limit || high-low > axis.precision || good < bad != rising {
			t.Fatalf("edge %v around %d", edges[0], limit)
		}
		if c.scores[good].passes < confirmations || c.scores[bad].failures < confirmations {
			t.Fatalf("unconfirmed: %v and %v", c.scores[good], c.scores[bad])
		}
	})
}

func TestASearchEndsWhateverTheClientDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		verdicts := rapid.SampledFrom([]assertions.Verdict{assertions.Pass, assertions.Fail, assertions.Inconclusive})
		c, _ := search(t, Axis{high: 60, precision: 2}, 4, func(int64) assertions.Verdict { return verdicts.Draw(t, "verdict") })
		for _, e := range c.edges() {
			if !c.sound(e.good()) || !c.fails(e.bad()) {
				t.Fatalf("edge %v of %v", e, c.scores)
			}
		}
	})
}

func TestASoundStretchHasTwoEdges(t *testing.T) {
	c, _ := search(t, Axis{low: -60, high: 60, precision: 1}, 6, func(v int64) assertions.Verdict { return passesIf(v >= -20 && v <= 10) })
	if got := c.edges(); len(got) != 2 || !slices.Equal(got[0], edge{-20, -21}) || !slices.Equal(got[1], edge{10, 11}) {
		t.Errorf("edges %v", got)
	}
}

func TestAMinuteOfSkewTakesFourRounds(t *testing.T) {
	axis, _ := ParseAxis("skew=0s..60s", "")
	if _, rounds := search(t, axis, 6, func(v int64) assertions.Verdict { return passesIf(v < 100) }); rounds != 4 {
		t.Errorf("%d rounds", rounds)
	}
}

func TestParseAxis(t *testing.T) {
	for _, c := range []struct{ text, precision, want string }{
		{"skew=0s..60s", "", "0s 1m0s 600ms"},
		{"skew=-1.25s..1 min", "1s", "-1.25s 1m0s 1s"},
		{"skew=0..500ms", "", "0s 500ms 5ms"},
		{"n=1..20", "", "1 20 1"},
		{"p=0..0.5", "", "0.000 0.500 0.005"},
		{"skew", "", "write NAME=LOW..HIGH"},
		{"skew=5..60s", "", "has no unit"},
		{"skew=9s..1s", "", "does not rise"},
		{"skew=0s..9s", "0s", "--precision"},
		{"n=0..1e300", "", "too many steps"},
	} {
		a, err := ParseAxis(c.text, c.precision)
		got := strings.Join([]string{a.format(a.low), a.format(a.high), a.format(a.precision)}, " ")
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}

func FuzzParseAxis(f *testing.F) {
	f.Add("skew=0s..60s", "")
	f.Add("p=1e-300..50%", "1e-320")
	f.Fuzz(func(t *testing.T, text, precision string) {
		if a, err := ParseAxis(text, precision); err == nil && (a.low >= a.high || a.precision < 1) {
			t.Fatalf("got %+v", a)
		}
	})
}

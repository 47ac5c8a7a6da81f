package engine_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

func start(t testing.TB, seed uint64, faults string) *engine.Engine {
	t.Helper()
	sc, err := scenario.Parse(scenario.Source{Data: []byte("proxies: {p: servicebus}\nfaults: " + faults)}, scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	g := engine.New(report.About{Seed: seed}, new(trace.Window))
	for _, f := range sc.Faults {
		if _, err := g.AddFault(f.FaultSpec); err != nil {
			t.Fatal(err)
		}
	}
	for _, a := range sc.Assertions {
		if _, err := g.AddAssertion(a); err != nil {
			t.Fatal(err)
		}
	}
	return g
}

func send(g *engine.Engine, op wire.Op, side wire.Side, message string) wire.Event {
	e := wire.Event{Proxy: "p", Op: op, Side: side, Entity: "orders/eu", Can: ^wire.Ability(0), Items: []wire.Item{{Message: message}}}
	g.Observe(&e)
	return e
}

// struck sends n publishes, one a second, for two messages in turn, and lists those that a fault fired on.
func struck(g *engine.Engine, n int, fault string) (hits []int) {
	for i := 1; i <= n; i++ {
		if e := send(g, wire.Publish, wire.Request, fmt.Sprint(i%2)); slices.Contains(e.Faults, fault) {
			hits = append(hits, i)
		}
		time.Sleep(time.Second)
	}
	return hits
}

func TestMatch(t *testing.T) {
	for match, want := range map[string][]int{
		"{}":                            {1, 2, 3, 4, 5, 6, 7, 8},
		"{nth: 3}":                      {3},
		"{every: 3}":                    {3, 6},
		"{times: 2}":                    {1, 2},
		"{nth: 3, times: 2}":            {3, 4},
		"{nth: 2, every: 3}":            {2, 5, 8},
		"{every: 2, times: 2}":          {2, 4},
		"{nth: 2, per: message}":        {3, 4},
		"{after: 2s, for: 3s}":          {3, 4, 5},
		"{after: 2s, nth: 1}":           {3},
		"{probability: 0}":              nil,
		"{entity: 'ord*', nth: 1}":      {1},
		"{entity: '*/e?', nth: 1}":      {1},
		"{entity: orders}":              nil,
		"{op: [renew, settle]}":         nil,
		"{native: transfer}":            nil,
		"{client: 0, proxy: p, nth: 8}": {8},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := struck(start(t, 1, "{type: drop, match: "+match+"}"), 8, "drop"); !slices.Equal(got, want) {
				t.Errorf("%s fired on %v, want %v", match, got, want)
			}
		})
	}
}

func TestAFaultDrawsFromItsOwnGenerator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const drop = "{type: drop, match: {probability: 0.5}}"
		alone := struck(start(t, 7, drop), 100, "drop")
		beside := struck(start(t, 7, "[{type: delay, by: 1ms..20ms, match: {probability: 0.5}}, "+drop+"]"), 100, "drop")
		other := struck(start(t, 8, drop), 100, "drop")
		if !slices.Equal(alone, beside) || slices.Equal(alone, other) || len(alone) < 30 || len(alone) > 70 {
			t.Errorf("seed 7 gave %v, and %v beside another fault; seed 8 gave %v", alone, beside, other)
		}
	})
}

func TestActions(t *testing.T) {
	const always = wire.Forever
	for fault, want := range map[string]wire.Action{
		"{type: clock-skew, client_behind: 55s}":                   {Shift: -55 * time.Second, Endless: true},
		"{type: clock-skew, client_behind: -5s, drift: 1s/m}":      {Shift: 4 * time.Second, Endless: true},
		"{type: clock-skew, drift: 10%}":                           {Shift: -6 * time.Second, Endless: true},
		"fake-ok":                                                  {Verb: wire.Fake, Relentless: always, Endless: true},
		"drop-delete":                                              {},
		"{type: drop, side: reply}":                                {},
		"{type: error, code: 503, match: {nth: 1}}":                {Verb: wire.Refuse, Code: "503"},
		"{type: throttle, time: -1ms}":                             {Verb: wire.Throttle, Time: -time.Millisecond, Relentless: always, Endless: true},
		"{type: detach, scope: channel, match: {for: 2m}}":         {Verb: wire.Detach, Scope: wire.ScopeLink, Relentless: 2 * time.Minute},
		"{type: disconnect, how: silence}":                         {Verb: wire.Disconnect, How: wire.BySilence, Relentless: always, Endless: true},
		"[{type: clock-skew, client_behind: 1s}, duplicate, drop]": {Verb: wire.Duplicate, Shift: -time.Second, Relentless: always, Endless: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := start(t, 1, fault)
			time.Sleep(time.Minute)
			if got := send(g, wire.Publish, wire.Request, "1").Action; !reflect.DeepEqual(got, want) {
				t.Errorf("%s gave %+v, want %+v", fault, got, want)
			}
		})
	}
}

func TestAFaultThatCannotActHasNotFired(t *testing.T) {
	g := start(t, 1, "[drop, duplicate, clock-skew]")
	g.Observe(&wire.Event{Op: wire.Publish, Side: wire.Request, Can: wire.CanDrop | wire.CanDuplicate})
	run := g.Verdict(nil)
	got := fmt.Sprint(run.Verdict, run.Faults[0].Fired, run.Faults[1].Matched, run.Faults[1].Fired, run.Faults[2].Matched)
	if got != "inconclusive1 1 0 0" {
		t.Errorf("got %s: %+v", got, run)
	}
}

func opensAt(g *engine.Engine, e wire.Event) time.Duration {
	<-e.Action.Gate
	return g.Now().Truncate(100 * time.Millisecond)
}

func TestHold(t *testing.T) {
	for until, want := range map[string]struct {
		at      time.Duration
		verdict assertions.Verdict
	}{
		"{op: renew}":                {1 * time.Second, assertions.Pass},
		"{op: renew, count: 2}":      {2 * time.Second, assertions.Pass},
		"{op: renew, messages: 3}":   {3 * time.Second, assertions.Pass},
		"{op: renew, quiet: 1500ms}": {4500 * time.Millisecond, assertions.Pass},
		"{op: renew, then: 5s}":      {6 * time.Second, assertions.Pass},
		"{op: renew, side: request}": {10 * time.Second, assertions.Inconclusive},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := start(t, 1, "{type: hold, at_most: 10s, match: {op: publish}, until: "+until+"}")
			held := send(g, wire.Publish, wire.Request, "")
			go func() {
				for i := range 3 {
					time.Sleep(time.Second)
					send(g, wire.Renew, wire.Reply, fmt.Sprint(i))
				}
			}()
			if at := opensAt(g, held); at != want.at || g.Verdict(nil).Verdict != want.verdict {
				t.Errorf("until %s: released at %s with %+v, want %+v", until, at, g.Verdict(nil), want)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestALostReplyMeetsNoCondition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, 1, "[{type: hold, at_most: 10s, match: {op: publish}, until: {op: renew}}, {type: drop, side: reply}]")
		held := send(g, wire.Publish, wire.Request, "")
		send(g, wire.Renew, wire.Reply, "")
		if at := opensAt(g, held); at != 10*time.Second {
			t.Errorf("released at %s", at)
		}
	})
}

func TestAnEventStaysBehindTheOneItCannotOvertake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, 1, "[{type: delay, by: 5s, match: {nth: 1}}, {type: delay, by: 1s, match: {nth: 2}}]")
		var order []uint64
		g.Listen(func(e *wire.Event) {
			if e.Kind == wire.Released {
				order = append(order, e.Ref)
			}
		})
		last := send(g, wire.Publish, wire.Request, "")
		for range 2 {
			last = wire.Event{Op: wire.Publish, Side: wire.Request, Can: wire.CanDelay, Behind: last.Seq}
			g.Observe(&last)
		}
		if at := opensAt(g, last); at != 5*time.Second || !slices.Equal(order, []uint64{1, 2, 3}) {
			t.Errorf("released %v, the last at %s", order, at)
		}
	})
}

func TestRemovingAFaultOrStoppingReleasesWhatIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, 1, "[{type: delay, by: 1h, match: {op: publish}}, {type: hold, match: {op: renew}}]")
		delayed, held := send(g, wire.Publish, wire.Request, ""), send(g, wire.Renew, wire.Request, "")
		g.RemoveFault("delay")
		if at := opensAt(g, delayed); at != 0 {
			t.Errorf("the delay ended at %s", at)
		}
		g.Observe(&wire.Event{Kind: wire.Stopping})
		if at, later := opensAt(g, held), send(g, wire.Renew, wire.Request, ""); at != 0 || later.Faults != nil {
			t.Errorf("the hold ended at %s, and %v fired after the end", at, later.Faults)
		}
	})
}

func TestDigestsDifferBetweenRuns(t *testing.T) {
	a, b := start(t, 1, "[]"), start(t, 1, "[]")
	if whole := a.Digest([]byte("m1")); whole != a.Digest([]byte("m"), []byte("1")) || whole == b.Digest([]byte("m1")) {
		t.Error("a digest must depend on the run, and not on how its bytes are split")
	}
}

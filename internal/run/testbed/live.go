package testbed

import (
	"context"
	"fmt"
	"sync"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Live is a testbed whose clients are started by someone else, and which that
// someone changes as it runs. It is safe for concurrent use.
type Live struct {
	*Testbed
	changing sync.Mutex // held for the whole of a change; taken before Testbed.mu
}

// OpenLive is Open for clients that are started elsewhere.
func OpenLive(ctx context.Context, sc *scenario.Scenario, o Options) (*Live, error) {
	if types := sc.ProcessFaults(); len(types) > 0 {
		return nil, fmt.Errorf("%s: %w", sc.Name, needsProcess(types[0]))
	}
	o.History = true
	s, err := Open(ctx, sc, o)
	if err != nil {
		return nil, err
	}
	return &Live{Testbed: s}, nil
}

func needsProcess(fault string) error {
	return fmt.Errorf("%s needs a process that skewproxy started; use `skewproxy run` or `skewproxy test`", fault)
}

// Current returns the scenario with the proxies that there are now, to check changes against.
func (l *Live) Current() *scenario.Scenario {
	l.mu.Lock()
	defer l.mu.Unlock()
	sc := *l.Scenario
	sc.Proxies = nil
	for _, p := range l.proxies {
		sc.Proxies = append(sc.Proxies, p.Spec)
	}
	return &sc
}

// ParseCondition reads a condition on the proxies that there are now.
func (l *Live) ParseCondition(v settings.Value) (c match.Condition, err error) {
	if err := v.Decode(&c); err != nil {
		return c, err
	}
	return c, l.Current().CheckCondition(&c, v)
}

// Result is Verdict with the stories whose events are still kept.
func (l *Live) Result() (report.Run, error) {
	run := l.Verdict()
	err := run.Narrate(l.Store.Find)
	return run, err
}

// Reset brings back the scenario's own faults and assertions, with nothing counted
// or seen. Connections and the brokers' data stay as they are, and the
// messages that were put in and are left make the next backlog.
func (l *Live) Reset() error {
	l.changing.Lock()
	defer l.changing.Unlock()
	for _, f := range l.faults() {
		l.disarm(f.Name)
	}
	for _, spec := range l.Engine.Assertions() {
		l.Engine.RemoveAssertion(spec.Name)
	}
	l.stopping.Lock()
	defer l.stopping.Unlock()
	l.stopped.Store(true) // nothing is fed until the faults are back
	defer l.stopped.Store(false)
	l.feeder.reset()
	left := l.Engine.Reset()
	for _, spec := range l.assertions {
		if _, err := l.Engine.AddAssertion(spec); err != nil {
			return err
		}
	}
	for _, e := range left {
		l.Engine.Observe(&e)
	}
	l.watchUntil()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removed = nil
	for _, f := range l.Scenario.Faults {
		if err := l.arm(f); err != nil {
			return err
		}
	}
	return nil
}

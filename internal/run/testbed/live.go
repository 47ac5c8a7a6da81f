package testbed

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	livePoll = 20 * time.Millisecond
	// lastBytes is how long the end of the judging waits for clients to hang up.
	lastBytes = time.Second
	// liveOvertime bounds the wait for deadlines, which a lock of hours would stretch.
	liveOvertime = 10 * time.Minute
)

// Live is a stage whose clients are started by someone else, and which that
// someone changes as it runs. It is safe for concurrent use.
type Live struct {
	*Stage
	// Feed has the latest events.
	Feed *Feed

	concluded atomic.Bool

	changing sync.Mutex // held for the whole of a change; taken before Stage.mu
	// removed holds the tallies of removed faults, so that one which never fired still spoils a pass.
	removed []report.Fault
}

// OpenLive is Open for clients that are started elsewhere.
func OpenLive(ctx context.Context, sc *scenario.Scenario, o Options) (*Live, error) {
	s, err := Open(ctx, sc, o)
	if err != nil {
		return nil, err
	}
	return &Live{Stage: s, Feed: newFeed(s)}, nil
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

// Verdict returns the result so far, without stories.
func (l *Live) Verdict() report.Run { return l.Engine.Verdict(l.otherTallies()) }

// Result is Verdict with the stories whose events are still kept.
func (l *Live) Result() (report.Run, error) {
	run := l.Verdict()
	err := run.Narrate(l.Store.Find)
	return run, err
}

// Finish is Stage.Finish, with the faults that were removed.
func (l *Live) Finish(cutShort string) (report.Run, error) {
	l.Close()
	return l.Engine.Finish(l.otherTallies(), cutShort)
}

func (l *Live) otherTallies() []report.Fault {
	l.changing.Lock()
	defer l.changing.Unlock()
	return slices.Concat(l.toxicTallies(), l.removed)
}

// Limits says when judging ends by itself. The zero Limits says never.
type Limits struct {
	Duration time.Duration
	Until    *match.Condition
	FailFast bool
}

// Await returns when ctx ends, or when a limit has ended the judging.
func (l *Live) Await(ctx context.Context, limits Limits) {
	var until <-chan wire.Event
	if limits.Until != nil {
		met, stop := l.Feed.Await(*limits.Until, 0)
		defer stop()
		until = met
	}
	var due, check <-chan time.Time
	if limits.Duration > 0 {
		due = time.After(limits.Duration)
	}
	if limits.FailFast {
		check = time.Tick(5 * livePoll)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-check:
			if l.Verdict().Verdict != assertions.Fail {
				continue
			}
			l.stopJudging()
			return
		case <-due:
			l.Engine.Observe(&wire.Event{Kind: wire.Due})
		case <-until:
		}
		_ = l.seeThrough(ctx, func() bool { return true }) // if ctx ends first, the caller concludes
		return
	}
}

// Conclude ends the judging and the faults, and leaves the proxies running. While
// a client is connected it first waits for the deadlines that are open. It fails
// only when ctx ends first.
func (l *Live) Conclude(ctx context.Context) error {
	if len(l.Engine.Assertions()) > 0 {
		start := time.Now()
		if err := l.waitWhile(ctx, func() bool { return l.connected() && time.Since(start) < lastBytes }); err != nil {
			return err
		}
	}
	return l.seeThrough(ctx, l.connected)
}

func (l *Live) seeThrough(ctx context.Context, present func() bool) error {
	since := l.Engine.Now()
	err := l.waitWhile(ctx, func() bool { return present() && l.Engine.Pending(since) && l.Engine.Now() < since+liveOvertime })
	if err == nil {
		l.stopJudging()
	}
	return err
}

func (l *Live) waitWhile(ctx context.Context, holds func() bool) error {
	for !l.concluded.Load() && holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(livePoll):
		}
	}
	return nil
}

func (l *Live) stopJudging() {
	l.changing.Lock()
	defer l.changing.Unlock()
	if !l.concluded.Swap(true) {
		l.Engine.Observe(&wire.Event{Kind: wire.Stopping})
	}
}

func (l *Live) connected() bool {
	for client := range l.Scenario.Clients {
		if l.Conns(client) > 0 {
			return true
		}
	}
	return false
}

// Reset brings back the scenario's own faults and assertions, with nothing counted
// or seen. Connections and the brokers' data stay as they are.
func (l *Live) Reset() error {
	l.changing.Lock()
	defer l.changing.Unlock()
	for _, f := range l.faults() {
		l.disarm(f.Name)
	}
	for _, spec := range l.Engine.Assertions() {
		l.Engine.RemoveAssertion(spec.Name)
	}
	l.Feed.clear()
	l.Engine.Reset()
	l.removed = nil
	l.concluded.Store(false)
	for _, spec := range l.Scenario.Assertions {
		if _, err := l.Engine.AddAssertion(spec); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.Scenario.Faults {
		if err := l.arm(f); err != nil {
			return err
		}
	}
	return nil
}

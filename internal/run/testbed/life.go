package testbed

import (
	"context"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// Every run has the same life: Open, then Await until it is over, then Stop, which
// ends the judging, and Finish, which gives the result. Where someone else says
// when it is over, Conclude stands for the end of Await and for Stop.

const (
	// tick is how often a run looks at its verdict, and at what is to be fed.
	tick = 50 * time.Millisecond
	// lastBytes is how long Conclude waits for clients to hang up.
	lastBytes = time.Second
	// maxOvertime bounds the wait for deadlines, which a lock of hours would stretch.
	maxOvertime = 10 * time.Minute
)

// Interrupted is why a run whose context ended was cut short.
const Interrupted = "The run was interrupted."

// Limits says when a run is over. The zero Limits says never.
type Limits struct {
	Duration time.Duration
	Until    *match.Condition
	FailFast bool
	// Recovery ends the run when the scenario's recovers has its answer.
	Recovery bool
	// Over, if set, is asked several times a second whether the run is over for a reason of
	// the caller's. ending says that it only waits for deadlines.
	Over func(run report.Run, ending bool) bool
	// Lingers, if set, keeps a run going that would otherwise end, for as long as it returns true.
	Lingers func() bool
}

// Limits returns the scenario's own limits.
func (s *Testbed) Limits() Limits {
	sc := s.Scenario
	return Limits{Duration: sc.Duration, Until: sc.Until, FailFast: sc.FailFast, Recovery: true}
}

// Await returns when a limit is reached and the deadlines that were open then have
// been seen through, or when the judging has stopped. It says why the run can't
// pass, if it ended so. With no limit at all, it waits for ctx.
func (s *Testbed) Await(ctx context.Context, limits Limits) (cutShort string) {
	if limits.Duration == 0 && limits.Until == nil && !limits.FailFast && !limits.Recovery && limits.Over == nil {
		<-ctx.Done()
		return Interrupted
	}
	var due <-chan time.Time
	if limits.Duration > 0 {
		due = time.After(limits.Duration)
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	end := ending{since: wire.Forever}
	for !s.over(limits, &end) {
		select {
		case <-ctx.Done():
			return Interrupted
		case <-due:
			if end.since == wire.Forever {
				s.Engine.Observe(&wire.Event{Kind: wire.Due})
				end = ending{s.Engine.Now(), true}
			}
		case <-ticker.C:
		}
	}
	switch {
	case s.Store.Err() != nil:
		return "The trace could not be written."
	case end.due && limits.Until != nil && !s.met.Load():
		return "The duration was up, and the scenario's until was never met. If the client is only slow, lengthen the duration."
	default:
		return ""
	}
}

// ending says since when a run only waits for deadlines, and whether its duration was up then.
type ending struct {
	since time.Duration
	due   bool
}

func (s *Testbed) over(limits Limits, end *ending) bool {
	run, isEnding := s.Verdict(), end.since != wire.Forever
	listed, recovery := s.Engine.Recovery()
	listed = listed && limits.Recovery
	switch {
	case limits.Over != nil && limits.Over(run, isEnding):
		return true
	case s.Store.Err() != nil || s.feeder.failure() != nil:
		return true
	case run.Verdict == assertions.Fail && limits.FailFast:
		return true
	case listed && recovery.Decided && (recovery.Verdict == assertions.Fail || recovery.Verdict == assertions.Inconclusive):
		return true
	case isEnding:
		return !s.waits(end.since, true) && (limits.Lingers == nil || !limits.Lingers())
	}
	met := limits.Until != nil && s.met.Load()
	if listed && recovery.Decided && (met || limits.Until == nil) && s.feeder.settled() || !listed && met {
		end.since = s.Engine.Now()
	}
	return false
}

// waits reports whether the run should go on for a deadline that was open at since,
// or for fresh messages that are about to go in. With no client present, only
// recovers has deadlines that can still be met.
func (s *Testbed) waits(since time.Duration, present bool) bool {
	switch {
	case s.stopped.Load() || s.Engine.Now() > since+maxOvertime || s.Verdict().Verdict == assertions.Fail:
		return false
	default:
		return present && s.feeder.expected() || s.Engine.Pending(since, !present)
	}
}

// Conclude waits for the deadlines that are open, and then stops the judging. It
// fails only when ctx ends first.
func (s *Testbed) Conclude(ctx context.Context) error {
	if len(s.Engine.Assertions()) > 0 {
		start := time.Now()
		if err := waitWhile(ctx, func() bool { return !s.stopped.Load() && s.connected() && time.Since(start) < lastBytes }); err != nil {
			return err
		}
	}
	since := s.Engine.Now()
	if err := waitWhile(ctx, func() bool { return s.waits(since, s.connected()) }); err != nil {
		return err
	}
	s.Stop(ctx)
	return nil
}

func waitWhile(ctx context.Context, holds func() bool) error {
	for holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tick):
		}
	}
	return nil
}

func (s *Testbed) connected() bool {
	for client := range s.Scenario.Clients {
		if s.Conns(client) > 0 {
			return true
		}
	}
	return false
}

// Stop reads the brokers back, and ends the judging and the faults. The proxies go
// on. If ctx has ended, there is no audit.
func (s *Testbed) Stop(ctx context.Context) {
	s.stopping.Lock()
	defer s.stopping.Unlock()
	if !s.stopped.Swap(true) {
		s.audit(ctx)
		s.Engine.Observe(&wire.Event{Kind: wire.Stopping})
	}
}

// watch starts what goes on for the whole run: the watch on skewproxy's own time,
// the watch on the scenario's until, and the feeding.
func (s *Testbed) watch() {
	ctx, cancel := context.WithCancel(context.Background())
	s.unwatch = cancel
	every := func(step func()) {
		s.watching.Go(func() { _ = waitWhile(ctx, func() bool { step(); return true }) })
	}
	every(s.Engine.Tick)
	every(func() { s.feeder.step(ctx) })
	s.watchUntil()
}

// watchUntil records when the events meet the scenario's until, in place of an earlier watch.
func (s *Testbed) watchUntil() {
	s.unwatchUntil()
	s.met.Store(false)
	if s.Scenario.Until == nil {
		return
	}
	met, stop := s.Engine.Await(*s.Scenario.Until, 0)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	s.unwatchUntil = func() { cancel(); <-done }
	go func() {
		defer close(done)
		defer stop()
		select {
		case <-met:
			s.Engine.Observe(&wire.Event{Kind: wire.Met})
			s.met.Store(true)
		case <-ctx.Done():
		}
	}()
}

// Package service tests an application as it is. It watches one run with no fault
// to learn what the application does, and then runs the catalogue's scenarios that
// apply, fitted to its own queues, topics and messages.
package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/wire"
)

// Options says how to test a service.
type Options struct {
	Runner   runner.Options
	Parallel int
	// Learnt is told what the first run showed, and how many scenarios will run.
	Learnt func(p *Profile, scenarios int)
	// Done is called as each scenario ends, one at a time, with the number still to come.
	Done func(c report.CaseResult, run report.Run, left int)
}

// Result is what came of testing a service.
type Result struct {
	report.Report
	// Obstacle says why the testing stopped early and how to get further, if it did.
	// Output is then the end of what the service printed.
	Obstacle, Output string
}

// session is a test in progress. Its cases are known by their index in the plan.
type session struct {
	Options
	*Plan
	profile *Profile

	mu       sync.Mutex
	runs     []report.Run
	left     int
	obstacle string
	output   string
}

// Test runs the plan. The result is worth keeping after an error too, if it has runs.
func Test(ctx context.Context, plan *Plan, o Options) (Result, error) {
	o.Runner.Pool = new(brokers.Pool)
	s := &session{Options: o, Plan: plan, runs: make([]report.Run, len(plan.cases))}
	err := s.learn(ctx)
	if err == nil && s.obstacle == "" && ctx.Err() == nil {
		err = s.runAll(ctx)
	}
	return s.result(), errors.Join(err, o.Runner.Pool.Close())
}

// learn makes the first run. When the service turns out to be a plain consumer, that run is its control too.
func (s *session) learn(ctx context.Context) error {
	i := s.cases.index(s.families[0].Control())
	sc, err := Adapt(s.cases[i].Scenario, s.project, true)
	if err != nil {
		return err
	}
	w := newWatcher(s.project, sc)
	run, cutShort, err := w.run(ctx, sc, s.Runner)
	if err != nil || ctx.Err() != nil {
		return err
	}
	profile := w.profile()
	if obstacle := w.obstacle(profile, run); obstacle != "" && run.Verdict != assertions.Pass {
		run.Verdict, run.Reasons = assertions.Inconclusive, []string{obstacle}
		s.keep(i, run)
		s.cases[i].Status, s.cases[i].Detail = report.StatusInconclusive, obstacle
		s.obstacle, s.output = obstacle, run.Output
		return nil
	}
	s.profile = profile
	s.left = s.choose(profile)
	s.Learnt(profile, s.left)
	if !cutShort && !w.overfed(profile) && s.cases[i].Status == "" {
		s.record(i, run)
	}
	return nil
}

// run runs the service until its scenario ends, or until w has seen enough.
func (w *watcher) run(ctx context.Context, sc *scenario.Scenario, o runner.Options) (run report.Run, cutShort bool, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	o.Folder, o.Watch, o.Lingers = runner.Folder(-1, "first-run"), w.observe, w.awaitsOutput
	sc.Duration += connectWithin
	// A service may publish before it subscribes, and must not pass as a publisher meanwhile.
	sc.Until = &match.Condition{Filter: match.Filter{Op: []wire.Op{wire.Poll}}, Side: wire.Request, Then: time.Second}
	go func() {
		for !w.seenEnough(sc.Overrides.Duration) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
		stop()
	}()
	run, err = runner.Run(ctx, sc, o)
	return run, ctx.Err() != nil, err
}

// runAll runs the controls that are left, and if they pass, the rest.
func (s *session) runAll(ctx context.Context) error {
	if err := s.runEach(ctx, s.pending(true)); err != nil {
		return err
	}
	return s.runEach(ctx, s.pending(false))
}

// pending lists the controls or the other cases that have yet to run, with the longest first when runs overlap.
func (s *session) pending(controls bool) (cases []int) {
	for i, c := range s.cases {
		if c.Status == "" && (c.Grade == report.Control) == controls {
			cases = append(cases, i)
		}
	}
	if s.Parallel > 1 {
		slices.SortStableFunc(cases, func(a, b int) int { return cmp.Compare(s.cases[b].Scenario.Duration, s.cases[a].Scenario.Duration) })
	}
	return cases
}

// runEach starts no further run after an error or an obstacle.
func (s *session) runEach(ctx context.Context, cases []int) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(s.Parallel)
	for _, i := range cases {
		group.Go(func() error {
			if failed.Err() != nil || s.obstructed() {
				return nil
			}
			run, err := s.runOne(ctx, i)
			if run.Verdict == assertions.Fail || run.Verdict != "" && ctx.Err() == nil {
				s.record(i, run)
			}
			return err
		})
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *session) runOne(ctx context.Context, i int) (report.Run, error) {
	sc, err := adapt(s.cases[i].Scenario, s.project, true, s.profile)
	if err != nil {
		return report.Run{}, err
	}
	o := s.Runner
	o.Folder = runner.Folder(i, sc.Name)
	return runner.Run(ctx, sc, o)
}

func (s *session) obstructed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.obstacle != ""
}

func (s *session) keep(i int, run report.Run) {
	run.Case = &report.Case{Name: s.cases[i].Name}
	s.runs[i] = run
}

func (s *session) record(i int, run report.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.profile.trim(&run)
	s.keep(i, run)
	c := &s.cases[i]
	c.Status, c.Detail = statusOf(run, c.Known)
	if c.Grade == report.Control && c.Status != report.StatusPass && s.obstacle == "" {
		s.obstacle = "The service must pass " + c.Name + ", which has no fault, before faults can tell anything."
	}
	s.left--
	s.Done(c.CaseResult, s.runs[i], s.left)
}

func (s *session) result() Result {
	var cases []report.CaseResult
	for _, c := range s.cases {
		if c.Status == "" && !Asked(s.project.Only, c.Name) {
			continue
		}
		if c.Status == "" {
			c.Status, c.Detail = report.StatusNotRun, "The test stopped before it."
		}
		if c.Status != unasked {
			cases = append(cases, c.CaseResult)
		}
	}
	runs := slices.DeleteFunc(s.runs, func(run report.Run) bool { return run.Verdict == "" })
	r := Result{summarize(join(s.families), cases, runs), s.obstacle, s.output}
	if s.obstacle == "" && !s.testsAnything() {
		r.Verdict = report.Worse(r.Verdict, assertions.Inconclusive)
	}
	return r
}

func join(families []project.Family) (text string) {
	for i, family := range families {
		if i > 0 {
			text += " and "
		}
		text += string(family)
	}
	return text
}

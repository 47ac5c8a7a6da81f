package certify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/runner"
)

// Options says how to run a suite.
type Options struct {
	// Runner must have an Out. A case's second run has its Seed plus 1, and so on.
	Runner           runner.Options
	Shard            Shard
	Repeat, Parallel int
	// Done is called as each case ends, one at a time, with the number still to come.
	Done func(c report.CaseResult, runs []report.Run, left int)
}

// Run runs the controls, and then the shard's cases whose controls held. The
// report is worth keeping after an error too, if it has runs.
func Run(ctx context.Context, suite *Suite, o Options) (report.Report, error) {
	o.Runner.Driver, o.Runner.Pool = true, new(brokers.Pool)
	s := session{Options: o, suite: suite, plan: suite.plan(o.Shard, o.Repeat), runs: make([][]report.Run, len(suite.Cases))}
	controls, cases := s.inShard(0), s.inShard(o.Shard.Index)
	s.left = len(controls) + len(cases)
	err := s.runAll(ctx, controls, 1)
	if err == nil {
		cases = slices.DeleteFunc(cases, func(i int) bool { return brokenControl(s.plan.Cases, suite.Cases[i].Role) != "" })
		s.left = len(cases)
		err = s.runAll(ctx, cases, o.Repeat)
	}
	return conclude(s.plan, slices.Concat(s.runs...), false), errors.Join(err, o.Runner.Pool.Close())
}

// session is a certification in progress. Its cases are known by index.
type session struct {
	Options
	suite *Suite

	mu   sync.Mutex
	plan *report.Suite
	runs [][]report.Run
	left int
}

// inShard lists a shard's cases, or the controls for 0, with the longest first.
func (s *session) inShard(shard int) (cases []int) {
	for i, c := range s.plan.Cases {
		if c.Shard == shard {
			cases = append(cases, i)
		}
	}
	slices.SortStableFunc(cases, func(a, b int) int {
		return cmp.Compare(s.suite.Cases[b].Scenario.Duration, s.suite.Cases[a].Scenario.Duration)
	})
	return cases
}

// runAll starts no further run after an error.
func (s *session) runAll(ctx context.Context, cases []int, repeat int) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(s.Parallel)
	for attempt := range repeat {
		for _, i := range cases {
			group.Go(func() error {
				if failed.Err() != nil {
					return nil
				}
				run, err := s.runOne(ctx, i, attempt)
				if run.Verdict == assertions.Fail || run.Verdict != "" && ctx.Err() == nil {
					s.record(i, run, repeat)
				}
				return err
			})
		}
	}
	return group.Wait()
}

// runOne makes a case that can't be set up inconclusive. For a control that is an error.
func (s *session) runOne(ctx context.Context, i, attempt int) (report.Run, error) {
	c, o := s.suite.Cases[i], s.Runner
	o.Folder, o.Seed = runner.Folder(i, c.Name), o.Seed+uint64(attempt)
	if attempt > 0 {
		o.Folder += fmt.Sprint(".", attempt+1)
	}
	run, err := runner.Run(ctx, c.Scenario, o)
	switch {
	case ctx.Err() != nil:
		err = nil
	case c.Grade == report.Control && run.Verdict == assertions.Pass && err == nil:
		err = requireWork(&run, filepath.Join(o.Out, run.Trace), c)
	case c.Grade != report.Control && run.Verdict == "":
		run, err = notSetUp(c, o.Seed, err), nil
	}
	run.Case = &report.Case{Name: c.Name}
	return run, err
}

func notSetUp(c Case, seed uint64, cause error) report.Run {
	return report.Run{
		About: report.About{Scenario: c.Scenario.Name, Seed: seed}, Verdict: assertions.Inconclusive,
		Reasons: []string{"It could not be set up: " + report.Redact(cause.Error())},
		Faults:  []report.Fault{}, Assertions: []report.Assertion{},
	}
}

// requireWork takes a control's pass back if the driver left its workload undone.
func requireWork(run *report.Run, trace string, c Case) error {
	seen, err := readConduct(trace)
	if problem := seen.undone(c.Scenario); problem != "" && err == nil {
		run.Verdict, run.Reasons = assertions.Inconclusive, append(run.Reasons, problem)
	}
	return err
}

func (s *session) record(i int, run report.Run, repeat int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs[i] = append(s.runs[i], run)
	if len(s.runs[i]) < repeat {
		return
	}
	slices.SortFunc(s.runs[i], func(a, b report.Run) int { return cmp.Compare(a.Seed, b.Seed) })
	c := &s.plan.Cases[i]
	c.Status, c.Detail = statusOf(*c, s.runs[i], repeat)
	s.left--
	s.Done(*c, s.runs[i], s.left)
}

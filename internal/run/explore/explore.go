// Package explore searches for the smallest fault that breaks a client. What can
// be tried comes from what each protocol declares, and from what a control run shows.
package explore

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// confirmations is how many runs must agree before a result is stated.
const confirmations = 3

// Options says how to search.
type Options struct {
	// Runner must have an Out.
	Runner    runner.Options
	Source    scenario.Source
	Overrides scenario.Overrides
	Parallel  int
	// Budget is the time after which nothing new is tried.
	Budget time.Duration
	// Tried is told of each run as it ends, and Say of each turn that the search
	// takes. Both may be called concurrently.
	Tried func(report.Run)
	Say   func(string)
}

// Result is what a search found.
type Result struct {
	report.Report
	// Proofs holds a failing run for each thing found.
	Proofs []report.Run
}

// lab makes the runs of one search.
type lab struct {
	Options
	deadline time.Time
	// leftOut lists the assertions that a sound client could fail under a fair fault.
	leftOut []string

	mu      sync.Mutex
	folders []string // of all its runs
}

// newLab ends every run at its first failure. Close its pool afterwards.
func newLab(o Options) *lab {
	o.Runner.Pool, o.Overrides.FailFast = new(brokers.Pool), true
	return &lab{Options: o, deadline: time.Now().Add(o.Budget), leftOut: []string{finishes}}
}

// with returns the overrides with one more parameter.
func (l *lab) with(name, value string) scenario.Overrides {
	o := l.Overrides
	o.Set = map[string]string{}
	maps.Copy(o.Set, l.Overrides.Set)
	o.Set[name] = value
	return o
}

// trial is a scenario to run, and what to call the run.
type trial struct {
	name     string
	scenario *scenario.Scenario
}

func (l *lab) newFolder(name string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.folders = append(l.folders, runner.Folder(len(l.folders), name))
	return l.folders[len(l.folders)-1]
}

// run returns ctx's error for a run that it cut short.
func (l *lab) run(ctx context.Context, t trial) (report.Run, error) {
	o := l.Runner
	o.Folder = l.newFolder(t.name)
	run, err := runner.Run(ctx, t.scenario, o)
	if ctx.Err() != nil {
		return report.Run{}, ctx.Err()
	}
	if run.Case = (&report.Case{Name: t.name}); err == nil {
		l.Tried(run)
	}
	return run, err
}

// errFound ends the other runs of a batch.
var errFound = errors.New("a run has failed")

// runAll returns the runs in the order of their trials; one that did not take its
// course has no verdict. With untilFailure, the first failure cuts the others short.
func (l *lab) runAll(ctx context.Context, trials []trial, untilFailure bool) ([]report.Run, error) {
	runs := make([]report.Run, len(trials))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(l.Parallel)
	for i, t := range trials {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				runs[i], err = l.run(ctx, t)
			}
			if err == nil && untilFailure && runs[i].Failure() != nil {
				return errFound
			}
			return err
		})
	}
	if err := group.Wait(); !errors.Is(err, errFound) {
		return runs, err
	}
	return runs, nil
}

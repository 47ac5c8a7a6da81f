package explore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// A fair fault may make any client slow, as when a lost message stays locked. So a
// search does not ask that the client finishes in time, but that it recovers.
const finishes = "finishes"

// liveness lists the assertions that a search adds to a scenario that lacks them.
var liveness = []string{"recovers", "idle-hang"}

// Hunt says what a search for faults does with what it finds.
type Hunt struct {
	// Dir is the folder for the scenario files that repeat the failures.
	Dir string
	// KeepGoing spends the whole budget, and does not stop at the first failure.
	KeepGoing bool
}

// Faults tries fair faults on the operations that a control run shows, and shrinks
// a failure to the fewest of them. When ctx ends, the result has what was found so far.
func Faults(ctx context.Context, hunt Hunt, o Options) (Result, error) {
	s := &faultSearch{lab: newLab(o), Hunt: hunt, result: Result{Report: report.New()}}
	err := s.search(ctx)
	if ctx.Err() != nil {
		err = nil
		s.conclude(assertions.Inconclusive, "The search was interrupted.")
	}
	s.tidy()
	return s.result, errors.Join(err, s.Runner.Pool.Close())
}

type faultSearch struct {
	*lab
	Hunt
	added    []string // assertions
	schedule *schedule

	// shrinking is held while a failure is looked into, and guards the rest.
	shrinking sync.Mutex
	result    Result
	// repeatable says that a failure has been seen more than once.
	repeatable bool
}

func (s *faultSearch) conclude(v assertions.Verdict, format string, args ...any) {
	if s.result.Verdict != assertions.Fail {
		s.result.Verdict = v
	}
	s.result.Conclusions = append(s.result.Conclusions, fmt.Sprintf(format, args...))
}

func (s *faultSearch) search(ctx context.Context) error {
	menu, err := s.control(ctx)
	if err != nil || len(menu) == 0 {
		return err
	}
	size := len(menu)
	s.Say(fmt.Sprintf("Trying %s, each alone and then up to %d in a run, for %s", units.Count(size, "fair fault"), maxCombined, time.Until(s.deadline).Round(time.Second)))
	s.schedule = newSchedule(menu, s.Runner.Seed)
	if err := s.hunt(ctx); err != nil {
		return err
	}
	switch fired := s.schedule.coverage(); {
	case s.result.Verdict == assertions.Fail:
	case fired == 0:
		s.conclude(assertions.Inconclusive, "No run with a fault in it was judged. See that each assertion has something to judge, or raise --budget.")
	default:
		s.conclude(assertions.Pass, "No failure was found. Of %s, %d fired in a run that was judged.", units.Count(size, "fair fault"), fired)
	}
	return nil
}

// control runs the scenario as it is, and returns the faults to try. With none, it has concluded.
func (s *faultSearch) control(ctx context.Context) ([]fault, error) {
	sc, err := scenario.Parse(s.Source, s.Overrides)
	if err != nil {
		return nil, err
	}
	s.addAssertions(sc)
	s.Say("A control run, to see what the client does")
	seen := newSurvey()
	s.Runner.Watch = seen.observe
	runs, err := s.play(ctx, nil)
	if s.Runner.Watch = nil; err != nil {
		return nil, err
	}
	run := runs[0]
	s.result.Runs = runs
	// A client that only holds leases, say, is owed no work and has none to recover with.
	s.added = slices.DeleteFunc(s.added, func(added string) bool {
		return slices.ContainsFunc(run.Assertions, func(a report.Assertion) bool { return a.Type == added && undecided(a) })
	})
	if !seen.idempotent { // then any lost reply leaves the client no way to avoid a duplicate
		s.leftOut = append(s.leftOut, "no-duplicates")
	}
	menu := seen.menu(sc, s.parse)
	switch _, detail := run.Status(); {
	case len(run.Reasons) > 0 && run.Verdict != assertions.Fail || len(menu) == 0:
		s.conclude(assertions.Inconclusive, "The control run gave nothing to explore. %s", detail)
	case run.Verdict == assertions.Fail:
		s.result.Proofs = runs
		s.conclude(assertions.Fail, "The client fails with no fault added.")
	default:
		return menu, nil
	}
	return nil, nil
}

func (s *faultSearch) addAssertions(sc *scenario.Scenario) {
	own := sc.Assertions
	if s.Runner.Driver {
		own = slices.Concat(own, sc.DriverAssertions)
	}
	for _, name := range liveness {
		listed := slices.ContainsFunc(own, func(spec judge.Spec) bool { return spec.Type == name })
		if _, err := s.build(variant{assertions: []string{name}}); !listed && err == nil {
			s.added = append(s.added, name)
		}
	}
}

// parse returns a fault as a run would have it, or nil if the scenario can't have it.
func (l *lab) parse(f fault) faults.Fault {
	sc, err := l.build(variant{faults: []fault{f}})
	if err != nil {
		return nil
	}
	return sc.Faults[len(sc.Faults)-1].Settings
}

func undecided(a report.Assertion) bool { return a.Verdict == assertions.Inconclusive && a.Level == "" }

// play makes a run for each combination of faults, until one fails.
func (s *faultSearch) play(ctx context.Context, combinations ...[]fault) ([]report.Run, error) {
	trials := make([]trial, len(combinations))
	for i, chosen := range combinations {
		sc, err := s.build(variant{name: s.Source.Name, faults: chosen, assertions: s.added, lingers: len(chosen) == 0})
		if err != nil {
			return nil, err
		}
		if trials[i] = (trial{describe(chosen), sc}); len(chosen) == 0 {
			trials[i].name = "control"
		}
	}
	return s.runAll(ctx, trials, true)
}

// hunt plays combinations until the budget is spent or the search has its answer.
// The failures that are in hand then are still seen through.
func (s *faultSearch) hunt(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	hunting, stop := context.WithDeadline(ctx, s.deadline)
	defer stop()
	for range s.Parallel {
		group.Go(func() error {
			for chosen := s.schedule.next(); len(chosen) > 0; chosen = s.schedule.next() {
				runs, err := s.play(hunting, chosen)
				if hunting.Err() != nil {
					return ctx.Err()
				}
				if err == nil {
					err = s.follow(ctx, chosen, runs[0], stop)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// follow looks into a run that failed, and calls stop when the search has its answer.
func (s *faultSearch) follow(ctx context.Context, chosen []fault, run report.Run, stop func()) error {
	judged := !slices.ContainsFunc(run.Assertions, undecided)
	var fired []fault
	for i, tally := range run.Faults[len(run.Faults)-len(chosen):] {
		if s.schedule.tried(chosen[i], tally.Fired > 0, judged, len(chosen) == 1); tally.Fired > 0 {
			fired = append(fired, chosen[i])
		}
	}
	if run.Failure() == nil || len(fired) == 0 {
		return nil
	}
	s.shrinking.Lock()
	defer s.shrinking.Unlock()
	if s.repeatable && !s.KeepGoing && time.Now().After(s.deadline) {
		return nil
	}
	err := s.investigate(ctx, fired, run)
	if s.repeatable && !s.KeepGoing {
		stop()
	}
	return err
}

// tidy removes the files of the runs that the report leaves out.
func (s *faultSearch) tidy() {
	for _, folder := range s.folders {
		if !slices.ContainsFunc(s.result.Runs, func(run report.Run) bool { return path.Dir(run.Trace) == folder }) {
			_ = os.RemoveAll(filepath.Join(s.Runner.Out, folder)) // at worst they take up room
		}
	}
}

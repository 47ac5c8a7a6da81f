package explore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// investigate shrinks the faults that fired in a failed run, and records the result.
func (s *faultSearch) investigate(ctx context.Context, fired []fault, failed report.Run) error {
	if slices.ContainsFunc(fired, s.schedule.retired) {
		return nil // a culprit that is known already
	}
	if len(fired) > 1 {
		s.Say(fmt.Sprintf("Shrinking a failure of %s from %s", failed.Failure().Name, units.Count(len(fired), "fault")))
	}
	culprits, failed, err := shrink(fired, failed, func(combinations [][]fault) ([]report.Run, error) { return s.play(ctx, combinations...) })
	return errors.Join(err, s.confirm(ctx, culprits, failed))
}

// shrink returns the fewest of the faults that still fail, and their run. It tries
// every subset, the smallest first.
func shrink(faults []fault, failed report.Run, play func([][]fault) ([]report.Run, error)) ([]fault, report.Run, error) {
	for size := 1; size < len(faults); size++ {
		combinations := subsets(faults, size)
		runs, err := play(combinations)
		if err != nil {
			return faults, failed, err
		}
		if i := slices.IndexFunc(runs, func(run report.Run) bool { return run.Failure() != nil }); i >= 0 {
			return combinations[i], runs[i], nil
		}
	}
	return faults, failed, nil
}

func subsets(faults []fault, size int) (all [][]fault) {
	if size == 0 {
		return [][]fault{nil}
	}
	for i, first := range faults {
		for _, rest := range subsets(faults[i+1:], size-1) {
			all = append(all, append([]fault{first}, rest...))
		}
	}
	return all
}

// confirm writes the scenario that repeats a failure, and runs it to see how often it does.
func (s *faultSearch) confirm(ctx context.Context, culprits []fault, failed report.Run) error {
	assertion, name := failed.Failure().Type, describe(culprits)
	sc, err := s.build(variant{
		name: freeName(s.Dir), summary: "Found by skewproxy explore: " + name + ".", faults: culprits,
		assertions: s.added,
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(sc.Name, sc.Source, 0o644); err != nil {
		return err
	}
	s.Say("Confirming " + name)
	runs, err := s.runAll(ctx, slices.Repeat([]trial{{name, sc}}, confirmations-1), false)
	if err != nil {
		runs = nil
	}
	again := slices.DeleteFunc(slices.Clone(runs), func(run report.Run) bool { return run.Failure() == nil })
	if len(again) > 0 {
		s.repeatable = true
		s.schedule.retire(culprits)
	}
	failed.Scenario, failed.Summary, failed.Case = sc.Name, sc.Summary, &report.Case{Name: name}
	failed.Repeat = "" // its own command lacks the faults
	s.result.Runs = slices.Concat(s.result.Runs, []report.Run{failed}, runs)
	s.result.Proofs = append(s.result.Proofs, append(again, failed)[0])
	s.conclude(assertions.Fail, "The client fails %s with %s: %s. It failed %d of %d runs. The scenario is in %s.",
		assertion, units.Count(len(culprits), "fault"), name, len(again)+1, len(runs)+1, sc.Name)
	return err
}

// freeName returns the path of a scenario file that dir does not have yet.
func freeName(dir string) string {
	for n := 1; ; n++ {
		path := filepath.Join(dir, fmt.Sprintf("found-%d.yaml", n))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

package certify

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/skewproxy/skewproxy/internal/report"
)

// Part is a stored report.
type Part struct {
	report.Report
	Path string // of its report.json
}

// Merge makes one report of the shards of one certification, or of reports that
// belong to none. A suite with a shard missing is inconclusive at best.
func Merge(parts []Part) (report.Report, error) {
	var runs []report.Run
	var present []int
	for i, part := range parts {
		for _, earlier := range parts[:i] {
			if err := compatible(earlier.Report, part.Report); err != nil {
				return report.Report{}, fmt.Errorf("%s and %s can't be merged: %w", earlier.Path, part.Path, err)
			}
		}
		if runs = append(runs, part.Runs...); part.Suite != nil {
			present = append(present, part.Suite.Present...)
		}
	}
	if parts[0].Suite == nil {
		merged := report.New(runs...)
		merged.Verdict = parts[0].Verdict
		for _, part := range parts {
			merged.Verdict = report.Worse(merged.Verdict, part.Verdict)
			merged.Conclusions = append(merged.Conclusions, part.Conclusions...)
		}
		return merged, nil
	}
	suite := *parts[0].Suite
	suite.Present, suite.Cases = slices.Sorted(slices.Values(present)), planned(&suite)
	place := map[string]int{}
	for i, c := range suite.Cases {
		place[c.Name] = i
	}
	slices.SortStableFunc(runs, func(a, b report.Run) int { return place[a.Name()] - place[b.Name()] })
	return conclude(&suite, runs, true), nil
}

func compatible(a, b report.Report) error {
	switch {
	case a.Suite == nil && b.Suite == nil:
		return nil
	case a.Suite == nil || b.Suite == nil:
		return errors.New("only one of them comes from certify")
	case a.Suite.Name != b.Suite.Name:
		return fmt.Errorf("one is of the suite %s, and the other of %s", a.Suite.Name, b.Suite.Name)
	case a.SDK() != b.SDK() && a.SDK() != "" && b.SDK() != "":
		return fmt.Errorf("one is of %s, and the other of %s; to compare them, add --compare", a.SDK(), b.SDK())
	case a.Suite.Shards != b.Suite.Shards:
		return fmt.Errorf("one has the suite in %d shards, and the other in %d", a.Suite.Shards, b.Suite.Shards)
	case a.Suite.Repeat != b.Suite.Repeat || !reflect.DeepEqual(planned(a.Suite), planned(b.Suite)):
		return errors.New("their cases differ; give every shard the same skewproxy, --only, --grade, --known and --repeat")
	}
	for _, shard := range a.Suite.Present {
		if slices.Contains(b.Suite.Present, shard) {
			return fmt.Errorf("both hold shard %d of %d", shard, a.Suite.Shards)
		}
	}
	return nil
}

// planned returns a suite's cases without their results.
func planned(suite *report.Suite) []report.CaseResult {
	cases := slices.Clone(suite.Cases)
	for i := range cases {
		cases[i].Status, cases[i].Detail = "", ""
	}
	return cases
}

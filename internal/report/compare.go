package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/assertions"
)

// Comparison is how the results of two releases differ.
type Comparison struct {
	Version int `json:"version"`
	// Verdict is fail for a new failure, and inconclusive if a case that the old
	// report judged is not judged by the new one.
	Verdict   assertions.Verdict `json:"verdict"`
	Old       string             `json:"old"`
	New       string             `json:"new"`
	Changes   []Change           `json:"changes"`
	Unchanged int                `json:"unchanged"`
}

// Change is a case that fails in either report, or whose status differs.
type Change struct {
	Name   string     `json:"name"`
	Kind   ChangeKind `json:"kind"`
	Old    Status     `json:"old"`
	New    Status     `json:"new"`
	Detail string     `json:"detail,omitzero"`
}

// ChangeKind is what became of a case.
type ChangeKind string

// The kinds of change.
const (
	NewFailure   ChangeKind = "new-failure"
	Fixed        ChangeKind = "fixed"
	StillFailing ChangeKind = "still-failing"
	Unjudged     ChangeKind = "no-longer-judged"
	Changed      ChangeKind = "changed"
)

var changeOrder = []ChangeKind{NewFailure, Unjudged, Fixed, StillFailing, Changed}

// Compare matches the rows of two reports by name.
func Compare(old, now Report) Comparison {
	c := Comparison{Version: Version, Verdict: assertions.Pass, Old: old.Title(), New: now.Title(), Changes: []Change{}}
	before, after := byName(old), byName(now)
	all, absent := maps.Clone(before), CaseResult{Status: StatusNotRun}
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c.add(name, cmp.Or(before[name], absent), cmp.Or(after[name], absent))
	}
	if len(now.Runs) == 0 {
		c.Verdict = assertions.Inconclusive
	}
	slices.SortStableFunc(c.Changes, func(a, b Change) int {
		return slices.Index(changeOrder, a.Kind) - slices.Index(changeOrder, b.Kind)
	})
	return c
}

func (c *Comparison) add(name string, old, now CaseResult) {
	change := Change{Name: name, Kind: Changed, Old: old.Status, New: now.Status, Detail: cmp.Or(now.Detail, old.Detail)}
	switch was, is := old.Status.observed(), now.Status.observed(); {
	case was == assertions.Fail && is == assertions.Fail:
		change.Kind = StillFailing
	case is == assertions.Fail:
		change.Kind, c.Verdict = NewFailure, assertions.Fail
	case was == assertions.Fail && is == assertions.Pass:
		change.Kind, change.Detail = Fixed, old.Detail
	case was != assertions.Inconclusive && is == assertions.Inconclusive:
		change.Kind, c.Verdict = Unjudged, Worse(c.Verdict, assertions.Inconclusive)
	case old.Status == now.Status:
		c.Unchanged++
		return
	}
	c.Changes = append(c.Changes, change)
}

// Totals words how many cases changed in each way.
func (c Comparison) Totals() string {
	var words string
	for _, kind := range changeOrder {
		n := len(slices.DeleteFunc(slices.Clone(c.Changes), func(change Change) bool { return change.Kind != kind }))
		if n > 0 {
			words += fmt.Sprint(n, " ", kind, ", ")
		}
	}
	return fmt.Sprint(words, c.Unchanged, " unchanged")
}

// observed returns how the client behaved, whatever the known failures say.
func (s Status) observed() assertions.Verdict {
	switch s {
	case StatusPass, StatusStale:
		return assertions.Pass
	case StatusFail, StatusFlaky, StatusKnown:
		return assertions.Fail
	default:
		return assertions.Inconclusive
	}
}

// byName numbers the rows that share a name.
func byName(r Report) map[string]CaseResult {
	results, seen := map[string]CaseResult{}, map[string]int{}
	for _, row := range r.Rows() {
		name := row.Name
		if seen[name]++; seen[name] > 1 {
			name += fmt.Sprintf(" (%d)", seen[name])
		}
		results[name] = row.CaseResult
	}
	return results
}

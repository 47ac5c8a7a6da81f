package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// Row is a line of a report's matrix: a case of its suite, or else one run.
type Row struct {
	CaseResult
	// Runs holds indexes into the report's runs.
	Runs []int
}

// Rows returns the matrix, without the cases that were left to other shards.
func (r Report) Rows() []Row {
	var rows []Row
	if r.Suite == nil {
		for i, run := range r.Runs {
			status, detail := run.Status()
			rows = append(rows, Row{CaseResult{Name: run.Name(), Reason: run.Summary, Status: status, Detail: detail}, []int{i}})
		}
		return rows
	}
	runs := map[string][]int{}
	for i, run := range r.Runs {
		runs[run.Name()] = append(runs[run.Name()], i)
	}
	for _, c := range r.Suite.Cases {
		if c.Status != StatusElsewhere {
			rows = append(rows, Row{c, runs[c.Name]})
		}
	}
	return rows
}

// Graded reports whether the rows have grades.
func (r Report) Graded() bool { return r.Suite != nil && !r.Suite.Service }

// Recovery returns the longest time that a row's runs took to recover, or "" if none did.
func (r Report) Recovery(row Row) string {
	var times []time.Duration
	for _, i := range row.Runs {
		if took := r.Runs[i].Recovered(); took != nil {
			times = append(times, *took)
		}
	}
	if len(times) == 0 {
		return ""
	}
	return units.Seconds(slices.Max(times))
}

// Messages returns the account of a row's first failed run, or else of its first run.
func (r Report) Messages(row Row) string {
	if len(row.Runs) == 0 {
		return ""
	}
	failed := slices.IndexFunc(row.Runs, func(i int) bool { return r.Runs[i].Verdict == assertions.Fail })
	return Accounts(r.Runs[row.Runs[max(0, failed)]].Messages)
}

// Settings lists what the driver changed from its SDK's defaults, once for each set of changes.
func (r Report) Settings() (changes []string) {
	for _, run := range r.Runs {
		if run.Driver != nil && len(run.Driver.Settings) > 0 && !slices.Contains(changes, run.Driver.Changed()) {
			changes = append(changes, run.Driver.Changed())
		}
	}
	return changes
}

// SDK returns the name and version of the first driver that gave them, or "".
func (r Report) SDK() string {
	for _, run := range r.Runs {
		if run.Driver != nil && run.Driver.SDK != "" {
			return run.Driver.SDK + " " + run.Driver.Version
		}
	}
	return ""
}

// Title says what the report is about.
func (r Report) Title() string {
	subject := units.Count(len(r.Runs), "run")
	switch {
	case r.Suite != nil && r.Suite.Service:
		subject = "your service on " + r.Suite.Name
	case r.Suite != nil && r.Suite.Omitted > 0:
		subject = "part of the " + r.Suite.Name + " suite"
	case r.Suite != nil:
		subject = "the " + r.Suite.Name + " suite"
	case len(r.Runs) > 0 && !slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Scenario != r.Runs[0].Scenario }):
		subject = r.Runs[0].Scenario
	}
	if r.Suite != nil && len(r.Suite.Present) < r.Suite.Shards {
		subject += fmt.Sprintf(", shard %s of %d", strings.ReplaceAll(strings.Trim(fmt.Sprint(r.Suite.Present), "[]"), " ", "+"), r.Suite.Shards)
	}
	if sdk := r.SDK(); sdk != "" {
		return sdk + " on " + subject
	}
	return subject
}

// Tally is how many rows have one status.
type Tally struct {
	Status Status
	Count  int
}

func (t Tally) String() string { return fmt.Sprint(t.Count, " ", t.Status) }

// Tallies counts the rows by status, most common first.
func (r Report) Tallies() []Tally {
	var tallies []Tally
	for _, row := range r.Rows() {
		if i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Status == row.Status }); i >= 0 {
			tallies[i].Count++
		} else {
			tallies = append(tallies, Tally{row.Status, 1})
		}
	}
	slices.SortStableFunc(tallies, func(a, b Tally) int { return b.Count - a.Count })
	return tallies
}

// Totals words the tallies: "12 pass, 2 fail".
func (r Report) Totals() string {
	var words []string
	for _, t := range r.Tallies() {
		words = append(words, t.String())
	}
	return cmp.Or(strings.Join(words, ", "), "no runs")
}

// Name is the name of the run's case, or else of its scenario.
func (r Run) Name() string {
	if r.Case != nil {
		return r.Case.Name
	}
	return r.Scenario
}

// Recovered returns the run's recovery time, or nil if it has none or there was no fault to recover from.
func (r Run) Recovered() *time.Duration {
	if len(r.Faults) == 0 {
		return nil
	}
	return r.Recovery
}

// Failure returns the first assertion that fails the run, or nil.
func (r Run) Failure() *Assertion {
	i := slices.IndexFunc(r.Assertions, func(a Assertion) bool { return a.Verdict == assertions.Fail && len(a.Findings) > 0 })
	if i < 0 || r.Verdict != assertions.Fail {
		return nil
	}
	return &r.Assertions[i]
}

// Status returns what came of one run, with the cause of anything but a pass.
func (r Run) Status() (Status, string) {
	switch failure := r.Failure(); {
	case failure != nil:
		return StatusFail, failure.Name + ": " + failure.Findings[0].Summary
	case r.Verdict == assertions.Fail:
		return StatusFail, ""
	case r.Verdict == assertions.Pass:
		return StatusPass, ""
	case r.Driver != nil && r.Driver.Broken != "":
		return StatusBroken, "The driver broke its contract: " + r.Driver.Broken
	case r.Driver != nil && r.Driver.Unsupported != "":
		return StatusUnsupported, r.Driver.Unsupported
	}
	return StatusInconclusive, r.doubt()
}

// doubt puts a client that crashed before any fault first, since it explains the rest.
func (r Run) doubt() string {
	var crashes, others []string
	for _, a := range r.Assertions {
		switch {
		case a.Verdict == assertions.Pass || a.Level != "":
		case len(a.Findings) > 0:
			crashes = append(crashes, strings.TrimSpace(a.Findings[0].Summary+" "+a.Reason))
		default:
			others = append(others, a.Name+": "+a.Reason)
		}
	}
	return cmp.Or(slices.Concat(crashes, r.Reasons, others)...)
}

// Verdict returns what a case's result does to its suite's verdict. A control or
// a known case that is unsupported leaves the verdict to the others.
func (c CaseResult) Verdict() assertions.Verdict {
	switch c.Status {
	case StatusFail, StatusFlaky, StatusStale:
		return assertions.Fail
	case StatusPass, StatusKnown, StatusElsewhere, StatusLeftOut:
		return assertions.Pass
	case StatusUnsupported:
		if c.Known != "" || c.Grade == Control {
			return assertions.Pass
		}
	}
	return assertions.Inconclusive
}

package service

import (
	"slices"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/certify"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

// Cases are scenarios, each with its entry in the known failures.
type Cases []certify.Case

// ReadKnown returns the scenarios as cases, and marks those that a known-failures file lists. file may be empty.
func ReadKnown(file string, scenarios []*scenario.Scenario) (Cases, error) {
	suite := certify.Suite{Name: "of these scenarios"}
	for _, sc := range scenarios {
		c := certify.Case{Scenario: sc, CaseResult: report.CaseResult{Name: sc.Name, Reason: sc.Summary}}
		if slices.Contains(project.FamilyOf(sc).Controls(), sc.Name) {
			c.Grade = report.Control
		}
		suite.Cases = append(suite.Cases, c)
	}
	if file == "" {
		return suite.Cases, nil
	}
	return suite.Cases, suite.ReadKnown(file)
}

// Judge returns the report of some runs of the cases, in which the known failures are expected.
func (cases Cases) Judge(runs []report.Run) report.Report {
	var results []report.CaseResult
	for _, run := range runs {
		c := cases[cases.index(run.Scenario)].CaseResult
		c.Status, c.Detail = statusOf(run, c.Known)
		results = append(results, c)
	}
	return summarize("the scenarios named", results, runs)
}

func (cases Cases) index(name string) int {
	return slices.IndexFunc(cases, func(c certify.Case) bool { return c.Name == name })
}

// statusOf returns what came of a run, given its entry in the known failures.
func statusOf(run report.Run, known string) (report.Status, string) {
	status, detail := run.Status()
	switch {
	case known != "" && status == report.StatusFail:
		return report.StatusKnown, detail
	case known != "" && status == report.StatusPass:
		return report.StatusStale, "It passes now; take it out of the known failures."
	}
	return status, detail
}

// summarize returns a report whose verdict is that of its cases.
func summarize(name string, cases []report.CaseResult, runs []report.Run) report.Report {
	r := report.New(runs...)
	r.Suite = &report.Suite{Name: name, Service: true, Shards: 1, Present: []int{1}, Repeat: 1, Cases: cases}
	if len(runs) > 0 {
		r.Verdict = assertions.Pass
	}
	for _, c := range cases {
		r.Verdict = report.Worse(r.Verdict, c.Verdict())
	}
	return r
}

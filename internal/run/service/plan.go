package service

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/certify"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// unasked is the status of a case that --only leaves out. Reports don't list it.
const unasked report.Status = "unasked"

// Plan is the scenarios of some families, before it is known which of them apply.
type Plan struct {
	project  *project.Project
	families []project.Family
	// cases have no status until they are left out or have run.
	cases Cases
}

// NewPlan reads the scenarios of the families, and checks the project's only and known against them.
func NewPlan(p *project.Project, families []project.Family, o scenario.Overrides) (*Plan, error) {
	var sources []scenario.Source
	for _, family := range families {
		for _, name := range family.Scenarios() {
			source, err := scenario.BuiltIn(name)
			if err != nil {
				return nil, err
			}
			sources = append(sources, source)
		}
	}
	scenarios, err := scenario.ParseAll(sources, o, p.Set)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.Set)) {
		if len(families) == len(p.Brokers) && !slices.ContainsFunc(sources, func(s scenario.Source) bool { return s.Takes(name) }) {
			return nil, fmt.Errorf("%s: set: no scenario of %s has a parameter %q", p.Path, join(families), name)
		}
	}
	cases, err := ReadKnown(p.Known, scenarios)
	return &Plan{p, families, cases}, cmp.Or(err, CheckPatterns(p.Only, scenarios))
}

// CheckPatterns refuses a pattern of --only that names none of the scenarios.
func CheckPatterns(patterns []string, scenarios []*scenario.Scenario) error {
	var names []string
	for _, sc := range scenarios {
		names = append(names, sc.Name)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return Asked([]string{pattern}, name) }) {
			return fmt.Errorf("--only: no scenario matches %q; %s", pattern, settings.Suggest(pattern, names))
		}
	}
	return nil
}

// Asked reports whether a scenario's name, or its last part, fits one of the patterns. With none, any does.
func Asked(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		whole, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		last, _ := path.Match(pattern, path.Base(name))
		return whole || last
	})
}

// choose leaves out what does not apply or was not asked for, and counts the rest.
// A control that applies always runs.
func (p *Plan) choose(profile *Profile) (count int) {
	for i := range p.cases {
		c := &p.cases[i]
		lack := profile.use(project.FamilyOf(c.Scenario)).lacks(c.Scenario, p.project.Has)
		switch {
		case !Asked(p.project.Only, c.Name) && (c.Grade != report.Control || lack != ""):
			c.Status = unasked
		case lack != "":
			c.Status, c.Detail = report.StatusLeftOut, lack
		default:
			count++
		}
	}
	return count
}

// testsAnything reports whether any scenario that was asked for applies.
func (p *Plan) testsAnything() bool {
	return slices.ContainsFunc(p.cases, func(c certify.Case) bool { return Asked(p.project.Only, c.Name) && c.Status != report.StatusLeftOut })
}

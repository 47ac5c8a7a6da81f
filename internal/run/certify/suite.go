// Package certify runs a suite of scenarios against a driver, and merges and
// compares the results.
package certify

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/configs"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Suite is a valid suite, with its scenarios read.
type Suite struct {
	Name, Summary string
	// Cases holds the controls, and then the rest.
	Cases   []Case
	omitted int // by Select
}

// Case is one scenario of a suite.
type Case struct {
	report.CaseResult
	Scenario *scenario.Scenario
}

type suiteKeys struct {
	Summary  string         `yaml:"summary" doc:"One sentence on what the suite covers."`
	Controls settings.Value `yaml:"controls" required:"true" doc:"Scenarios without faults, which every working driver passes."`
	Cases    settings.Value `yaml:"cases" required:"true" doc:"The kinds of trouble."`
}

type caseKeys struct {
	Scenario string            `yaml:"scenario" required:"true" doc:"A catalogue name, or a file relative to the suite."`
	Name     string            `yaml:"name" doc:"What reports call the case. Left out, its scenario."`
	Grade    report.Grade      `yaml:"grade" required:"true" doc:"How strongly the protocol's documentation asks for the behaviour."`
	Reason   string            `yaml:"reason" doc:"Why this happens in production."`
	Expect   string            `yaml:"expect" doc:"What a sound client does."`
	Set      map[string]string `yaml:"set" doc:"Parameters of the scenario."`
}

// Names lists the built-in suites.
func Names() []string {
	names, _ := fs.Glob(configs.FS, "suites/*.yaml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".yaml")
	}
	return names
}

// Load reads a built-in suite or a suite file. A parameter that is set must
// belong to at least one of its scenarios.
func Load(arg string, o scenario.Overrides) (*Suite, error) {
	l := loader{overrides: o, params: map[string]bool{}}
	data, err := l.read(arg)
	if err != nil {
		return nil, err
	}
	if err := l.parse(data); err != nil {
		return nil, inFile(arg, err)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Set)) {
		if !l.params[name] {
			return nil, fmt.Errorf("--set: no case has a parameter %q; %s", name, settings.Suggest(name, slices.Sorted(maps.Keys(l.params))))
		}
	}
	return &l.Suite, nil
}

type loader struct {
	Suite
	overrides scenario.Overrides
	dir       string // of a suite file
	params    map[string]bool
}

func (l *loader) read(arg string) ([]byte, error) {
	if name, ok := settings.Choose(arg, Names()); ok {
		l.Name = name
		return configs.FS.ReadFile("suites/" + name + ".yaml")
	}
	l.Name, l.dir = strings.TrimSuffix(filepath.Base(arg), filepath.Ext(arg)), filepath.Dir(arg)
	data, err := readSettings(arg)
	if err != nil && filepath.Ext(arg) == "" {
		return nil, fmt.Errorf("there is no suite %q; %s", arg, settings.Suggest(arg, Names()))
	}
	return data, err
}

func (l *loader) parse(data []byte) error {
	var keys suiteKeys
	root, err := settings.Parse(data)
	if err != nil {
		return err
	}
	if err := root.Decode(&keys); err != nil {
		return err
	}
	if len(keys.Controls.Items()) == 0 || len(keys.Cases.Items()) == 0 {
		return root.Errorf("a suite needs at least one control and one case")
	}
	l.Summary = keys.Summary
	for _, v := range keys.Controls.Items() {
		if err := l.add(caseKeys{Scenario: v.Node.Value, Grade: report.Control}, v); err != nil {
			return err
		}
	}
	for _, v := range keys.Cases.Items() {
		var c caseKeys
		if err := v.Decode(&c); err != nil {
			return err
		}
		if err := l.add(c, v); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) add(c caseKeys, at settings.Value) error {
	name := cmp.Or(c.Name, c.Scenario)
	sc, err := l.scenario(c)
	switch {
	case err != nil:
		return at.Errorf("%s", err)
	case slices.ContainsFunc(l.Cases, func(other Case) bool { return other.Name == name }):
		return at.Errorf("the suite already has %s; give this case another name", name)
	case c.Grade == report.Control && len(sc.Faults) > 0:
		return at.Errorf("%s has faults, so it can't be a control; list it under cases", name)
	}
	l.Cases = append(l.Cases, Case{Scenario: sc, CaseResult: report.CaseResult{
		Name: name, Grade: c.Grade, Reason: cmp.Or(c.Reason, sc.Summary), Expect: c.Expect,
		Role: string(cmp.Or(sc.Driver.Workload.Role, driver.Consume)),
	}})
	return nil
}

// scenario reads a case's scenario, with those of the command line's parameters that it has.
func (l *loader) scenario(c caseKeys) (*scenario.Scenario, error) {
	source, err := l.source(c.Scenario)
	if err != nil {
		return nil, err
	}
	o := l.overrides
	o.Set = map[string]string{}
	maps.Copy(o.Set, c.Set)
	plain, err := scenario.Parse(source, o)
	if err != nil {
		return nil, err
	}
	// Every scenario takes the last two, which are settings of recovers.
	for _, name := range append(slices.Collect(maps.Keys(plain.Params)), "within", "patience") {
		l.params[name] = true
		if value, set := l.overrides.Set[name]; set {
			o.Set[name] = value
		}
	}
	return scenario.Parse(source, o)
}

func (l *loader) source(name string) (scenario.Source, error) {
	if l.dir == "" || filepath.Ext(name) == "" {
		return scenario.BuiltIn(name)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(l.dir, name)
	}
	data, err := readSettings(name)
	return scenario.Source{Name: name, Data: data}, err
}

// readSettings reads one byte past the limit, which parsing then refuses.
func readSettings(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, settings.MaxBytes+1))
}

func inFile(name string, err error) error {
	if placed := new(settings.Error); errors.As(err, &placed) {
		placed.File = name
	}
	return err
}

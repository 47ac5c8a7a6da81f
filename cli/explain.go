package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/reference"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

func init() { register(newExplainCommand) }

func newExplainCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "explain NAME|FILE",
		Short:   "Describe a scenario, a suite, a fault, an assertion or a protocol",
		Example: "  skewproxy explain servicebus/lock-skew\n  skewproxy explain hold",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return explainable(), cobra.ShellCompDirectiveDefault
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.explain(args[0]) },
	}
}

func explainable() (names []string) {
	for _, section := range reference.All() {
		for _, e := range section.Entries {
			names = append(names, e.Name)
		}
	}
	return names
}

// explain describes everything with the name: kafka is both a suite and a protocol.
func (a *app) explain(asked string) error {
	name, ok := settings.Choose(asked, explainable())
	if _, err := os.Stat(asked); !ok && err == nil {
		return a.explainFile(asked)
	}
	if !ok {
		return fmt.Errorf("there is nothing called %q; %s", asked, settings.Suggest(asked, explainable()))
	}
	for _, section := range reference.All() {
		for _, e := range section.Entries {
			if e.Name == name {
				a.describe(strings.TrimSuffix(section.Name, "s"), e)
			}
		}
	}
	return nil
}

func (a *app) explainFile(path string) error {
	source, err := findScenario(path)
	if err == nil {
		_, err = scenario.Parse(source, scenario.Overrides{})
	}
	if err == nil {
		a.describe("scenario", reference.Describe(source))
	}
	return err
}

func (a *app) describe(kind string, e reference.Entry) {
	a.out.Printf("%s (%s)\n  %s\n\n", a.out.Paint(terminal.Bold, e.Name), kind, terminal.Text(e.Summary))
	var keys, support [][2]string
	for _, key := range e.Keys {
		if key.Default != "" && key.Doc != "" {
			key.Doc += " (" + key.Default + ")"
		}
		keys = append(keys, [2]string{key.Name, cmp.Or(key.Doc, key.Default)})
	}
	for _, s := range e.Support {
		support = append(support, [2]string{s.Name, strings.Join(s.Ops, ", ")})
	}
	switch kind {
	case "scenario":
		var needs [][2]string
		for _, need := range e.Needs {
			needs = append(needs, [2]string{string(need), need.Text()})
		}
		a.table("It needs", needs)
		a.table("Parameters, for --set", keys)
		a.out.Printf("%s\nRun it: skewproxy run %s -- CMD...\n", terminal.Lines("  ", e.Source), terminal.Text(e.Name))
		if slices.Contains(scenario.Catalogue(), e.Name) {
			a.out.Printf("Copy it out to edit: skewproxy init %s\n", e.Name)
		}
	case "suite":
		a.out.Printf("Run it: skewproxy certify %s -- DRIVER...\n\n", e.Name)
	default:
		a.table("Keys", keys)
		a.table("Works with", support)
	}
}

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

func init() { register(newValidateCommand) }

func newValidateCommand(a *app) *cobra.Command {
	var overrides scenario.Overrides
	cmd := &cobra.Command{
		Use:               "validate FILE...",
		Short:             "Check scenarios, or skewproxy.yaml, without starting anything",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeScenario,
		RunE:              func(_ *cobra.Command, args []string) error { return a.validate(args, overrides) },
	}
	cmd.Flags().Var(paramsFlag{&overrides.Set}, "set", "change a parameter, as `NAME=VALUE`")
	return cmd
}

// validate goes on past a wrong file, so that each is named.
func (a *app) validate(args []string, overrides scenario.Overrides) error {
	var mistakes []error
	for _, arg := range args {
		sources, err := scenario.Find(arg)
		if err != nil {
			mistakes = append(mistakes, err)
			continue
		}
		for _, source := range sources {
			if err := check(source, overrides); err != nil {
				mistakes = append(mistakes, err)
				continue
			}
			a.out.Printf("%s  %s\n", a.out.Paint(terminal.Green, "ok"), terminal.Text(source.Name))
		}
	}
	return errors.Join(mistakes...)
}

func check(source scenario.Source, overrides scenario.Overrides) (err error) {
	if source.IsProject() {
		_, err = project.Parse(source)
	} else {
		_, err = scenario.Parse(source, overrides)
	}
	return err
}

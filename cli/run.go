package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

func init() { register(newRunCommand) }

type runCommand struct {
	*app
	runFlags
	driver   bool
	parallel int
}

func newRunCommand(a *app) *cobra.Command {
	c := &runCommand{app: a}
	cmd := &cobra.Command{
		Use:               "run SCENARIO... [flags] -- CMD...",
		Short:             "Run a command through scenarios, and judge it",
		Long:              "Starts each scenario's brokers and proxies, runs CMD against them, and judges it.\nSCENARIO is a catalogue name, a file or a folder.",
		Example:           "  skewproxy run servicebus/lock-skew --set entity=orders -- node app.js",
		ValidArgsFunction: completeScenario,
		RunE:              c.run,
	}
	c.add(cmd)
	cmd.Flags().BoolVar(&c.driver, "driver", false, "CMD speaks the driver contract")
	cmd.Flags().IntVar(&c.parallel, "parallel", 1, "run `N` scenarios at a time")
	return cmd
}

func (c *runCommand) run(cmd *cobra.Command, args []string) error {
	names, command, err := splitAtDash(cmd, args)
	if err != nil {
		return err
	}
	if c.parallel < 1 {
		return errors.New("--parallel: write 1 or more")
	}
	scenarios, err := scenario.LoadAll(names, c.Overrides)
	if err != nil {
		return err
	}
	options := c.options(c.app, command, c.driver)
	if c.app.out.Live() {
		options.Progress = c.app.out.Progress
	}
	runs, failure := runner.All(cmd.Context(), scenarios, options, c.parallel, c.app.out.Run)
	if len(runs) == 0 && failure != nil {
		return failure
	}
	result := report.New(runs...)
	if len(runs) < len(scenarios) || failure != nil {
		result.Verdict = report.Worse(result.Verdict, assertions.Inconclusive)
	}
	if len(scenarios) > 1 {
		c.app.out.Totals(result)
	}
	return cmp.Or(failure, c.conclude(result, c.runFlags.out))
}

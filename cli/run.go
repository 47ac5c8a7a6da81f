package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/run/service"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

func init() { register(newRunCommand) }

type runCommand struct {
	*app
	serviceFlags
	driver   bool
	parallel int
	known    string
	only     []string
}

func newRunCommand(a *app) *cobra.Command {
	c := &runCommand{app: a}
	cmd := &cobra.Command{
		Use:   "run SCENARIO... [flags] -- CMD...",
		Short: "Run a command through scenarios, and judge it",
		Long: "Starts each scenario's brokers and proxies, runs CMD against them, and judges it.\n" +
			"SCENARIO is a catalogue name, a pattern such as 'kafka/*', a file or a folder.\nskewproxy.yaml can hold the command and the flags that describe it.",
		Example:           "  skewproxy run servicebus/lock-skew --set entity=orders -- node app.js",
		ValidArgsFunction: completeScenario,
		RunE:              c.run,
	}
	c.add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&c.driver, "driver", false, "CMD speaks the driver contract")
	flags.IntVar(&c.parallel, "parallel", 1, "run `N` scenarios at a time")
	flags.StringVar(&c.known, "known", "", "expect the failures listed in `FILE`")
	flags.StringSliceVar(&c.only, "only", nil, "run only the scenarios that match a `PATTERN`")
	return cmd
}

func (c *runCommand) run(cmd *cobra.Command, args []string) error {
	scenarios, err := c.scenarios(cmd, args)
	if err != nil {
		return err
	}
	known, err := service.ReadKnown(c.known, scenarios)
	if err != nil {
		return err
	}
	scenarios = slices.DeleteFunc(scenarios, func(sc *scenario.Scenario) bool { return !service.Asked(c.only, sc.Name) })
	if !cmd.Flags().Changed("parallel") {
		c.parallel = cmp.Or(c.project.Parallel, 1)
	} else if c.parallel < 1 {
		return errors.New("--parallel: write 1 or more")
	}
	options := c.adapting(cmd.Context(), c.options(c.app, c.driver))
	if c.out.Live() {
		options.Progress = c.out.Progress
	}
	if err := clearOut(c.runFlags.out); err != nil {
		return err
	}
	runs, failure := runner.All(cmd.Context(), scenarios, options, c.parallel, c.printRun)
	if len(runs) == 0 && failure != nil {
		return failure
	}
	result := report.New(runs...)
	if c.known != "" {
		result = known.Judge(runs)
	}
	if len(runs) < len(scenarios) || failure != nil {
		result.Verdict = report.Worse(result.Verdict, assertions.Inconclusive)
	}
	if c.known != "" {
		c.printTotals(result)
	} else if len(scenarios) > 1 {
		c.out.Totals(result)
	}
	return cmp.Or(failure, c.conclude(result, c.runFlags.out))
}

func (c *runCommand) scenarios(cmd *cobra.Command, args []string) ([]*scenario.Scenario, error) {
	names, err := c.load(cmd, args, c.driver)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, usage(cmd)
	}
	sources, err := findScenarios(names...)
	if err != nil {
		return nil, err
	}
	scenarios, err := scenario.ParseAll(sources, c.Overrides, c.project.Set)
	if err != nil {
		return nil, err
	}
	return scenarios, service.CheckPatterns(c.only, scenarios)
}

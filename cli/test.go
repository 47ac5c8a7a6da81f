package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/run/service"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

func init() { register(newTestCommand) }

type testCommand struct {
	*app
	serviceFlags
	known     string
	only, has []string
	parallel  int
}

func newTestCommand(a *app) *cobra.Command {
	c := &testCommand{app: a}
	families := project.Family("").Choices()
	cmd := &cobra.Command{
		Use:   "test [FAMILY...] [flags] [-- CMD...]",
		Short: "Test a service, unchanged, in every scenario that applies to it",
		Long: "Runs CMD once with no fault to learn what it does, feeds what it subscribes to, and then\nruns each catalogue scenario that applies. " +
			project.FileName + " can hold the family, the command\nand the flags. FAMILY is one of: " + strings.Join(families, ", ") + ".",
		Example: "  skewproxy test kafka -- node worker.js\n" +
			`  skewproxy test rabbitmq --env 'BROKER=${AMQP_URL}' --body '{"order":"${id}"}' --verify ./check-db.sh -- ./worker` + "\n  skewproxy test",
		ValidArgs: families,
		RunE:      c.run,
	}
	c.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.known, "known", "", "expect the failures listed in `FILE`")
	flags.StringSliceVar(&c.only, "only", nil, "run only the scenarios that match a `PATTERN`, and the controls")
	flags.StringSliceVar(&c.has, "has", nil, "include the scenarios that have this `NEED`, such as slow-handler")
	flags.IntVar(&c.parallel, "parallel", 1, "make `N` runs at a time, if copies of the service can run side by side")
	return cmd
}

func (c *testCommand) run(cmd *cobra.Command, args []string) error {
	names, err := c.load(cmd, args, false)
	if err != nil {
		return err
	}
	families, err := c.families(cmd, names)
	if err = cmp.Or(err, c.overlayOwn(cmd)); err != nil {
		return err
	}
	plan, err := service.NewPlan(c.project, families, c.Overrides)
	if err != nil {
		return err
	}
	table := newTestTable(c.app, families)
	o := service.Options{Runner: c.options(c.app, false), Parallel: c.project.Parallel, Learnt: table.learnt, Done: table.row}
	o.Runner.RepeatHead = func(sc *scenario.Scenario) []string { return c.repeatHead(names, sc) }
	if c.out.Live() {
		o.Runner.Progress = table.progress
	}
	if err := clearOut(c.runFlags.out); err != nil {
		return err
	}
	c.out.Printf("Watching the service with no fault.\n")
	result, failure := service.Test(cmd.Context(), plan, o)
	if failure != nil && len(result.Runs) == 0 {
		return failure
	}
	table.finish(result)
	return cmp.Or(failure, c.conclude(result.Report, c.runFlags.out))
}

// families returns those that are named, or else the project's. The project gains any that it lacks.
func (c *testCommand) families(cmd *cobra.Command, names []string) (families []project.Family, _ error) {
	for _, name := range names {
		family, err := project.ParseFamily(name)
		switch {
		case err != nil && len(families) > 0 && len(c.typed) == 0:
			return nil, usage(cmd)
		case err != nil:
			return nil, err
		case slices.Contains(families, family):
			continue
		case !slices.Contains(c.project.Families(), family):
			c.project.Brokers = append(c.project.Brokers, project.Broker{Family: family})
		}
		families = append(families, family)
	}
	if len(families) == 0 {
		families = c.project.Families()
	}
	if len(families) == 0 {
		return nil, fmt.Errorf("name the broker's family, here or in %s: one of %s", project.FileName, strings.Join(project.Family("").Choices(), ", "))
	}
	return families, nil
}

// overlayOwn lays the flags that only test has over the project.
func (c *testCommand) overlayOwn(cmd *cobra.Command) error {
	p := c.project
	if c.parallel < 1 {
		return errors.New("--parallel: write 1 or more")
	}
	if cmd.Flags().Changed("parallel") || p.Parallel == 0 {
		p.Parallel = c.parallel
	}
	if p.Known = cmp.Or(c.known, p.Known); len(c.only) > 0 {
		p.Only = c.only
	}
	choices := slices.DeleteFunc(scenario.Need("").Choices(), func(name string) bool { return name == string(scenario.NeedDriver) })
	for _, typed := range c.has {
		need, ok := settings.Choose(typed, choices)
		if !ok {
			return fmt.Errorf("--has: no scenario for a service needs %q; %s", typed, settings.Suggest(typed, choices))
		}
		p.Has = append(p.Has, scenario.Need(need))
	}
	return nil
}

func (c *testCommand) repeatHead(families []string, sc *scenario.Scenario) []string {
	words := slices.Concat([]string{"skewproxy", "test"}, families, []string{"--only", sc.Name}, c.Flags())
	if len(c.has) > 0 {
		words = append(words, "--has", strings.Join(c.has, ","))
	}
	return words
}

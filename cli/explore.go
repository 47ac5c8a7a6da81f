package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/explore"
)

func init() { register(newExploreCommand) }

type exploreCommand struct {
	*app
	serviceFlags
	param, precision  string
	budget            time.Duration
	driver, keepGoing bool
	parallel          int
	started           time.Time
}

func newExploreCommand(a *app) *cobra.Command {
	c := &exploreCommand{app: a, budget: 10 * time.Minute}
	cmd := &cobra.Command{
		Use:   "explore SCENARIO [--param NAME=LOW..HIGH] [flags] -- CMD...",
		Short: "Search for the smallest fault that breaks a client",
		Long: `With --param, finds the value of a parameter at which the client begins to fail.
Without, tries fair faults on the operations that the client uses, shrinks a failure
to the fewest faults, and writes a scenario that repeats it. Exits 1 if it found a failure.`,
		Example:           "  skewproxy explore servicebus/lock-skew --param skew=0s..60s -- node app.js\n  skewproxy explore plain.yaml --budget 5m -- node app.js",
		ValidArgsFunction: completeScenario,
		RunE:              c.run,
	}
	c.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.param, "param", "", "search one parameter, as `NAME=LOW..HIGH`")
	flags.StringVar(&c.precision, "precision", "", "with --param, find the edge to within this `VALUE` (default: a hundredth of the range)")
	flags.Var(durationFlag{&c.budget}, "budget", "try nothing new after this long")
	flags.BoolVar(&c.keepGoing, "keep-going", false, "without --param, look for more failures after the first")
	flags.BoolVar(&c.driver, "driver", false, "CMD speaks the driver contract")
	addParallel(cmd, &c.parallel)
	return cmd
}

func (c *exploreCommand) run(cmd *cobra.Command, args []string) error {
	o, err := c.exploreOptions(cmd, args)
	if err != nil {
		return err
	}
	discard, err := needFolder(&o.Runner.Out)
	if err != nil {
		return err
	}
	defer discard()
	c.started = time.Now()
	result, failure := c.search(cmd.Context(), o)
	if failure != nil && len(result.Proofs) == 0 {
		return failure
	}
	for _, proof := range result.Proofs {
		c.out.Printf("\n")
		c.printRun(proof)
	}
	c.out.Printf("\n")
	for _, conclusion := range result.Conclusions {
		c.out.Printf("%s\n", c.out.Paint(terminal.Bold, conclusion))
	}
	return cmp.Or(failure, c.conclude(result.Report, c.runFlags.out))
}

func (c *exploreCommand) exploreOptions(cmd *cobra.Command, args []string) (o explore.Options, err error) {
	names, err := c.load(cmd, args, c.driver)
	if err != nil {
		return o, err
	}
	if len(names) != 1 {
		return o, usage(cmd)
	}
	source, err := findScenario(names[0])
	if err != nil {
		return o, err
	}
	o = explore.Options{
		Runner: c.adapting(cmd.Context(), c.options(c.app, c.driver)), Source: source, Overrides: c.Overrides,
		Budget: c.budget, Tried: c.tried, Say: c.say,
	}
	o.Overrides.Set = source.WithDefaults(c.Set, c.project.Set)
	if c.parallel == 0 && c.project.Path != "" { // copies of a service share ports and databases
		c.parallel = cmp.Or(c.project.Parallel, 1)
	}
	o.Parallel, err = c.atATime(c.parallel)
	return o, err
}

func (c *exploreCommand) search(ctx context.Context, o explore.Options) (explore.Result, error) {
	if c.param == "" && c.precision != "" {
		return explore.Result{}, errors.New("--precision: it needs --param")
	}
	if c.param == "" {
		return explore.Faults(ctx, explore.Hunt{Dir: c.runFlags.out, KeepGoing: c.keepGoing}, o)
	}
	axis, err := explore.ParseAxis(c.param, c.precision)
	if err != nil {
		return explore.Result{}, err
	}
	return explore.Param(ctx, axis, o)
}

func (c *exploreCommand) clock() string {
	return c.out.Paint(terminal.Dim, fmt.Sprintf("%4.0fs", time.Since(c.started).Seconds()))
}

func (c *exploreCommand) say(text string) {
	c.out.Printf("%s  %s\n", c.clock(), terminal.Text(text))
}

func (c *exploreCommand) tried(run report.Run) {
	_, detail := run.Status()
	if failure := run.Failure(); failure != nil {
		detail = failure.Name
	}
	if detail != "" {
		detail = "  " + c.out.Paint(terminal.Dim, detail)
	}
	c.out.Printf("%s    %s  %s%s\n", c.clock(), c.out.Verdict(run.Verdict), terminal.Text(run.Name()), detail)
}

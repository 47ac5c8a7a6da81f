package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/certify"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

func init() { register(newCertifyCommand) }

type certifyCommand struct {
	*app
	runFlags
	known, shard, grade string
	only                []string
	repeat, parallel    int
}

func newCertifyCommand(a *app) *cobra.Command {
	c := &certifyCommand{app: a}
	cmd := &cobra.Command{
		Use:       "certify SUITE [flags] -- DRIVER...",
		Short:     "Run a suite against a driver",
		Long:      "Runs a suite's fault-free controls against a driver, and then its cases.\nSUITE is a file, or one of: " + strings.Join(certify.Names(), ", ") + ".",
		Example:   "  skewproxy certify kafka --out results -- node driver.js",
		ValidArgs: certify.Names(),
		RunE:      c.run,
	}
	c.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.known, "known", "", "expect the failures listed in `FILE`")
	flags.StringVar(&c.shard, "shard", "1/1", "run part `I/N` of the suite, with I from 1")
	flags.StringVar(&c.grade, "grade", "", "run only the cases of one `GRADE`: must or should")
	flags.StringSliceVar(&c.only, "only", nil, "run only the cases that match a `PATTERN`")
	flags.IntVar(&c.repeat, "repeat", 1, "run each case `N` times, to find flaky ones")
	addParallel(cmd, &c.parallel)
	return cmd
}

func (c *certifyCommand) run(cmd *cobra.Command, args []string) error {
	name, command, err := splitOneAtDash(cmd, args)
	if err != nil {
		return err
	}
	suite, err := c.load(name)
	if err != nil {
		return err
	}
	o, err := c.certifyOptions(command)
	if err != nil {
		return err
	}
	discard, err := needFolder(&o.Runner.Out)
	if err != nil {
		return err
	}
	defer discard()
	c.app.out.Status("running the controls")
	result, failure := certify.Run(cmd.Context(), suite, o)
	if failure != nil && len(result.Runs) == 0 {
		return failure
	}
	c.printFailures(result)
	c.printTotals(result)
	return cmp.Or(failure, c.conclude(result, c.runFlags.out))
}

func (c *certifyCommand) load(name string) (*certify.Suite, error) {
	grade := report.Grade(strings.ToLower(c.grade))
	if grade != "" && grade != report.Must && grade != report.Should {
		return nil, errors.New("--grade: write must or should")
	}
	suite, err := certify.Load(name, c.Overrides)
	if err == nil && c.known != "" {
		err = suite.ReadKnown(c.known)
	}
	if err != nil {
		return nil, err
	}
	return suite, suite.Select(grade, c.only)
}

func (c *certifyCommand) certifyOptions(command []string) (o certify.Options, err error) {
	o = certify.Options{Runner: c.options(c.app, command, true), Repeat: c.repeat, Done: c.caseDone}
	if c.repeat < 1 || c.repeat > certify.MaxRepeat {
		return o, fmt.Errorf("--repeat: write a number from 1 to the limit of %d", certify.MaxRepeat)
	}
	if o.Shard, err = certify.ParseShard(c.shard); err != nil {
		return o, fmt.Errorf("--shard: %w", err)
	}
	o.Parallel, err = c.atATime(c.parallel)
	return o, err
}

func (c *certifyCommand) caseDone(result report.CaseResult, runs []report.Run, left int) {
	c.printStatus(result.Status, result.Name, string(result.Grade), result.Detail)
	if result.Status == report.StatusBroken {
		c.printOutput(runs[len(runs)-1].Output)
	}
	c.app.out.Status(units.Count(left, "case") + " to go")
}

// printFailures lists the cases that never ran, and tells the story of each that failed.
func (c *certifyCommand) printFailures(result report.Report) {
	var failed []report.Run
	for _, row := range result.Rows() {
		if row.Status == report.StatusNotRun {
			c.printStatus(row.Status, row.Name, string(row.Grade), row.Detail)
		}
		for _, i := range row.Runs {
			if result.Runs[i].Failure() != nil && row.Known == "" {
				failed = append(failed, result.Runs[i])
				break
			}
		}
	}
	for _, run := range failed {
		c.app.out.Printf("\n")
		c.printRun(run)
	}
}

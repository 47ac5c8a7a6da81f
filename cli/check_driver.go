package cli

import (
	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/certify"
)

func init() { register(newCheckDriverCommand) }

func newCheckDriverCommand(a *app) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:       "check-driver SUITE [flags] -- DRIVER...",
		Short:     "Check a driver against the contract",
		Long:      "Tries a driver on a suite's fault-free controls, on the end of its input, and on\nworkloads that it must answer unsupported.",
		Example:   "  skewproxy check-driver kafka -- node driver.js",
		ValidArgs: certify.Names(),
		RunE:      func(cmd *cobra.Command, args []string) error { return a.checkDriver(cmd, args, &flags) },
	}
	flags.add(cmd)
	cmd.Flags().Lookup("out").Usage = "keep the controls' traces and the driver's output in `DIR`"
	return cmd
}

func (a *app) checkDriver(cmd *cobra.Command, args []string, flags *runFlags) error {
	name, command, err := splitOneAtDash(cmd, args)
	if err != nil {
		return err
	}
	suite, err := certify.Load(name, flags.Overrides)
	if err != nil {
		return err
	}
	o := flags.options(a, command, true)
	discard, err := needFolder(&o.Out)
	if err != nil {
		return err
	}
	defer discard()
	verdict := assertions.Pass
	err = certify.CheckDriver(cmd.Context(), suite, o, func(c certify.Check) {
		a.printStatus(c.Status, c.Rule, "", c.Detail)
		if c.Status == report.StatusFail {
			verdict = assertions.Fail
			a.printOutput(c.Output)
		}
	})
	if err != nil {
		return err
	}
	return exitWith(verdict)
}

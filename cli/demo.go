package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/demo"
	"github.com/skewproxy/skewproxy/internal/run/runner"
)

func init() { register(newDemoCommand) }

func newDemoCommand(a *app) *cobra.Command {
	var out, client string
	cmd := &cobra.Command{
		Use:       "demo [" + strings.Join(demo.Names(), "|") + "]",
		Short:     "See a fragile client fail and a sound one pass; needs nothing else installed",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: demo.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := demo.Find(strings.Join(args, ""))
			if err != nil {
				return err
			}
			if client != "" {
				return d.Client(cmd.Context(), client, a.out)
			}
			return a.demo(cmd, d, out)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the reports and the traces to `DIR`")
	cmd.Flags().StringVar(&client, "client", "", "be the demo's `fragile` or sound client, as CMD of a run")
	return cmd
}

func (a *app) demo(cmd *cobra.Command, d demo.Demo, out string) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find skewproxy itself, which runs the demo's clients: %w", err)
	}
	runs, err := d.Show(cmd.Context(), a.out, self, runner.Options{Out: out, Log: a.log})
	if err != nil {
		return err
	}
	if err := a.save(report.New(runs...), out); err != nil {
		return err
	}
	return exitWith(demo.Verdict(runs))
}

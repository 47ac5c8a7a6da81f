package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/artifacts"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/certify"
)

func init() { register(newReportCommand) }

func newReportCommand(a *app) *cobra.Command {
	var out string
	var compare bool
	cmd := &cobra.Command{
		Use:   "report DIR... [flags]",
		Short: "Rebuild a report, merge several, or compare two releases",
		Long: `DIR is the --out folder of an earlier command, its report.json, or a folder of such folders.
With one report and no --out, junit.xml, summary.md and report.html are rebuilt in place.`,
		Example: "  skewproxy report results\n  skewproxy report shard-1 shard-2 shard-3 --out results\n  skewproxy report --compare v1 v2",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if compare {
				return a.compareReports(args, out)
			}
			return a.mergeReports(args, out)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the merged report with its traces, or the comparison, to `DIR`")
	cmd.Flags().BoolVar(&compare, "compare", false, "list the new failures and the fixes from the first DIR to the second")
	return cmd
}

func (a *app) mergeReports(args []string, out string) error {
	parts, merged, err := readMerged(args...)
	if err != nil {
		return err
	}
	for _, row := range merged.Rows() {
		a.printStatus(row.Status, row.Name, string(row.Grade), row.Detail)
	}
	a.printTotals(merged)
	if out == "" && len(parts) == 1 {
		err = artifacts.Render(filepath.Dir(parts[0].Path), merged)
	} else if out != "" {
		err = writeMerged(parts, out)
	}
	if err != nil {
		return fmt.Errorf("can't write the report: %w", err)
	}
	return exitWith(merged.Verdict)
}

func readMerged(args ...string) ([]certify.Part, report.Report, error) {
	parts, err := certify.ReadParts(args...)
	if err != nil {
		return nil, report.Report{}, err
	}
	merged, err := certify.Merge(parts)
	return parts, merged, err
}

// writeMerged merges again, once the runs name the copies of their traces.
func writeMerged(parts []certify.Part, out string) error {
	if err := certify.Gather(parts, out); err != nil {
		return err
	}
	merged, err := certify.Merge(parts)
	if err != nil {
		return err
	}
	return artifacts.Write(out, merged)
}

func (a *app) compareReports(args []string, out string) error {
	if len(args) != 2 {
		return errors.New("--compare: name two reports, the old one first")
	}
	_, old, oldErr := readMerged(args[0])
	_, now, err := readMerged(args[1])
	if err := errors.Join(oldErr, err); err != nil {
		return err
	}
	c := report.Compare(old, now)
	a.out.Printf("From %s to %s\n", terminal.Text(c.Old), terminal.Text(c.New))
	for _, change := range c.Changes {
		a.out.Printf("%s %s  %s\n", a.out.Paint(terminal.Bold, fmt.Sprintf("%-16s", strings.ToUpper(string(change.Kind)))),
			terminal.Text(change.Name), a.out.Paint(terminal.Dim, fmt.Sprint("was ", change.Old, ", is ", change.New)))
	}
	a.out.Printf("%s  %s\n", a.out.Verdict(c.Verdict), c.Totals())
	if out != "" {
		if err := artifacts.WriteComparison(out, c); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}
	return exitWith(c.Verdict)
}

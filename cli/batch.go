package cli

// What the commands that make many runs of one client share.

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
)

func statusStyle(status report.Status) terminal.Style {
	switch status {
	case report.StatusPass:
		return terminal.Green
	case report.StatusFail, report.StatusFlaky, report.StatusStale, report.StatusBroken:
		return terminal.Red
	case report.StatusLeftOut:
		return terminal.Dim
	}
	return terminal.Yellow
}

func (a *app) printStatus(status report.Status, name, note, detail string) {
	line := a.out.Paint(statusStyle(status), fmt.Sprintf("%-13s", strings.ToUpper(string(status)))) + " " + terminal.Text(name)
	if note != "" {
		line += "  " + a.out.Paint(terminal.Dim, note)
	}
	a.out.Printf("%s\n", line)
	if detail != "" {
		a.out.Printf("%14s%s\n", "", terminal.Text(detail))
	}
}

// printOutput shows the last lines of a driver's log.
func (a *app) printOutput(output string) {
	a.out.Printf("%s", terminal.Lines("              | ", lastLines(output, 8)))
}

func lastLines(text string, n int) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

func (a *app) printTotals(r report.Report) {
	a.out.Printf("\n%s  %s: %s\n", a.out.Verdict(r.Verdict), terminal.Text(r.Title()), terminal.Text(r.Totals()))
}

// splitOneAtDash is splitAtDash for a command that takes one name.
func splitOneAtDash(cmd *cobra.Command, args []string) (name string, command []string, err error) {
	names, command, err := splitAtDash(cmd, args)
	if err != nil {
		return "", nil, err
	}
	if len(names) > 1 {
		return "", nil, fmt.Errorf("name one thing before --: skewproxy %s", cmd.Use)
	}
	return names[0], command, nil
}

func addParallel(cmd *cobra.Command, n *int) {
	cmd.Flags().IntVar(n, "parallel", 0, "make `N` runs at a time (default: 3 for each core, up to 16; 1 with --upstream or --listen)")
}

// atATime settles --parallel. Runs mostly wait, but those on one broker or one port would meet.
func (f *runFlags) atATime(asked int) (int, error) {
	switch {
	case asked < 0:
		return 0, errors.New("--parallel: write 1 or more")
	case asked > 0:
		return asked, nil
	case len(f.Upstream)+len(f.Listen) > 0:
		return 1, nil
	}
	return min(3*runtime.GOMAXPROCS(0), 16), nil
}

// needFolder makes the folder out, or a temporary one if out is empty, for a command that reads its own traces.
func needFolder(out *string) (discard func(), err error) {
	if *out != "" {
		return func() {}, clearOut(*out)
	}
	*out, err = os.MkdirTemp("", "skewproxy-")
	dir := *out
	return func() { _ = os.RemoveAll(dir) }, err
}

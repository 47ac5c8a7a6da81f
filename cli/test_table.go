package cli

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/service"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// testTable prints what test finds, a row as each scenario ends.
type testTable struct {
	*app
	width       int // of the scenarios' names
	total, left atomic.Int64
}

func newTestTable(a *app, families []project.Family) *testTable {
	t := &testTable{app: a}
	for _, family := range families {
		for _, name := range family.Scenarios() {
			t.width = max(t.width, len(name))
		}
	}
	return t
}

func (t *testTable) learnt(p *service.Profile, scenarios int) {
	t.total.Store(int64(scenarios))
	t.left.Store(int64(scenarios))
	for _, use := range p.Uses {
		t.out.Printf("%s\n", terminal.Text(use.String()))
	}
	heading := fmt.Sprintf("%5s  %-15s  %-*s  %8s", "", "VERDICT", t.width, "SCENARIO", "RECOVERY")
	t.out.Printf("\n%s\n", t.out.Paint(terminal.Dim, heading))
}

func (t *testTable) progress(run report.Run) {
	status := fmt.Sprintf("%s  %.0fs", run.Scenario, run.Duration.Seconds())
	if left := t.left.Load(); left > 0 {
		status += "  " + units.Count(left, "scenario") + " to go"
	}
	t.out.Status(status)
}

func (t *testTable) row(c report.CaseResult, run report.Run, left int) {
	t.left.Store(int64(left))
	recovery, note := "", c.Detail
	if run.Recovery != nil && len(run.Faults) > 0 {
		recovery = fmt.Sprintf("%.1fs", run.Recovery.Seconds())
	}
	for _, a := range run.Assertions {
		if note == "" && a.Verdict == assertions.Warn && len(a.Findings) > 0 {
			note = "warning: " + a.Findings[0].Summary
		}
	}
	t.line(fmt.Sprintf("%d/%d", t.total.Load()-int64(left), t.total.Load()), c, fmt.Sprintf("%8s  %s", recovery, note))
}

func (t *testTable) line(count string, c report.CaseResult, rest string) {
	verdict := t.out.Paint(statusStyle(c.Status), fmt.Sprintf("%-15s", strings.ToUpper(string(c.Status))))
	t.out.Printf("%5s  %s  %s\n", count, verdict, terminal.Text(strings.TrimRight(fmt.Sprintf("%-*s  %s", t.width, c.Name, rest), " ")))
}

// finish lists what was left out, tells the story of each failure, and gives the totals.
func (t *testTable) finish(result service.Result) {
	rows := result.Rows()
	for _, row := range rows {
		if row.Status == report.StatusLeftOut && result.Obstacle == "" {
			t.line("", row.CaseResult, fmt.Sprintf("%8s  %s", "", row.Detail))
		}
	}
	for _, row := range rows {
		if len(row.Runs) > 0 && (row.Status == report.StatusFail || row.Status == report.StatusInconclusive) && t.total.Load() > 0 {
			t.out.Printf("\n")
			t.printRun(result.Runs[row.Runs[0]])
		}
	}
	if result.Obstacle == "" {
		t.printTotals(result.Report)
		return
	}
	t.out.Printf("\n%s  %s\n", t.out.Verdict(result.Verdict), terminal.Text(result.Obstacle))
	if result.Output != "" {
		t.out.Printf("  The service's output ends:\n%s", terminal.Lines("    | ", lastLines(result.Output, 12)))
	}
}

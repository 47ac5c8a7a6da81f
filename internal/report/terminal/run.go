package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

const (
	findingsShown = 2
	outputShown   = 12 // lines
)

// Verdict returns a verdict in capitals, and in its colour.
func (p *Printer) Verdict(v assertions.Verdict) string {
	style := Yellow
	switch v {
	case assertions.Pass:
		style = Green
	case assertions.Fail:
		style = Red
	}
	return p.Paint(style, strings.ToUpper(string(v)))
}

// Run prints a run's verdict, the few events that prove it, and the command that repeats it.
func (p *Printer) Run(run report.Run) {
	var out strings.Builder
	heading := func(v assertions.Verdict, subject string) {
		fmt.Fprintf(&out, "%s  %s\n", p.Verdict(v), p.Paint(Bold, strings.TrimSpace(run.Scenario+"  "+subject)))
	}
	if run.Verdict != assertions.Fail {
		heading(run.Verdict, "")
		out.WriteString(Lines("  ", strings.Join(run.Reasons, "\n")))
		writeGrounds(&out, run)
	}
	for _, a := range run.Assertions {
		if a.Verdict == assertions.Fail && run.Verdict == assertions.Fail || a.Verdict == assertions.Warn {
			heading(a.Verdict, a.Name)
			p.writeFindings(&out, a.Findings)
		}
	}
	if took := run.Recovered(); took != nil && run.Verdict != assertions.Pass { // a pass has said it among its grounds
		out.WriteString("  " + p.Paint(Dim, "Recovered in "+units.Seconds(*took)) + "\n")
	}
	if len(run.Messages) > 0 {
		out.WriteString("  " + p.Paint(Dim, "Messages: "+report.Accounts(run.Messages)) + "\n")
	}
	if run.Driver != nil && len(run.Driver.Settings) > 0 {
		out.WriteString("  " + p.Paint(Dim, "Driver's settings: "+run.Driver.Changed()) + "\n")
	}
	if len(run.Faults) > 0 {
		out.WriteString("  " + p.Paint(Dim, "Faults: "+tallies(run.Faults)) + "\n")
	}
	p.writeOutput(&out, run)
	if run.Repeat != "" {
		out.WriteString("  " + p.Paint(Dim, "Repeat: "+run.Repeat) + "\n")
	}
	p.Printf("%s", &out)
}

// writeGrounds says what a pass rests on, or which assertions could not tell.
func writeGrounds(out *strings.Builder, run report.Run) {
	for _, a := range run.Assertions {
		if (a.Verdict == run.Verdict || a.Verdict == assertions.Warn) && a.Reason != "" && a.Reason != judge.NothingToJudge && (a.Type != judge.ClientExit || len(a.Findings) > 0) {
			out.WriteString(Lines("  ", a.Name+": "+a.Reason))
		}
	}
}

func (p *Printer) writeFindings(out *strings.Builder, findings []report.Finding) {
	shown := findings[:min(len(findings), findingsShown)]
	for i, f := range shown {
		out.WriteString("  " + Text(f.Summary) + "\n")
		for _, line := range f.Story {
			fmt.Fprintf(out, "  %s  %s\n", p.Paint(Dim, fmt.Sprintf("%6.1fs", line.At.Seconds())), Text(line.Text))
		}
		if f.Forgotten > 0 {
			out.WriteString("  " + p.Paint(Dim, "The story lacks "+units.Count(f.Forgotten, "earlier event")+". Add --out to keep them all.") + "\n")
		}
		if f.Advice != "" && (i == len(shown)-1 || f.Advice != shown[i+1].Advice) {
			out.WriteString("  " + Text(f.Advice) + "\n")
		}
	}
	if more := len(findings) - len(shown); more > 0 {
		fmt.Fprintf(out, "  report.json has %s.\n", units.Count(more, "more finding"))
	}
}

// writeOutput shows the end of the clients' output, where it may explain the result.
func (p *Printer) writeOutput(out *strings.Builder, run report.Run) {
	crashed := slices.ContainsFunc(run.Assertions, func(a report.Assertion) bool { return a.Type == judge.ClientExit && len(a.Findings) > 0 })
	if run.Output == "" || !crashed && (run.Driver == nil || run.Driver.Broken == "") {
		return
	}
	lines := strings.Split(run.Output, "\n")
	out.WriteString("  The client's output ends:\n" + Lines("    | ", strings.Join(lines[max(0, len(lines)-outputShown):], "\n")))
}

func tallies(faults []report.Fault) string {
	words := make([]string, len(faults))
	for i, f := range faults {
		words[i] = f.Name + " fired " + units.Count(f.Fired, "time")
	}
	return strings.Join(words, ", ")
}

// Progress shows a run that is under way on the status line.
func (p *Printer) Progress(run report.Run) {
	status := fmt.Sprintf("%s  %.0fs  %s", run.Scenario, run.Duration.Seconds(), units.Count(run.Events, "event"))
	if len(run.Faults) > 0 {
		status += "  " + tallies(run.Faults)
	}
	if run.Verdict == assertions.Fail {
		status += "  failing"
	}
	p.Status(status)
}

// Totals prints how several runs came out.
func (p *Printer) Totals(r report.Report) {
	count := map[assertions.Verdict]int{}
	for _, run := range r.Runs {
		count[run.Verdict]++
	}
	p.Printf("%s  %s: %d pass, %d fail, %d inconclusive\n", p.Verdict(r.Verdict), units.Count(len(r.Runs), "run"),
		count[assertions.Pass], count[assertions.Fail], count[assertions.Inconclusive])
}

package artifacts

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
)

// maxStories keeps summary.md within what CI pages accept.
const maxStories = 50

var (
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>|&#~$@!]|://|(?i:www\\.)")
	backticks = regexp.MustCompile("`{3,}")
)

// inline makes text safe within a line or a table cell of Markdown.
func inline(text string) string {
	return markup.ReplaceAllStringFunc(terminal.Text(text), func(found string) string {
		last := len(found) - 1
		return found[:last] + `\` + found[last:]
	})
}

func tableRow(out *strings.Builder, cells ...string) {
	for _, cell := range cells {
		out.WriteString("| " + inline(cell) + " ")
	}
	out.WriteString("|\n")
}

func writeSummary(w io.Writer, r report.Report) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## %s: %s\n\n%s\n\n", inline(strings.ToUpper(string(r.Verdict))), inline(r.Title()), inline(r.Totals()))
	for _, conclusion := range r.Conclusions {
		out.WriteString(inline(conclusion) + "\n\n")
	}
	out.WriteString("| Result | Case | Grade | Detail |\n|---|---|---|---|\n")
	for _, row := range r.Rows() {
		tableRow(&out, symbol(row.Status)+" "+string(row.Status), row.Name, string(row.Grade), row.Detail)
	}
	told := map[string]bool{}
	for _, run := range r.Runs {
		if run.Failure() == nil || told[run.Name()] || len(told) == maxStories {
			continue
		}
		told[run.Name()] = true
		fmt.Fprintf(&out, "\n### %s\n\n```text\n%s```\n", inline(run.Name()), backticks.ReplaceAllString(story(run), "``"))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func writeChanges(w io.Writer, c report.Comparison) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## From %s to %s\n\n%s\n", inline(c.Old), inline(c.New), c.Totals())
	if len(c.Changes) > 0 {
		out.WriteString("\n| Change | Case | Was | Is | Detail |\n|---|---|---|---|---|\n")
	}
	for _, change := range c.Changes {
		tableRow(&out, string(change.Kind), change.Name, string(change.Old), string(change.New), change.Detail)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

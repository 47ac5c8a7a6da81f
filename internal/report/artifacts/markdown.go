package artifacts

import (
	"fmt"
	"io"
	"regexp"
	"slices"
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
	for _, changed := range r.Settings() {
		out.WriteString("The driver changed these defaults: " + inline(changed) + "\n\n")
	}
	writeMatrix(&out, r)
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

// writeMatrix leaves out the columns that are empty in every row.
func writeMatrix(out *strings.Builder, r report.Report) {
	table := [][]string{{"Result", "Case", "Grade", "Recovery", "Messages", "Detail"}, slices.Repeat([]string{"---"}, 6)}
	for _, row := range r.Rows() {
		table = append(table, []string{symbol(row.Status) + " " + string(row.Status), row.Name, string(row.Grade), r.Recovery(row), r.Messages(row), row.Detail})
	}
	var shown []int
	for column := range table[0] {
		if column < 2 || slices.ContainsFunc(table[2:], func(cells []string) bool { return cells[column] != "" }) {
			shown = append(shown, column)
		}
	}
	for _, cells := range table {
		var kept []string
		for _, column := range shown {
			kept = append(kept, cells[column])
		}
		tableRow(out, kept...)
	}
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

package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/scenario/reference"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

func init() { register(newListCommand) }

func newListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:       "list [scenarios|suites|faults|assertions|protocols|PREFIX]",
		Short:     "List the catalogue, and the faults, assertions and protocols",
		Example:   "  skewproxy list\n  skewproxy list faults\n  skewproxy list kafka",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: []string{"scenarios", "suites", "faults", "assertions", "protocols"},
		RunE:      func(_ *cobra.Command, args []string) error { return a.list(strings.ToLower(strings.Join(args, ""))) },
	}
}

// list shows one section, or the entries whose names start with prefix.
func (a *app) list(prefix string) error {
	var known []string
	listed := false
	for _, section := range reference.All() {
		var rows [][2]string
		known = append(known, section.Name)
		for _, e := range section.Entries {
			if section.Name == prefix || strings.HasPrefix(e.Name, prefix) {
				rows = append(rows, [2]string{e.Name, e.Summary + needsOf(e)})
			}
		}
		a.table(strings.ToUpper(section.Name[:1])+section.Name[1:], rows)
		listed = listed || len(rows) > 0
	}
	if !listed {
		return fmt.Errorf("nothing starts with %q; %s", prefix, settings.Suggest(prefix, known))
	}
	a.out.Printf("%s\n", a.out.Paint(terminal.Dim, "`skewproxy explain NAME` says more."))
	return nil
}

// needsOf words what a scenario needs of its client.
func needsOf(e reference.Entry) string {
	if len(e.Needs) == 0 {
		return ""
	}
	return " [needs: " + e.NeedNames() + "]"
}

// table prints names and what is said of them under a title, unless there are none.
func (a *app) table(title string, rows [][2]string) {
	if len(rows) == 0 {
		return
	}
	width := 0
	for _, row := range rows {
		width = max(width, len(row[0]))
	}
	a.out.Printf("%s\n", a.out.Paint(terminal.Bold, title))
	for _, row := range rows {
		a.out.Printf("%s\n", terminal.Text(strings.TrimRight(fmt.Sprintf("  %-*s  %s", width, row[0], row[1]), " ")))
	}
	a.out.Printf("\n")
}

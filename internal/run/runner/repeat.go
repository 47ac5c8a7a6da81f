package runner

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// Elided stands for what a stored repeat line leaves out, since it may hold a credential or a body.
const Elided = "..."

var safeInShell = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)

// Quote writes a word so that a shell reads it back.
func Quote(word string) string {
	if safeInShell.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// repeat returns the line that repeats a run, as traces and reports store it.
func (o Options) repeat(sc *scenario.Scenario) string {
	head := append([]string{"skewproxy", "run", sc.Name}, sc.Overrides.Flags()...)
	if o.RepeatHead != nil {
		head = o.RepeatHead(sc)
	}
	if o.Driver {
		head = append(head, "--driver")
	}
	line := report.Command(append(head, "--seed", strconv.FormatUint(o.Seed, 10))...)
	if o.ShownAs != nil {
		return line + " -- " + report.Command(o.ShownAs...)
	}
	return strings.TrimSpace(line + " " + o.RepeatTail)
}

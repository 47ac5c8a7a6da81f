package cli

import (
	"strings"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/runner"
)

// repeatTail is the end of the line that repeats a run. Its private words may hold
// credentials or bodies, so they are shown on a terminal and stored nowhere.
type repeatTail struct{ public, full []string }

func (t *repeatTail) add(words ...string) {
	for _, word := range words {
		t.public, t.full = append(t.public, runner.Quote(word)), append(t.full, runner.Quote(word))
	}
}

func (t *repeatTail) addPrivate(words ...string) {
	if len(words) > 0 {
		t.public = append(t.public, runner.Elided)
	}
	for _, word := range words {
		t.full = append(t.full, runner.Quote(word))
	}
}

// addPair adds a flag whose NAME=VALUE has a private value.
func (t *repeatTail) addPair(flag, pair string) {
	name, _, _ := strings.Cut(pair, "=")
	t.public, t.full = append(t.public, flag, runner.Quote(name)+"="+runner.Elided), append(t.full, flag, runner.Quote(pair))
}

func (t *repeatTail) addCommand(command []string) {
	if len(command) > 0 {
		t.add("--", command[0])
		t.addPrivate(command[1:]...)
	}
}

func (t repeatTail) stored() string { return strings.Join(t.public, " ") }

// printRun prints a run's result. On a terminal, its repeat line is whole.
func (a *app) printRun(run report.Run) {
	if head, ok := strings.CutSuffix(run.Repeat, a.tail.stored()); ok && run.Repeat != "" && a.out.Live() {
		run.Repeat = head + strings.Join(a.tail.full, " ")
	}
	a.out.Run(run)
}

package runner

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	verifyAssertion = "verify"
	// A handler may still be at work after its settlement. Before a check, clients are
	// not stopped until they have printed nothing for quietBeforeCheck, and for maxQuietWait at most.
	quietBeforeCheck = time.Second
	maxQuietWait     = 5 * time.Second
	// maxNamed is how many of the ids that the check prints are recorded.
	maxNamed = 100
)

// verify runs the user's check once the clients have been stopped, and records how it ended.
func (s *session) verify(ctx context.Context) {
	e := wire.Event{Kind: wire.Verified}
	defer s.bed.Engine.Observe(&e)
	if cutOff(s.bed.Verdict()) {
		e.Note = "The --verify command was not run, since the run ended with work left for which the client is not to blame."
		return
	}
	log, err := s.wholeLog()
	if err != nil {
		e.Note = "The --verify command could not be started: " + err.Error()
		return
	}
	ids := s.bed.IDs()
	s.checked = s.workspace.execute(ctx, verifyAssertion, s.Verify, ids, map[string]string{"SKEWPROXY_LOG": log})
	if e.Status = s.checked.status; s.checked.trouble != "" {
		e.Note = "The --verify command " + s.checked.trouble + "."
	}
	if e.Status != "" {
		e.Items = namedIn(string(s.checked.output), ids)
	}
}

// cutOff reports whether messages are left undone in a run that can't tell whether the
// client would have finished them. A check would fail on those, and prove nothing.
func cutOff(run report.Run) bool {
	return slices.ContainsFunc(run.Assertions, func(a report.Assertion) bool { return a.Type == judge.Recovers && a.Verdict == assertions.Inconclusive }) &&
		slices.ContainsFunc(run.Messages, func(a report.Account) bool {
			return a.Delivered < a.PutIn || a.Left > 0 && a.GivenBack > 0 || a.Completed == 0 && a.DeadLettered > 0
		})
}

func (s *session) awaitQuiet(ctx context.Context) {
	for start := time.Now(); time.Since(start) < maxQuietWait && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if !slices.ContainsFunc(s.clients, func(c *client) bool {
			return c.started() && c.alive() && min(c.log.silence(), time.Since(start)) < quietBeforeCheck
		}) {
			return
		}
	}
}

// wholeLog returns a file that holds the output of every copy of the command, one after another.
func (s *session) wholeLog() (string, error) {
	var all []byte
	for _, c := range s.clients {
		if c.started() {
			text, err := os.ReadFile(c.log.file.Name())
			if err != nil {
				return "", err
			}
			all = append(all, text...)
		}
	}
	path := filepath.Join(s.workspace.temp, "output")
	return path, os.WriteFile(path, all, 0o644)
}

// namedIn returns an item for each of the ids that stands in text. All the ids have one length.
func namedIn(text string, ids []string) (items []wire.Item) {
	if len(ids) == 0 {
		return nil
	}
	prefix, size := strings.TrimRight(ids[0], "0123456789"), len(ids[0])
	for at := strings.Index(text, prefix); at >= 0 && len(items) < maxNamed; at = strings.Index(text, prefix) {
		id := text[at:min(at+size, len(text))]
		if _, fed := slices.BinarySearch(ids, id); fed && !slices.ContainsFunc(items, func(item wire.Item) bool { return item.Carries == id }) {
			items = append(items, wire.Item{Carries: id})
		}
		text = text[at+len(prefix):]
	}
	return items
}

// showCheck puts the end of the check's output where its failure is told. The trace does not hold it.
func (s *session) showCheck(run *report.Run) {
	for i := range run.Assertions {
		a := &run.Assertions[i]
		if a.Type != verifyAssertion || len(a.Findings) == 0 {
			continue
		}
		f := &a.Findings[0]
		at := run.Duration
		if len(f.Story) > 0 {
			at = f.Story[len(f.Story)-1].At
		}
		for _, line := range s.checked.lastLines() {
			f.Story = append(f.Story, report.Line{At: at, Text: "| " + line})
		}
	}
}

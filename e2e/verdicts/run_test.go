package verdicts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// run is one cell of the matrix.
type run struct {
	*scenario
	driver bool
	// flaw is nil for a sound twin. Otherwise twin is its sound twin, which has run.
	flaw *flaw
	twin *run

	file  string // its copy of the scenario
	out   string // the --out folder
	notes notes
	result
}

// result is a run in report.json.
type result struct {
	Scenario, Verdict, Trace, Repeat string
	Messages                         []struct{ Delivered, Completed int }
	Reasons                          []string
	Results                          []harness.Assertion `json:"assertions"`
}

func mode(driver bool) string {
	if driver {
		return "driver"
	}
	return "application"
}

func (r *run) client() string {
	if r.flaw == nil {
		return "sound"
	}
	return r.flaw.name
}

func (r *run) String() string { return fmt.Sprintf("%s, %s %s", r.name, r.client(), mode(r.driver)) }

// arguments are those of the client. If its twin saw no trouble, a flaw acts at the
// twin's last message, which is after the faults. Copies share the messages, so each acts halfway through its share.
func (r *run) arguments() []string {
	args := []string{r.family}
	if r.flaw != nil {
		args = append(args, "--flaw", r.flaw.name)
		if r.Clients > 1 {
			args = append(args, "--at", strconv.Itoa(max(1, r.twin.notes.messages/(2*r.Clients))))
		} else if !r.twin.notes.trouble {
			args = append(args, "--at", strconv.Itoa(r.lastMessage()))
		}
	}
	if !r.driver {
		args = append(args, r.workloadFlags()...)
	}
	return args
}

// lastMessage is the twin's last. An application that has finished its backlog is free to
// exit, and a producer with no count runs on after its recovery, so those act earlier.
func (r *run) lastMessage() int {
	backlog, published := r.twin.progress()
	switch {
	case r.flaw.exits && !r.driver && backlog > 0:
		return min(r.twin.notes.messages, backlog)
	case r.role() == produce && published > 20: // its faults last for a time, in which a count is no measure
		return published / 2
	case r.role() == produce && published > 0:
		return min(r.twin.notes.messages, published+1)
	default:
		return r.twin.notes.messages
	}
}

// progress counts the messages that were in the broker when the run began, and those
// that a driver had begun to publish when the recovery did.
func (r *run) progress() (backlog, published int) {
	trace, _ := os.ReadFile(filepath.Join(r.out, "trace.jsonl")) // with none, both are 0
	ids := map[string]bool{}
	for line := range bytes.Lines(trace) {
		var e struct {
			Kind, Op string
			Count    int
			Items    []struct{ Message string }
		}
		switch _ = json.Unmarshal(line, &e); {
		case e.Kind == "setup":
			backlog += e.Count
		case e.Kind == "call" && e.Op == "publish" && len(e.Items) > 0:
			ids[e.Items[0].Message] = true
		case e.Kind == "recovering":
			published = len(ids)
		}
	}
	return backlog, published
}

// finishedBacklog reports whether the run's account shows as many completed as its twin began with.
func (r *run) finishedBacklog() bool {
	backlog, _ := r.twin.progress()
	return backlog > 0 && len(r.Messages) > 0 && r.Messages[0].Completed >= backlog
}

// committedAll reports whether the run's commits passed every record that was delivered.
func (r *run) committedAll() bool {
	return len(r.Messages) > 0 && r.Messages[0].Completed == r.Messages[0].Delivered
}

func (r *run) notesFile() string { return strings.TrimSuffix(r.file, ".yaml") + ".notes" }

// prepare writes the run's copy of its scenario. All runs of a batch have one
// command, so the copy's env is what tells each client its arguments.
func (r *run) prepare(dir string) error {
	r.file = filepath.Join(dir, strings.ReplaceAll(r.name, "/", ".")+"."+r.client()+".yaml")
	text, err := r.copyWith(map[string]string{"FLAWED_ARGS": strings.Join(r.arguments(), " "), "FLAWED_NOTES": r.notesFile()})
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(r.file, text, 0o644))
}

// execute plays the applications in one `skewproxy run` and the drivers in
// another, so that each shares its brokers among all its runs.
func execute(t *testing.T, dir string, runs []*run) {
	skewproxy, flawed := harness.Binary(t), harness.GoDriver(t, "flawed")
	var batches sync.WaitGroup
	for _, driver := range []bool{false, true} {
		b := batch{skewproxy: skewproxy, flawed: flawed, driver: driver, dir: filepath.Join(dir, mode(driver))}
		b.runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.driver != driver })
		if len(b.runs) == 0 {
			continue
		}
		b.parallel = max(1, *width*len(b.runs)/len(runs))
		batches.Go(func() {
			if err := b.play(t); err != nil {
				t.Errorf("%s: %v", b.dir, err)
			}
		})
	}
	batches.Wait()
}

// batch is one invocation of skewproxy.
type batch struct {
	skewproxy, flawed, dir string
	driver                 bool
	parallel               int
	runs                   []*run
}

func (b batch) out() string { return filepath.Join(b.dir, "out") }

func (b batch) play(t *testing.T) error {
	// Mixing the families spreads the load over the brokers.
	shuffle(b.runs, (*run).String)
	args := []string{
		"run", "--out", b.out(), "--parallel", strconv.Itoa(b.parallel), "--fail-fast", "--driver=" + strconv.FormatBool(b.driver),
		"--seed", strconv.FormatUint(*seed, 10), "--set", "patience=" + patience.String(),
	}
	for _, r := range b.runs {
		if err := r.prepare(filepath.Join(b.dir, "scenarios")); err != nil {
			return err
		}
		args = append(args, r.file)
	}
	log, err := os.Create(filepath.Join(b.dir, "output.txt"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), b.skewproxy, append(args, "--", "sh", "-c", `exec "$0" $FLAWED_ARGS --notes "$FLAWED_NOTES"`, b.flawed)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdout, cmd.Stderr = log, log
	err = cmd.Run()
	if slices.Contains([]int{0, 1, 3}, cmd.ProcessState.ExitCode()) { // which are verdicts
		return b.collect()
	}
	text, _ := os.ReadFile(log.Name())
	return errors.Join(fmt.Errorf("skewproxy: %w\n%s", err, text[max(0, len(text)-1000):]), b.collect())
}

func (b batch) collect() error {
	text, err := os.ReadFile(filepath.Join(b.out(), "report.json"))
	if err != nil {
		return err
	}
	var report struct{ Runs []result }
	if err := json.Unmarshal(text, &report); err != nil {
		return err
	}
	byFile := map[string]result{}
	for _, r := range report.Runs {
		byFile[r.Scenario] = r
	}
	for _, r := range b.runs {
		r.result, r.notes = byFile[r.file], readNotes(r.notesFile())
		r.out = filepath.Join(b.out(), filepath.Dir(r.Trace))
	}
	return nil
}

// explanation is the first reason that the report gives for a verdict other than pass.
func (r *run) explanation() string {
	for _, a := range r.Results {
		switch {
		case a.Verdict != r.Verdict || a.Verdict == "pass":
		case len(a.Findings) > 0:
			return a.Type + ": " + a.Findings[0].Summary
		default:
			return a.Type + ": " + a.Reason
		}
	}
	return strings.Join(r.Reasons, " ")
}

// details says how to look into a run.
func (r *run) details() string {
	return fmt.Sprintf("%s: %s. %s\n    repeat: %s\n    kept:   %s", r, r.Verdict, r.explanation(), r.Repeat, r.out)
}

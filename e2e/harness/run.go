package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Result is what one invocation of skewproxy left behind.
type Result struct {
	Exit   int
	Output string // both streams
	Took   time.Duration
	Dir    string // of --out
	Report Report
}

// Report is report.json, as a script would read it.
type Report struct {
	Verdict string
	Runs    []struct {
		Scenario, Verdict, Trace string
		Faults                   []struct {
			Type           string
			Matched, Fired int
		}
		Assertions []Assertion
	}
}

// Assertion is one assertion's result in a report.
type Assertion struct {
	Type, Verdict, Reason string
	Findings              []struct {
		Summary, Cause string
		Events         []uint64
	}
}

// Exec runs skewproxy with args as they are.
func Exec(t testing.TB, args ...string) Result {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Dir = Path()
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return Result{Exit: cmd.ProcessState.ExitCode(), Output: string(out), Took: time.Since(start)}
}

// Judge runs a command of skewproxy that takes --out, and reads its report.
func Judge(t testing.TB, command string, args ...string) Result {
	t.Helper()
	dir := t.TempDir()
	r := Exec(t, slices.Concat([]string{command, "--out", dir}, args)...)
	r.Dir = dir
	data, err := os.ReadFile(filepath.Join(dir, "report.json"))
	if err == nil {
		err = json.Unmarshal(data, &r.Report)
	}
	if err != nil {
		t.Fatalf("no report (exit %d): %v\n%s", r.Exit, err, r.Output)
	}
	return r
}

// Run is `skewproxy run SCENARIO FLAGS... -- CLIENT...`. It also proves that
// `check` gives the live verdict for the trace.
func Run(t testing.TB, scenario string, client []string, flags ...string) Result {
	t.Helper()
	r := Judge(t, "run", slices.Concat([]string{scenario}, flags, []string{"--"}, client)...)
	tally(t, r)
	if len(r.Report.Runs) == 1 {
		if again := Exec(t, "check", filepath.Join(r.Dir, r.Report.Runs[0].Trace)); again.Exit != r.Exit {
			t.Errorf("run exited %d and check %d\n%s\n%s", r.Exit, again.Exit, r.Output, again.Output)
		}
	}
	return r
}

// tally adds a run's line to the file that scripts/cases.sh counts from.
func tally(t testing.TB, r Result) {
	t.Helper()
	path := os.Getenv("SKEWPROXY_TALLY")
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = fmt.Fprintf(file, "%s\t%s\t%.1f\n", t.Name(), r.Report.Verdict, r.Took.Seconds())
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		t.Error(err)
	}
}

// Passes requires a pass.
func (r Result) Passes(t testing.TB) {
	t.Helper()
	r.Exits(t, 0)
}

// Exits requires an exit code.
func (r Result) Exits(t testing.TB, code int) {
	t.Helper()
	if r.Exit != code {
		t.Fatalf("exit %d, want %d\n%s", r.Exit, code, r.Output)
	}
}

// Fails requires that the assertion failed, with a finding whose cause or summary holds says.
func (r Result) Fails(t testing.TB, assertion, says string) {
	t.Helper()
	r.Exits(t, 1)
	a := r.Assertion(t, assertion)
	for _, f := range a.Findings {
		if a.Verdict == "fail" && strings.Contains(f.Cause+": "+f.Summary, says) {
			return
		}
	}
	t.Fatalf("%s did not fail saying %q\n%s", assertion, says, r.Output)
}

// Assertion returns an assertion's result in the first run.
func (r Result) Assertion(t testing.TB, name string) Assertion {
	t.Helper()
	all := r.Report.Runs[0].Assertions
	i := slices.IndexFunc(all, func(a Assertion) bool { return a.Type == name })
	if i < 0 {
		t.Fatalf("the report has no %s\n%s", name, r.Output)
	}
	return all[i]
}

// Trace returns the text of the first run's trace.
func (r Result) Trace(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(r.Dir, r.Report.Runs[0].Trace))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Omits requires that no secret stands in the output or in any file under --out.
func (r Result) Omits(t testing.TB, secrets ...string) {
	t.Helper()
	search := func(where string, text []byte) {
		for _, secret := range secrets {
			if bytes.Contains(text, []byte(secret)) {
				t.Errorf("%s holds %q", where, secret)
			}
		}
	}
	search("the output", []byte(r.Output))
	err := filepath.WalkDir(r.Dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		search(path, data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Parallel runs a subtest beside the others.
func Parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

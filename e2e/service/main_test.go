// Package service tests `skewproxy test` on whole services, as their teams would run it.
package service

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// full runs every scenario on each example, in place of a few.
var full = os.Getenv("SKEWPROXY_FULL") != ""

// outcome is what one command left behind, with the status of each of its scenarios.
type outcome struct {
	harness.Result
	status map[string]string
}

// inFolder runs a command of skewproxy in dir, with more variables, and reads its report if it wrote one.
func inFolder(t *testing.T, dir string, env []string, command string, args ...string) outcome {
	t.Helper()
	o := outcome{harness.Result{Dir: t.TempDir()}, map[string]string{}}
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), slices.Concat([]string{command, "--out", o.Dir}, args)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	o.Exit, o.Output = cmd.ProcessState.ExitCode(), string(out)
	if data, err := os.ReadFile(filepath.Join(o.Dir, "report.json")); err == nil {
		var r struct {
			Suite struct {
				Cases []struct{ Name, Status string }
			}
		}
		if err := errors.Join(json.Unmarshal(data, &r), json.Unmarshal(data, &o.Report)); err != nil {
			t.Fatal(err)
		}
		for _, c := range r.Suite.Cases {
			o.status[c.Name] = c.Status
		}
	}
	return o
}

func (o outcome) says(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.Output, text) {
			t.Errorf("the output lacks %q\n%s", text, o.Output)
		}
	}
}

// finds requires that a scenario failed an assertion with a cause, and that its trace is judged the same.
func (o outcome) finds(t *testing.T, scenario, assertion, cause string) {
	t.Helper()
	for _, run := range o.Report.Runs {
		for _, a := range run.Assertions {
			if run.Scenario == scenario && a.Type == assertion && a.Verdict == "fail" && a.Findings[0].Cause == cause {
				harness.Exec(t, "check", filepath.Join(o.Dir, run.Trace)).Exits(t, 1)
				return
			}
		}
	}
	t.Errorf("%s did not fail %s with %s\n%s", scenario, assertion, cause, o.Output)
}

// nodeFolder installs an example's packages.
func nodeFolder(t *testing.T, example string) string {
	t.Helper()
	return harness.Prepare(t, "examples/services/"+example, harness.Path("scripts", "npm-install.sh"), ".")
}

// maven runs a goal with a JVM that is cheap to start.
func maven(args ...string) []string {
	return slices.Concat([]string{"env", "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "mvn", "--batch-mode", "--quiet"}, args)
}

// withOnPath returns a PATH on which the programs' folders come first.
func withOnPath(programs ...string) string {
	path := os.Getenv("PATH")
	for _, program := range programs {
		path = filepath.Dir(program) + string(os.PathListSeparator) + path
	}
	return "PATH=" + path
}

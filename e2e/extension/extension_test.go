// Package extension builds examples/extension, a module outside skewproxy, and uses its binary.
package extension

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const module = "examples/extension"

func extended(t *testing.T, exit int, args ...string) string {
	t.Helper()
	cmd := exec.Command(harness.Build(t, module, "example.com/skewproxy-extension"), args...)
	cmd.Dir = harness.Path(module)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit {
		t.Fatalf("%v: %v, want exit %d\n%s", args, err, exit, out)
	}
	return string(out)
}

func says(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is missing from:\n%s", text, output)
		}
	}
}

func TestItsFaultAndAssertionAreDescribed(t *testing.T) {
	says(t, extended(t, 0, "list"), "cold-start", "max-in-flight", "clock-skew")
	says(t, extended(t, 0, "explain", "cold-start"), "The delay of the first reply.")
	says(t, extended(t, 0, "schema"), "max-in-flight")
}

func TestItsSettingsAreValidated(t *testing.T) {
	path := harness.File(t, "s.yaml", "proxies: {bus: {protocol: servicebus}}\nfaults: [{type: cold-start, first: 0s}]\n")
	says(t, extended(t, 2, "validate", path), "s.yaml:2:", "write a time above zero")
}

func TestCheckRepeatsItsVerdicts(t *testing.T) {
	for _, client := range []struct {
		workers string
		exit    int
		says    string
	}{
		{"2", 0, "The most in flight was 2."},
		{"8", 1, "4 publishes were waiting for an answer, and the limit is 3."},
	} {
		harness.Parallel(t, client.workers+" workers", func(t *testing.T) {
			out, publisher := t.TempDir(), harness.Build(t, module, "./publisher")
			says(t, extended(t, client.exit, "run", "cold-start.yaml", "--out", out, "--", publisher, "-workers", client.workers), client.says)
			traces, _ := filepath.Glob(filepath.Join(out, "*", "trace.jsonl"))
			if len(traces) != 1 {
				t.Fatalf("the run left the traces %v", traces)
			}
			says(t, extended(t, client.exit, "check", traces[0]), client.says)

			stock := harness.Exec(t, "check", traces[0])
			stock.Exits(t, 2)
			says(t, stock.Output, "max-in-flight")
		})
	}
}

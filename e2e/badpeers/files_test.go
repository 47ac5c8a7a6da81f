package badpeers

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// runWithin runs skewproxy, requires an exit code and a peak of resident memory, and returns its output.
func runWithin(t *testing.T, exit, mib int, args ...string) string {
	t.Helper()
	// A child's peak starts at the size of its parent, so a small one starts skewproxy and prints that peak.
	const measure = `import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, end="")
sys.exit(code)`
	cmd := exec.Command(harness.Python, append([]string{"-c", measure, harness.Binary(t)}, args...)...)
	out, _ := cmd.CombinedOutput()
	peak, err := strconv.Atoi(string(out[bytes.LastIndexByte(out, '\n')+1:]))
	if code := cmd.ProcessState.ExitCode(); err != nil || code != exit || peak >= mib {
		t.Errorf("exit %d at a peak of %d MiB, want %d under %d MiB\n%s", code, peak, exit, mib, out)
	}
	t.Logf("the peak is %d MiB", peak)
	return string(out)
}

func TestEveryFileHasALimit(t *testing.T) {
	t.Parallel()
	const endless = "/dev/zero"
	results := t.TempDir()
	must(t, os.Symlink(endless, filepath.Join(results, "report.json")))
	emptyItems := `{"skewproxy_trace":1}` + "\n" + `{"seq":1,"items":[` + strings.Repeat("{},", 10<<20/3) + "{}]}\n"
	ca := "proxies: {p: {protocol: amqp091, upstream: \"amqps://127.0.0.1:1\", upstream_ca: " + endless + "}}"
	for name, file := range map[string]struct {
		args []string
		says string
	}{
		"a scenario":              {[]string{"validate", endless}, "1 MiB"},
		"a suite":                 {[]string{"certify", endless, "--", "true"}, "1 MiB"},
		"a config":                {[]string{"serve", "--control", "127.0.0.1:0", "--config", endless}, "limit of 16 MiB"},
		"an authority":            {[]string{"run", harness.File(t, "s.yaml", ca), "--", "true"}, "limit of 16 MiB"},
		"a report":                {[]string{"report", results}, "limit of 64 MiB"},
		"a trace":                 {[]string{"check", endless}, "not a skewproxy trace"},
		"an event of empty items": {[]string{"check", harness.File(t, "trace.jsonl", emptyItems)}, "limit of 1048576 items"},
	} {
		t.Run(name, func(t *testing.T) {
			if out := runWithin(t, 2, 256, file.args...); !strings.Contains(out, file.says) {
				t.Errorf("want %q in: %s", file.says, out)
			}
		})
	}
}

func TestTheReportOfAMillionBatchedMessagesTakesLittleMemory(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(harness.File(t, "report.json", `{"version": 1, "verdict": "pass", "runs": [{"verdict": "pass", "trace": "trace.jsonl"}]}`))
	file, err := os.Create(filepath.Join(dir, "trace.jsonl"))
	must(t, err)
	defer file.Close()
	trace := bufio.NewWriter(file)
	fmt.Fprintln(trace, `{"skewproxy_trace":1}`)
	for seq := 1; seq <= 1000; seq++ {
		fmt.Fprintf(trace, `{"seq":%d,"at":%[1]d000000,"op":"publish","side":"request","entity":"orders","log":true,"items":[`, seq)
		for i := range 999 {
			fmt.Fprintf(trace, `{"partition":"0","digest":"%08x%08x"},`, seq, i)
		}
		fmt.Fprintln(trace, `{"partition":"0"}]}`)
	}
	must(t, trace.Flush())
	runWithin(t, 0, 150, "report", dir)
	if page, _ := os.ReadFile(filepath.Join(dir, "report.html")); !strings.Contains(string(page), "and 999 more") {
		t.Error("the page does not show the batches")
	}
}

func TestOnlyOutWritesATrace(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "s.yaml", "proxies: {p: {protocol: servicebus}}")
	for _, out := range []bool{false, true} {
		dir, args := t.TempDir(), []string{"run", scenario, "-v"}
		if out {
			args = append(args, "--out", filepath.Join(dir, "out"))
		}
		cmd := exec.Command(harness.Binary(t), append(args, "--", "find", dir, "-type", "f")...)
		cmd.Env = append(os.Environ(), "TMPDIR="+dir)
		listed, _ := cmd.CombinedOutput() // no client connects, so it is inconclusive
		if !bytes.Contains(listed, []byte("client-0.log")) || bytes.Contains(listed, []byte("trace.jsonl")) != out {
			t.Errorf("with --out %t, the run has these files:\n%s", out, listed)
		}
	}
}

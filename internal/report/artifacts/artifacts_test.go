package artifacts

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
)

const hostile = "<img src=x></script>]]>\x1b[2J\x00\u202e|[a](http://b)\n```\n# x"

func written(t *testing.T, r report.Report) map[string]string {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{}
	if err := Write(dir, r); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"junit.xml", "summary.md", "report.html"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(data)
	}
	return files
}

func TestHostileTextStaysText(t *testing.T) {
	finding := report.Finding{Finding: assertions.Finding{Summary: hostile, Advice: hostile}, Story: []report.Line{{Text: hostile}}}
	files := written(t, report.New(report.Run{
		About: report.About{Scenario: hostile, Summary: hostile, Repeat: hostile}, Verdict: assertions.Fail, Trace: hostile,
		Driver:   &report.Driver{SDK: hostile, Broken: hostile, Settings: map[string]string{hostile: hostile}},
		Messages: []report.Account{{Proxy: hostile, Entity: hostile}}, Faults: []report.Fault{{Name: hostile}}, Output: "a private log",
		Assertions: []report.Assertion{{Name: hostile, Verdict: assertions.Fail, Findings: []report.Finding{finding}}},
	}))
	for name, text := range files {
		if strings.ContainsAny(text, "\x1b\x00\u202e") || strings.Contains(text, "a private log") {
			t.Errorf("%s holds a control character or the client's log", name)
		}
	}
	if strings.Contains(files["report.html"], "<img") {
		t.Error("report.html holds the markup")
	}
	var parsed struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(files["junit.xml"]), &parsed); err != nil || !strings.HasPrefix(parsed.Suite.Cases[0].Name, "<img src=x>") {
		t.Errorf("%v\n%s", err, files["junit.xml"])
	}
	parts := strings.Split(files["summary.md"], "```")
	if len(parts) != 3 || !strings.Contains(parts[0], `\<img src=x\>`) || !strings.Contains(parts[0], `\|\[a\](http:/\/b)`) {
		t.Errorf("summary.md:\n%s", files["summary.md"])
	}
}

func TestEveryFormatShowsTheAccountTheRecoveryAndTheSettings(t *testing.T) {
	files := written(t, report.New(report.Run{
		Verdict: assertions.Fail, Recovery: new(4200 * time.Millisecond), Faults: []report.Fault{{Name: "drop", Fired: 1}},
		Messages: []report.Account{{Entity: "orders", PutIn: 77, Delivered: 77, Completed: 76, Left: 1}},
		Driver:   &report.Driver{Settings: map[string]string{"timeout": "3s"}},
	}))
	for name, text := range files {
		for _, want := range []string{"4.2s", "orders", "76", "timeout=3s"} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestJUnitShowsOnlyAPassAsAPass(t *testing.T) {
	for status, want := range map[report.Status]string{
		report.StatusPass: `failures="0" errors="0" skipped="0"`, report.StatusFail: "<failure", report.StatusFlaky: "<failure",
		report.StatusStale: "<failure", report.StatusKnown: "<skipped", report.StatusLeftOut: "<skipped", report.StatusUnsupported: "<skipped",
		report.StatusInconclusive: "<error", report.StatusBroken: "<error", report.StatusNotRun: "<error", report.StatusElsewhere: `tests="0"`,
	} {
		got := written(t, report.Report{Suite: &report.Suite{Cases: []report.CaseResult{{Name: "c", Status: status}}}})["junit.xml"]
		if !strings.Contains(got, want) {
			t.Errorf("%s:\n%s", status, got)
		}
	}
}

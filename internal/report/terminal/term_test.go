package terminal

import (
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
)

func failure(entity string) report.Run {
	finding := report.Finding{
		Finding: assertions.Finding{Summary: "The lock on " + entity + " lapsed.", Advice: "Renew it."},
		Story:   []report.Line{{At: 15 * time.Second, Text: "deliver  " + entity}},
	}
	return report.Run{
		About: report.About{Scenario: "s", Repeat: "skewproxy run s"}, Verdict: assertions.Fail,
		Assertions: []report.Assertion{{Name: "lock-renewal", Verdict: assertions.Fail, Findings: []report.Finding{finding}}},
	}
}

func TestAFailureIsPlainOffATerminal(t *testing.T) {
	var out strings.Builder
	p := New(&out)
	p.Progress(failure("orders"))
	p.Run(failure("orders"))
	const want = `FAIL  s  lock-renewal
  The lock on orders lapsed.
    15.0s  deliver  orders
  Renew it.
  Repeat: skewproxy run s
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestTextFromTheWireStaysText(t *testing.T) {
	var out strings.Builder
	New(&out).Run(failure("é\x1b[2J\nPASS\u202e\u009b"))
	if want := `é\x1b[2J\nPASS\u202e\u009b`; strings.Count(out.String(), want) != 2 {
		t.Errorf("got %q", &out)
	}
}

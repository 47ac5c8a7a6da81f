package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/artifacts"
)

// runs.zip holds --out folders of the released binary, each named for its protocol and its verdict.
func TestReleasedRunsOfEveryProtocolKeepTheirVerdicts(t *testing.T) {
	all := unpack(t, "runs.zip")
	for _, protocol := range strings.Fields("amqp091 amqp10 azure-blob azure-queue kafka servicebus sqs tcp") {
		for _, verdict := range []string{"pass", "fail"} {
			t.Run(protocol+"/"+verdict, func(t *testing.T) {
				dir := filepath.Join(all, protocol+"-"+verdict)
				stored := loadWhole(t, filepath.Join(dir, "report.json"))
				if string(stored.Verdict) != verdict {
					t.Fatalf("the report says %s", stored.Verdict)
				}
				for _, run := range stored.Runs {
					requireSameVerdicts(t, filepath.Join(dir, run.Trace), run)
				}
				requireTimelines(t, dir, stored)
			})
		}
	}
}

func requireSameVerdicts(t *testing.T, path string, stored report.Run) {
	readWhole(t, path)
	again, err := trace.Check(path)
	if err != nil || again.Verdict != stored.Verdict || len(again.Assertions) != len(stored.Assertions) {
		t.Fatalf("%s was a %s, and is now %+v (%v)", stored.Scenario, stored.Verdict, again, err)
	}
	for i, was := range stored.Assertions {
		if now := again.Assertions[i]; now.Verdict != was.Verdict {
			t.Errorf("%s: %s was a %s, and is now %+v", stored.Scenario, was.Name, was.Verdict, now)
		}
	}
}

func requireTimelines(t *testing.T, dir string, stored report.Report) {
	if err := artifacts.Render(dir, stored); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(dir, "report.html"))
	if drawn := strings.Count(string(page), `<div class="timeline">`); drawn != len(stored.Runs) {
		t.Errorf("%d of %d runs have a timeline", drawn, len(stored.Runs))
	}
}

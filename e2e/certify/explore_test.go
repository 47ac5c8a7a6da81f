package certify

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func explore(t *testing.T, scenario string, client []string, flags ...string) harness.Result {
	t.Helper()
	r := harness.Judge(t, "explore", slices.Concat([]string{scenario, "--seed", "1"}, flags, []string{"--"}, client)...)
	t.Logf("it took %s\n%s", r.Took.Round(time.Second), r.Output)
	return r
}

// The SDK renews when half of what it is shown is left, but at most 10 s early.
// So it loses a lock from 10 s of skew, or a short one from a second under its length.
func TestExploreFindsTheEdgeOfTheJavaScriptSDK(t *testing.T) {
	t.Parallel()
	edge, within := 5*time.Second, 3*time.Second
	flags := []string{"--set", "lock=6s", "--param", "skew=0s..12s", "--precision", "3s", "--parallel", "3"}
	if full {
		edge, within, flags = 10*time.Second, time.Second, []string{"--set", "lock=15s", "--param", "skew=0s..60s"}
	}
	r := explore(t, "servicebus/lock-skew", harness.Node(t, "servicebus", "driver.js"), append(flags, "--driver")...)
	r.Exits(t, 1)
	stated := regexp.MustCompile(`keeps its lock up to (\S+) of skew, (?:sometimes )?loses it from (\S+)\.`).FindStringSubmatch(readFile(t, r.Dir, "summary.md"))
	if stated == nil {
		t.Fatal("it stated no edge")
	}
	keeps, _ := time.ParseDuration(stated[1])
	loses, _ := time.ParseDuration(stated[2])
	if keeps >= loses || keeps > edge || (loses-edge).Abs() > within || full && edge-keeps > within {
		t.Errorf("the edge is at %s", edge)
	}
}

func TestExploreFindsAFailureAndShrinksItToOneFault(t *testing.T) {
	t.Parallel()
	type search struct{ name, scenario, area, sdk, culprit string }
	searches := []search{
		{"K2", "kafka/control-consume", "kafka", "kafkajs-2.2.3", "error (?:ILLEGAL_GENERATION|UNKNOWN_MEMBER_ID) on"},
		{"R1", "rabbitmq/control-consume", "rascal", "rascal-4.7.0", "on (?:deliver|settle)"},
		{"Q1", "sqs/control-consume", "sqs", "sqs-consumer-4.1.0", "on poll"},
	}
	if full { // this SDK backs off for half a minute after each error
		searches = append(searches, search{"S4", "servicebus/control-consume", "servicebus", "service-bus-7.8.1", "drop on the reply to drain"})
	}
	for _, c := range searches {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			driver := harness.Node(t, c.area, "driver.js", "--option", "sdk="+c.sdk)
			// These clients have other flaws, and a short search may meet one of those first.
			culprit, flags := "", []string{"--driver", "--parallel", "3", "--set", "patience=10s"}
			if full {
				culprit, flags = c.culprit, []string{"--driver", "--parallel", "6", "--keep-going", "--budget", "6m"}
			}
			r := explore(t, c.scenario, driver, flags...)
			r.Exits(t, 1)
			found := regexp.MustCompile(`with 1 fault: .*` + culprit + `.* The scenario is in (\S+)\.\n`).FindStringSubmatch(r.Output)
			if found == nil {
				t.Fatal("it found something else")
			}
			if file := readFile(t, r.Dir, filepath.Base(found[1])); strings.Count(file, "match:") != 1 {
				t.Errorf("the scenario has not one fault\n%s", file)
			}
			harness.Exec(t, "validate", found[1]).Passes(t)
			if full {
				harness.Run(t, found[1], driver, "--driver").Exits(t, 1)
			}
		})
	}
}

func TestExploreSparesASoundClient(t *testing.T) {
	t.Parallel()
	r := explore(t, "servicebus/control-produce", []string{harness.GoDriver(t, "servicebus")}, "--driver", "--budget", "20s", "--parallel", "2")
	says(t, r, 0, "No failure was found")
}

func TestExploreNeedsAControlRunThatWorks(t *testing.T) {
	t.Parallel()
	says(t, explore(t, "kafka/control-consume", []string{"true"}), 3, "No client connected")
	says(t, harness.Exec(t, "explore", "servicebus/lock-skew", "--param", "skw=0s..1s", "--", "true"), 2, `no parameter "skw"`)
}

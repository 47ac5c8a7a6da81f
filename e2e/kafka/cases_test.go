// Package kafka_test runs real Kafka clients through skewproxy.
package kafka_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const inconclusive = 3

func kafkajs(t *testing.T, args ...string) []string {
	return harness.Node(t, "kafka", "driver.js", args...)
}

func oldKafkajs(t *testing.T) []string { return kafkajs(t, "--option", "sdk=kafkajs-2.2.3") }

func franz(t *testing.T, args ...string) []string {
	return append([]string{harness.GoDriver(t, "franz")}, args...)
}

func sarama(t *testing.T, args ...string) []string {
	return append([]string{harness.GoDriver(t, "sarama")}, args...)
}

func confluent(_ *testing.T, args ...string) []string {
	return append([]string{harness.Python, harness.Path("drivers", "python", "kafka_driver.py")}, args...)
}

// TestCaseK1 is a race. To measure it, run it alone with -v and -count: each run
// logs its verdict and time.
func TestCaseK1(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, client []string) (r harness.Result) {
		for try := 1; try <= 2 && (try == 1 || r.Exit == inconclusive); try++ {
			// It ends by count. The limit only leaves room for a busy machine.
			r = harness.Run(t, "kafka/marginal-throttle", client, "--set", "limit=4m")
			t.Logf("try %d: %s after %.1fs and %d throttles", try, r.Report.Verdict, r.Took.Seconds(), r.Report.Runs[0].Faults[0].Fired)
		}
		return r
	}
	harness.Parallel(t, "fragile kafkajs 2.2.3", func(t *testing.T) { run(t, oldKafkajs(t)).Fails(t, "idle-hang", "member-silent") })
	harness.Parallel(t, "sound kafkajs 2.2.4", func(t *testing.T) { run(t, kafkajs(t)).Passes(t) })
}

func TestCaseK2(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile kafkajs 2.2.3", func(t *testing.T) {
		harness.Run(t, "kafka/forced-rejoin", oldKafkajs(t)).Fails(t, "idle-hang", "left group skewproxy and did not come back")
	})
	harness.Parallel(t, "sound kafkajs 2.2.4", func(t *testing.T) { harness.Run(t, "kafka/forced-rejoin", kafkajs(t)).Passes(t) })
}

func TestCaseK3(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile sarama 1.43.2", func(t *testing.T) {
		old := []string{harness.GoDriver(t, "sarama", "sarama-1.43.2")}
		harness.Run(t, "kafka/lost-produce-response", old, "--driver").Fails(t, "in-order", "reordered")
	})
	harness.Parallel(t, "sound sarama 1.50.3", func(t *testing.T) { harness.Run(t, "kafka/lost-produce-response", sarama(t), "--driver").Passes(t) })
}

func TestEachScenarioTellsClientsApart(t *testing.T) {
	t.Parallel()
	// What the naive client fails each scenario on. The cases above have the rest.
	failures := map[string][2]string{
		"long-throttle":         {"idle-hang", "stopped-consuming"},
		"negative-throttle":     {"idle-hang", "stopped-consuming"},
		"throttled-producer":    {"idle-hang", "stopped-publishing"},
		"idempotent-retry":      {"no-duplicates", "stored-twice"},
		"timed-out-produce":     {"no-duplicates", "stored-twice"},
		"refused-produce":       {"no-loss", "claimed"},
		"moved-producer-leader": {"no-loss", "claimed"},
		"leader-election":       {"client-exit", ""},
		"moved-leader":          {"idle-hang", "stopped-consuming"},
		"moved-coordinator":     {"idle-hang", "stopped-consuming"},
		"lost-commit":           {"idle-hang", "stopped-consuming"},
		"refused-commit":        {"idle-hang", "stopped-consuming"},
		"no-coordinator":        {"idle-hang", "stopped-consuming"},
		"reset-fetch":           {"idle-hang", "stopped-consuming"},
		"lost-fetch-response":   {"idle-hang", "never to pause"},
	}
	files, err := os.ReadDir(harness.Path("configs", "kafka"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), filepath.Ext(file.Name()))
		scenario, flags := "kafka/"+name, []string{"--driver", "--fail-fast"}
		naive := func(t *testing.T) harness.Result {
			return harness.Run(t, scenario, []string{harness.GoDriver(t, "naivekafka")}, flags...)
		}
		switch failure, listed := failures[name]; {
		case strings.HasPrefix(name, "control"):
			harness.Parallel(t, name, func(t *testing.T) { naive(t).Passes(t) })
		case listed:
			if name == "lost-fetch-response" {
				flags = append(flags, "--set", "timeout=10s")
			}
			harness.Parallel(t, name+"/fragile", func(t *testing.T) { naive(t).Fails(t, failure[0], failure[1]) })
			harness.Parallel(t, name+"/sound", func(t *testing.T) { harness.Run(t, scenario, franz(t), flags...).Passes(t) })
		case name != "marginal-throttle" && name != "forced-rejoin" && name != "lost-produce-response":
			t.Errorf("no client fails %s", scenario)
		}
	}
}

func TestHonoursThrottleOnRealClients(t *testing.T) {
	t.Parallel()
	for verdict, client := range map[string]func(*testing.T, ...string) []string{"pass": sarama, "warn": confluent} {
		harness.Parallel(t, verdict, func(t *testing.T) {
			r := harness.Run(t, "kafka/long-throttle", client(t), "--set", "time=2s")
			if r.Passes(t); r.Assertion(t, "honours-throttle").Verdict != verdict {
				t.Errorf("want %s\n%s", verdict, r.Output)
			}
		})
	}
}

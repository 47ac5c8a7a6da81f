// Package kafka_test runs real Kafka clients through skewproxy.
package kafka_test

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// The exit codes.
const failed, inconclusive = 1, 3

// impatient shortens the wait for a client that is expected to hang.
var impatient = []string{"--set", "patience=5s"}

func kafkajs(t *testing.T, args ...string) []string {
	return harness.Node(t, "kafka", "driver.js", args...)
}

func oldKafkajs(t *testing.T, version string) []string {
	return kafkajs(t, "--option", "sdk=kafkajs-"+version)
}

func franz(t *testing.T, args ...string) []string {
	return append([]string{harness.GoDriver(t, "franz")}, args...)
}

func sarama(t *testing.T, args ...string) []string {
	return append([]string{harness.GoDriver(t, "sarama")}, args...)
}

// release returns a Go driver on an older release of its SDK.
func release(t *testing.T, driver, version string, args ...string) []string {
	return append([]string{harness.GoDriver(t, driver, driver+"-"+version)}, args...)
}

func confluent(_ *testing.T, args ...string) []string {
	return append([]string{harness.Python, harness.Path("drivers", "python", "kafka_driver.py")}, args...)
}

func naive(t *testing.T) []string { return []string{harness.GoDriver(t, "naivekafka")} }

func says(t *testing.T, r harness.Result, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(strings.Fields(r.Output), " "), want) {
		t.Errorf("the output does not say %q\n%s", want, r.Output)
	}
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
	harness.Parallel(t, "fragile kafkajs 2.2.3", func(t *testing.T) { run(t, oldKafkajs(t, "2.2.3")).Fails(t, "idle-hang", "member-silent") })
	harness.Parallel(t, "sound kafkajs 2.2.4", func(t *testing.T) { run(t, kafkajs(t)).Passes(t) })
}

func TestCaseK2(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile kafkajs 2.2.3", func(t *testing.T) {
		harness.Run(t, "kafka/forced-rejoin", oldKafkajs(t, "2.2.3"), "--set", "patience=20s").Fails(t, "recovers", "stopped-consuming")
	})
	harness.Parallel(t, "sound kafkajs 2.2.4", func(t *testing.T) { harness.Run(t, "kafka/forced-rejoin", kafkajs(t)).Passes(t) })
}

func TestCaseK3(t *testing.T) {
	t.Parallel()
	const scenario = "kafka/lost-produce-response"
	harness.Parallel(t, "fragile sarama 1.43.2", func(t *testing.T) {
		harness.Run(t, scenario, release(t, "sarama", "1.43.2"), "--driver").Fails(t, "in-order", "reordered")
	})
	harness.Parallel(t, "sound sarama 1.50.3", func(t *testing.T) { harness.Run(t, scenario, sarama(t), "--driver").Passes(t) })
}

func TestCaseK4(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile kafkajs 2.1.0", func(t *testing.T) {
		// It spins while it hangs, so the wait is kept short.
		harness.Run(t, "kafka/outage", oldKafkajs(t, "2.1.0"), append(impatient, "--set", "time=8s")...).Fails(t, "recovers", "stopped-consuming")
	})
	harness.Parallel(t, "sound kafkajs 2.2.4", func(t *testing.T) { harness.Run(t, "kafka/outage", kafkajs(t)).Passes(t) })
}

func TestCaseK5(t *testing.T) {
	t.Parallel()
	const scenario = "kafka/forbidden-topic"
	harness.Parallel(t, "fragile kafkajs 2.0.2", func(t *testing.T) {
		harness.Run(t, scenario, oldKafkajs(t, "2.0.2"), "--driver", "--set", "within=5s").Fails(t, "recovers", "no publish")
	})
	harness.Parallel(t, "sound kafkajs 2.1.0", func(t *testing.T) { harness.Run(t, scenario, oldKafkajs(t, "2.1.0"), "--driver").Passes(t) })
}

func TestCaseK6(t *testing.T) {
	t.Parallel()
	const scenario = "kafka/leaderless-partition"
	harness.Parallel(t, "fragile sarama 1.45.0", func(t *testing.T) {
		harness.Run(t, scenario, release(t, "sarama", "1.45.0")).Fails(t, "retry-storm", "subscribe")
	})
	harness.Parallel(t, "sound sarama 1.45.1", func(t *testing.T) { harness.Run(t, scenario, release(t, "sarama", "1.45.1")).Passes(t) })
}

func TestCaseK7(t *testing.T) {
	t.Parallel()
	const scenario = "kafka/under-replicated"
	harness.Parallel(t, "fragile sarama 1.46.3", func(t *testing.T) {
		harness.Run(t, scenario, release(t, "sarama", "1.46.3"), "--driver").Fails(t, "retry-storm", "publish")
	})
	harness.Parallel(t, "sound sarama 1.49.0", func(t *testing.T) { harness.Run(t, scenario, release(t, "sarama", "1.49.0"), "--driver").Passes(t) })
}

func TestCaseK8(t *testing.T) {
	t.Parallel()
	const scenario = "kafka/failed-end-txn"
	harness.Parallel(t, "franz-go 1.21.2 calls it committed", func(t *testing.T) {
		harness.Run(t, scenario, release(t, "franz", "1.21.2"), "--driver").Fails(t, "no-hidden-failure", "UNKNOWN_SERVER_ERROR")
	})
	// It tells its caller of an abort that it never sends, so the next commit takes the first record along.
	harness.Parallel(t, "franz-go 1.21.4 leaves it open", func(t *testing.T) {
		harness.Run(t, scenario, release(t, "franz", "1.21.4"), "--driver").Fails(t, "exactly-once", "stored twice")
	})
	harness.Parallel(t, "sound franz-go 1.22.3", func(t *testing.T) { harness.Run(t, scenario, franz(t), "--driver").Passes(t) })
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

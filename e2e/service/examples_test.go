package service

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// testExample runs `skewproxy test` in an example's folder, on the scenarios in want, or on all with SKEWPROXY_FULL.
func testExample(t *testing.T, dir string, env []string, want map[string]string) outcome {
	t.Helper()
	flags := []string{"--parallel", "3", "--duration", "5m"} // on a busy machine a JVM may take over a minute to connect
	if !full {
		flags = append(flags, "--only", strings.Join(slices.Collect(maps.Keys(want)), ","))
	}
	o := inFolder(t, dir, env, "test", flags...)
	for scenario, status := range want {
		if o.status[scenario] != status {
			t.Errorf("%s is %q, want %s", scenario, o.status[scenario], status)
		}
	}
	for scenario, status := range o.status {
		if !slices.Contains([]string{"pass", "fail", "left-out"}, status) {
			t.Errorf("%s is %s", scenario, status)
		}
	}
	if t.Failed() {
		t.Log(o.Output)
	}
	return o
}

func celeryPython(t *testing.T) string {
	t.Helper()
	return harness.PythonWith(t, "examples/services/celery-rabbitmq/requirements.txt")
}

func TestNestJSOnKafka(t *testing.T) {
	t.Parallel()
	nodeFolder(t, "nestjs-kafka")
	dir := harness.Prepare(t, "examples/services/nestjs-kafka", "npm", "run", "build")
	o := testExample(t, dir, nil, map[string]string{
		// It starts at the latest offset, so it passes the first only because its group has offsets.
		"kafka/refused-commit": "pass", "kafka/refused-produce": "pass", "kafka/leaderless-partition": "fail", "kafka/member-joins": "left-out",
	})
	o.says(t, "it consumes orders and publishes to shipments", "--has copies")
	o.finds(t, "kafka/leaderless-partition", "client-exit", "crashed")
}

func TestSpringBootOnKafka(t *testing.T) {
	t.Parallel()
	dir := harness.Prepare(t, "examples/services/spring-kafka", maven("package")...)
	testExample(t, dir, nil, map[string]string{"kafka/moved-leader": "pass", "kafka/refused-produce": "left-out"})
}

func TestCeleryOnRabbitMQ(t *testing.T) {
	t.Parallel()
	o := testExample(t, harness.Path("examples/services/celery-rabbitmq"), []string{withOnPath(celeryPython(t))}, map[string]string{
		"rabbitmq/forced-close": "pass", "rabbitmq/killed-mid-message": "fail", "rabbitmq/nacked-publish": "left-out",
		"rabbitmq/stopped-mid-message": "pass", // its pool finishes the tasks in hand, unless it gets SIGTERM too
	})
	o.says(t, "it consumes celery,")
	// Unless acks_late is set, Celery acknowledges a task before it runs it.
	o.finds(t, "rabbitmq/killed-mid-message", "verify", "settled-first")
}

// Celery also consumes queues of its own, which must be neither fed nor judged.
func TestAFoundScenarioIsFittedToTheService(t *testing.T) {
	t.Parallel()
	found := filepath.Join(t.TempDir(), "found-1.yaml")
	const scenario = "based_on: rabbitmq/control-consume\nproxies: {rabbit: amqp091}\nsetup: {messages: 3}\nassertions: [recovers]\nduration: 2m"
	if err := os.WriteFile(found, []byte(scenario), 0o644); err != nil {
		t.Fatal(err)
	}
	inFolder(t, harness.Path("examples/services/celery-rabbitmq"), []string{withOnPath(celeryPython(t))}, "run", found).Passes(t)
}

func TestAServiceBusWorker(t *testing.T) {
	t.Parallel()
	o := testExample(t, nodeFolder(t, "servicebus-invoices"), nil, map[string]string{
		"servicebus/receiver-detached": "pass", "servicebus/stopped-mid-message": "pass", "servicebus/lock-skew": "left-out",
	})
	o.says(t, "it consumes orders and publishes to invoices", "--has slow-handler")
}

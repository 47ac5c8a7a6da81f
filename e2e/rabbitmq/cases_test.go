package rabbitmq_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// https://github.com/onebeyond/rascal/issues/52
func TestCaseR1(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, sdk string) harness.Result {
		t.Parallel()
		driver := harness.Node(t, "rascal", "driver.js", "--option", "sdk="+sdk)
		return drive(t, withQueue(t, 3, time.Hour), "rabbitmq/consumer-cancelled", driver, "--fail-fast")
	}
	t.Run("fragile rascal 4.7.0", func(t *testing.T) { run(t, "rascal-4.7.0").Fails(t, "idle-hang", "") })
	t.Run("sound rascal 7.0.0", func(t *testing.T) { run(t, "rascal").Passes(t) })
}

// https://github.com/jwalton/node-amqp-connection-manager/issues/142
func TestCaseR2(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, sdk string) (harness.Result, harness.Rabbit) {
		t.Parallel()
		broker := withQueue(t, 0, time.Hour)
		driver := harness.Node(t, "rabbitmq", "connection-manager.js", "--option", "sdk="+sdk)
		return drive(t, broker, "rabbitmq/confirm-gap", driver, "--set", "after=20s"), broker
	}
	t.Run("fragile 3.2.1", func(t *testing.T) {
		r, broker := run(t, "amqp-connection-manager-3.2.1")
		r.Fails(t, "call-returns", "(m1)")
		if stored := broker.Drain(t, queue); slices.Contains(stored, "m1") || !slices.Contains(stored, "m2") {
			t.Errorf("the queue holds %q", stored)
		}
	})
	t.Run("sound 3.2.2", func(t *testing.T) {
		r, broker := run(t, "amqp-connection-manager-3.2.2")
		r.Passes(t)
		if stored := broker.Drain(t, queue); !slices.Contains(stored, "m1") {
			t.Errorf("the queue holds %q", stored)
		}
	})
	t.Run("sound 5.0.1", func(t *testing.T) {
		r, _ := run(t, "amqp-connection-manager")
		r.Passes(t)
	})
}

// https://github.com/rabbitmq/amqp091-go/issues/46
func TestCaseR3(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		driver := []string{harness.GoDriver(t, "amqp091", "amqp091-go-"+version)}
		return drive(t, withQueue(t, 0, time.Hour), "rabbitmq/closed-before-confirm", driver, "--fail-fast")
	}
	t.Run("fragile 1.3.0", func(t *testing.T) { run(t, "1.3.0").Fails(t, "call-returns", "(m2)") })
	t.Run("sound 1.3.1", func(t *testing.T) { run(t, "1.3.1").Passes(t) })
}

// https://github.com/jwalton/node-amqp-connection-manager/issues/301
func TestCaseR4(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		driver := harness.Node(t, "rabbitmq", "connection-manager.js", "--option", "sdk=amqp-connection-manager-"+version)
		return drive(t, withQueue(t, 3, time.Hour), "rabbitmq/queue-deleted", driver, "-v")
	}
	t.Run("fragile 4.1.7", func(t *testing.T) {
		r := run(t, "4.1.7")
		r.Fails(t, "client-exit", "")
		if !strings.Contains(r.Output, "BasicConsume; 404") {
			t.Errorf("it did not die of the refusal\n%s", r.Output)
		}
	})
	t.Run("sound 4.1.9", func(t *testing.T) { run(t, "4.1.9").Passes(t) })
}

// https://github.com/mosquito/aio-pika/issues/577
func TestCaseR5(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		python := harness.PythonWith(t, "drivers/python/requirements-aio-pika-"+version+".txt")
		// With its default heartbeat, aio-pika takes three minutes to notice the silence.
		driver := []string{python, harness.Path("drivers", "python", "aio_pika_driver.py"), "--option", "heartbeat=2"}
		return drive(t, withQueue(t, 3, time.Hour), "rabbitmq/silent-outage", driver, "--fail-fast")
	}
	t.Run("fragile 9.2.2", func(t *testing.T) { run(t, "9.2.2").Fails(t, "idle-hang", "") })
	t.Run("sound 9.2.3", func(t *testing.T) { run(t, "9.2.3").Passes(t) })
}

func TestAResetAtTheQosCrashesTheConnectionManager(t *testing.T) {
	t.Parallel()
	const scenario = "examples/hunt/reset-at-qos.yaml"
	t.Run("fragile", func(t *testing.T) {
		t.Parallel()
		drive(t, withQueue(t, 3, time.Hour), scenario, harness.Node(t, "rabbitmq", "connection-manager.js")).Fails(t, "client-exit", "")
	})
	t.Run("sound", func(t *testing.T) {
		t.Parallel()
		drive(t, withQueue(t, 3, time.Hour), scenario, goDriver(t)).Passes(t)
	})
}

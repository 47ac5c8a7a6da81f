// Package rabbitmq_test runs real SDKs through amqp091 against the real RabbitMQ.
// A broker is costly to start, so most tests name the package's own as their upstream.
package rabbitmq_test

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const queue = "skewproxy"

// withQueue returns a virtual host whose queue holds that many messages.
func withQueue(t *testing.T, messages int, consumerTimeout time.Duration) harness.Rabbit {
	t.Helper()
	broker := harness.PrivateRabbitMQ(t, consumerTimeout)
	broker.Declare(t, queue, messages)
	return broker
}

func drive(t *testing.T, broker harness.Rabbit, scenario string, driver []string, flags ...string) harness.Result {
	t.Helper()
	return harness.Run(t, scenario, driver, append([]string{"--driver", "--upstream", broker.URL}, flags...)...)
}

func goDriver(t *testing.T, options ...string) []string {
	t.Helper()
	command := []string{harness.GoDriver(t, "amqp091")}
	for _, option := range options {
		command = append(command, "--option", option)
	}
	return command
}

// holds requires that the queue holds just these messages, in any order and any number of times.
func holds(t *testing.T, broker harness.Rabbit, want ...string) {
	t.Helper()
	got := broker.Drain(t, queue)
	if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(got))), want) {
		t.Errorf("the queue holds %q, want %q", got, want)
	}
}

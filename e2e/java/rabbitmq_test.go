package java

import (
	"slices"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestRabbitMQRecoversFromAForcedClose(t *testing.T) {
	t.Parallel()
	run := []string{"run", "rabbitmq/forced-close", "rabbitmq/closed-before-confirm", "--driver", "--duration", patience, "--"}
	harness.Exec(t, slices.Concat(run, harness.Java(t, "rabbitmq"))...).Passes(t)
}

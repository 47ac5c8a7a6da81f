package servicebus

import (
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// With its retries off, azservicebus still reconnects before it returns the error.
func TestAReconnectIsNoRetry(t *testing.T) {
	t.Parallel()
	const scenario = "servicebus/attach-reset"
	harness.Run(t, scenario, []string{harness.GoDriver(t, "flawed"), "servicebus"}, "--driver").Fails(t, "call-retries", "no-retry")
	harness.Run(t, scenario, golang(t), "--driver").Passes(t)
}

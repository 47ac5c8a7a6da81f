package servicebus

import (
	"os"
	"path"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// catches gives each case a flaw of the Go driver, and the assertion that it must fail.
var catches = map[string]struct{ flaw, assertion string }{
	"lock-skew":           {"trusts-clock", "lock-renewal"},
	"session-skew":        {"trusts-clock", "lock-renewal"},
	"clock-ahead":         {"trusts-clock", "retry-storm"},
	"renew-busy":          {"gives-up", "lock-renewal"},
	"renew-reply-lost":    {"no-timeout", "lock-renewal"},
	"receiver-detached":   {"gives-up", "idle-hang"},
	"receiver-reset":      {"gives-up", "idle-hang"},
	"attach-busy":         {"gives-up", "idle-hang"},
	"token-busy":          {"gives-up", "idle-hang"},
	"complete-refused":    {"hides-errors", "no-hidden-failure"},
	"complete-reply-lost": {"no-timeout", "call-returns"},
	"dropped-delete":      {"skips-repeated", "redelivery-loop"},
	"publish-busy":        {"no-backoff", "retry-storm"},
	"publish-reply-lost":  {"no-timeout", "call-returns"},
	"publish-refused":     {"hides-errors", "no-hidden-failure"},
	"publish-reset":       {"hides-errors", "no-loss"},
}

func TestEachScenarioTellsSoundFromFragile(t *testing.T) {
	t.Parallel()
	var suite struct {
		Controls []string
		Cases    []struct {
			Scenario string
			Set      map[string]string
		}
	}
	text, err := os.ReadFile(harness.Path("configs", "suites", "servicebus.yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &suite)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, control := range suite.Controls {
		harness.Parallel(t, path.Base(control), func(t *testing.T) { harness.Run(t, control, golang(t), "--driver").Passes(t) })
	}
	for _, c := range suite.Cases {
		name, flags := path.Base(c.Scenario), []string{"--driver"}
		if name == "drain-unanswered" {
			continue // the Go SDK never drains; see TestCaseS4
		}
		for param, value := range c.Set {
			flags = append(flags, "--set", param+"="+value)
		}
		harness.Parallel(t, name+"/sound", func(t *testing.T) { harness.Run(t, c.Scenario, golang(t), flags...).Passes(t) })
		harness.Parallel(t, name+"/fragile", func(t *testing.T) {
			harness.Run(t, c.Scenario, golang(t, "--option", "flaw="+catches[name].flaw), flags...).Fails(t, catches[name].assertion, "")
		})
	}
}

package servicebus

import (
	"os"
	"path"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// catches gives each case a flaw of the Go driver, the assertion that it must fail, and
// a parameter that shortens the wait for that. The cases that it lacks have no flaw here.
var catches = map[string]struct{ flaw, assertion, set string }{
	"lock-skew":           {"trusts-clock", "lock-renewal", ""},
	"session-skew":        {"trusts-clock", "lock-renewal", ""},
	"clock-ahead":         {"trusts-clock", "retry-storm", ""},
	"renew-busy":          {"gives-up", "lock-renewal", ""},
	"renew-reply-lost":    {"no-timeout", "lock-renewal", ""},
	"receiver-detached":   {"gives-up", "idle-hang", "after=10s"},
	"receiver-reset":      {"gives-up", "idle-hang", "after=10s"},
	"attach-busy":         {"gives-up", "idle-hang", "after=10s"},
	"token-busy":          {"gives-up", "recovers", "patience=10s"},
	"outage":              {"gives-up", "recovers", "patience=10s"},
	"paused-past-lock":    {"gives-up", "recovers", "patience=10s"},
	"token-expires-early": {"gives-up", "recovers", "patience=10s"},
	"complete-refused":    {"hides-errors", "no-hidden-failure", ""},
	"complete-reply-lost": {"no-timeout", "call-returns", "after=10s"},
	"dropped-delete":      {"skips-repeated", "redelivery-loop", ""},
	"publish-busy":        {"no-backoff", "retry-storm", ""},
	"publish-reply-lost":  {"no-timeout", "call-returns", "after=10s"},
	"publish-refused":     {"hides-errors", "no-hidden-failure", ""},
	"publish-reset":       {"hides-errors", "no-loss", ""},
	"publish-outage":      {"hides-errors", "no-loss", ""},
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
		catch, flawed := catches[name]
		if !flawed {
			continue
		}
		harness.Parallel(t, name+"/fragile", func(t *testing.T) {
			flags := slices.Clone(flags)
			if catch.set != "" {
				flags = append(flags, "--set", catch.set)
			}
			harness.Run(t, c.Scenario, golang(t, "--option", "flaw="+catch.flaw), flags...).Fails(t, catch.assertion, "")
		})
	}
}

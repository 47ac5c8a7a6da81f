// Package servicebus runs the Service Bus scenarios on unmodified SDKs.
package servicebus

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// longHandler is an ordinary application whose work outlasts a 15 s lock.
var longHandler = []string{"--count", "1", "--handler", "18s"}

func python(args ...string) []string {
	return append([]string{harness.Python, harness.Path("drivers", "python", "servicebus_driver.py")}, args...)
}

func js(t *testing.T, args ...string) []string {
	return harness.Node(t, "servicebus", "driver.js", args...)
}

func golang(t *testing.T, args ...string) []string {
	return append([]string{harness.GoDriver(t, "servicebus")}, args...)
}

func TestCaseS1(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile, and never told", func(t *testing.T) {
		r := harness.Run(t, "servicebus/lock-skew", python(longHandler...), "--tls")
		r.Fails(t, "lock-renewal", "lapsed")
		if strings.Contains(r.Trace(t), "message-lock-lost") {
			t.Error("the client was told of the loss, so this run does not show that a silent one is caught")
		}
	})
	harness.Parallel(t, "sound at 5s", func(t *testing.T) {
		harness.Run(t, "servicebus/lock-skew", python(longHandler...), "--tls", "--set", "skew=5s").Passes(t)
	})
}

func TestCaseS2(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile at 11s behind", func(t *testing.T) {
		harness.Run(t, "servicebus/lock-skew", js(t, longHandler...), "--set", "skew=11s").Fails(t, "lock-renewal", "lapsed")
	})
	harness.Parallel(t, "sound at 5s behind", func(t *testing.T) {
		untilStopped := js(t, "--handler", "18s")
		harness.Run(t, "servicebus/lock-skew", untilStopped, "--set", "skew=5s").Passes(t)
	})
	harness.Parallel(t, "fragile at 20s ahead", func(t *testing.T) {
		harness.Run(t, "servicebus/clock-ahead", js(t, longHandler...)).Fails(t, "retry-storm", "renew")
	})
}

func TestCaseS3(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "fragile after a 503", func(t *testing.T) {
		harness.Run(t, "servicebus/renew-busy", js(t, longHandler...)).Fails(t, "lock-renewal", "lapsed")
	})
	harness.Parallel(t, "fragile after a lost reply", func(t *testing.T) {
		harness.Run(t, "servicebus/renew-reply-lost", js(t, "--count", "1", "--handler", "15s"), "--set", "lock=8s").Fails(t, "lock-renewal", "lapsed")
	})
	harness.Parallel(t, "sound after a 503", func(t *testing.T) {
		harness.Run(t, "servicebus/renew-busy", python(longHandler...), "--tls").Passes(t)
	})
}

func TestCaseS4(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string, flags ...string) harness.Result {
		return harness.Run(t, "servicebus/drain-unanswered", js(t, "--option", "sdk=service-bus-"+version), append(flags, "--set", "after=10s")...)
	}
	harness.Parallel(t, "fragile 7.8.1", func(t *testing.T) { run(t, "7.8.1").Fails(t, "idle-hang", "stopped-consuming") })
	harness.Parallel(t, "fragile 7.8.1 as a driver", func(t *testing.T) { run(t, "7.8.1", "--driver").Exits(t, 1) })
	harness.Parallel(t, "sound 7.9.0", func(t *testing.T) { run(t, "7.9.0").Passes(t) })
	harness.Parallel(t, "sound 7.9.0 as a driver", func(t *testing.T) { run(t, "7.9.0", "--driver").Passes(t) })
}

// S5: after one refused put-token, service-bus 7.9.5 never renews that token again.
func TestCaseS5(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, sdk string) harness.Result {
		node := js(t)
		client := []string{node[0], harness.Path("e2e", "servicebus", "testdata", "short-tokens.js"), node[1], sdk}
		r := harness.Run(t, "servicebus/token-renewal-refused", client)
		r.Omits(t, "not-a-real-signature")
		return r
	}
	harness.Parallel(t, "fragile 7.9.5", func(t *testing.T) { run(t, "service-bus-7.9.5").Fails(t, "token-renewal", "gave-up") })
	harness.Parallel(t, "sound 7.10.0", func(t *testing.T) { run(t, "@azure/service-bus").Passes(t) })
}

// S6: azservicebus 1.8.0 panics on a partition key that is null.
func TestCaseS6(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		return harness.Run(t, "servicebus/null-annotations", []string{harness.GoDriver(t, "servicebus", "servicebus-"+version)}, "--driver")
	}
	harness.Parallel(t, "fragile 1.8.0", func(t *testing.T) {
		r := run(t, "1.8.0")
		r.Fails(t, "client-exit", "exit status 2")
		logs, _ := filepath.Glob(filepath.Join(r.Dir, filepath.Dir(r.Report.Runs[0].Trace), "*.log"))
		if !slices.ContainsFunc(logs, func(log string) bool {
			text, _ := os.ReadFile(log)
			return strings.Contains(string(text), "azservicebus.newReceivedMessage")
		}) {
			t.Errorf("the SDK did not panic as it read the message\n%s", r.Output)
		}
	})
	harness.Parallel(t, "sound 1.8.1", func(t *testing.T) { run(t, "1.8.1").Passes(t) })
}

func TestARefusedCompletionIsReportedAsDone(t *testing.T) {
	t.Parallel()
	harness.Run(t, "examples/hunt/refused-completion.yaml", golang(t), "--driver").Fails(t, "no-hidden-failure", "server-busy")
}

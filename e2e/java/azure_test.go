// Package java tests the Java SDKs of Service Bus, Event Hubs and RabbitMQ. e2e/apache has Kafka's.
package java

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// patience replaces a scenario's duration, in which a JVM may not even start on a busy machine. A run still ends at recovery.
const patience = "3m"

func TestServiceBusSettlesInEveryWay(t *testing.T) {
	t.Parallel()
	r := harness.Run(t, harness.File(t, "tour.yaml", `
proxies: {bus: {protocol: servicebus}}
setup:
  - {entity: plain}
  - {entity: sessions, session: s1, messages: 1}
assertions: [finishes, no-loss, lock-renewal]
duration: 3m
`), harness.JavaClass(t, "servicebus", "Tour", "plain", "sessions"))
	r.Passes(t)
	log, err := os.ReadFile(filepath.Join(r.Dir, filepath.Dir(r.Report.Runs[0].Trace), "client-0.log"))
	for _, want := range []string{
		"deliveries added by abandon: 1", "lock extended: true", "deferred and completed: first", "queue empty: true",
		"dead letter: second, unreadable", "session: s1, state 7",
	} {
		if !strings.Contains(string(log), want+"\n") {
			t.Errorf("the client never said %q (%v)\n%s", want, err, log)
		}
	}
}

// The SDK plans each renewal from locked-until and its own clock, in LockRenewalOperation.
func TestServiceBusLosesALockOnlyUnderSkew(t *testing.T) {
	t.Parallel()
	driver := harness.Java(t, "servicebus")
	harness.Run(t, "servicebus/lock-skew", driver, "--driver", "--duration", patience).Fails(t, "lock-renewal", "lapsed")
	harness.Run(t, "servicebus/lock-skew", driver, "--driver", "--duration", patience, "--set", "skew=1ms").Passes(t)
}

func TestS7ASingleSendIsRetried(t *testing.T) {
	t.Parallel()
	run := func(version string) harness.Result {
		return harness.Run(t, "servicebus/attach-reset", harness.JavaOn(t, "servicebus", version), "--driver", "--duration", patience)
	}
	run("7.17.10").Fails(t, "call-retries", "no-retry")
	run("7.17.11").Passes(t)
}

func TestEventHubsSendsAndReceives(t *testing.T) {
	t.Parallel()
	harness.Exec(t, slices.Concat([]string{"run", "eventhubs/control-produce", "eventhubs/control-consume", "--driver", "--duration", patience, "--"}, harness.Java(t, "eventhubs"))...).Passes(t)
}

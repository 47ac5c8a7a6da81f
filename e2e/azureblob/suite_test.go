package azureblob

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// careless says how the fragile Go client fails each scenario of the suite. set
// shortens the wait for that. The scenarios that it lacks have no fragile client here.
var careless = map[string]struct {
	assertion, says, set, options string
}{
	"send-busy":         {assertion: "no-hidden-failure", says: "server-busy"},
	"send-unanswered":   {assertion: "call-returns", says: "call-hangs", set: "after=10s"},
	"sender-detached":   {assertion: "no-loss", says: "claimed"},
	"send-reset":        {assertion: "no-loss", says: "claimed"},
	"send-outage":       {assertion: "no-loss", says: "claimed"},
	"receiver-detached": {assertion: "recovers", says: "got nothing done", set: "patience=10s"},
	"receive-reset":     {assertion: "recovers", says: "got nothing done", set: "patience=10s"},
	"outage":            {assertion: "recovers", says: "got nothing done", set: "patience=10s"},
	"properties-busy":   {assertion: "recovers", says: "got nothing done", set: "patience=10s"},
	"checkpoint-busy":   {assertion: "recovers", says: "got nothing done", set: "patience=10s"},
	"store-outage":      {assertion: "ownership-converges", says: "unowned"},
	"claim-unanswered":  {assertion: "ownership-converges", says: "unowned"},
	"clock-ahead":       {assertion: "ownership-converges", says: "unsteady", options: "--option ownership_expiry=10s"},
}

// takeovers are the scenarios that wait for ownership to expire, with the flags that fit an expiry of 5s.
var takeovers = map[string][]string{"killed-mid-message": nil, "paused-past-lock": {"--set", "pause=8s"}}

// attachOnce asks for a partition, and never again.
func attachOnce(string) error {
	conn, err := amqp.Dial(ctx, "amqp://"+os.Getenv("SKEWPROXY_HUB_ADDR"), &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return err
	}
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	_, _ = session.NewReceiver(ctx, os.Getenv("SKEWPROXY_ENTITY")+"/ConsumerGroups/$Default/Partitions/0", nil)
	<-conn.Done()
	return nil
}

type suite struct {
	Controls []string
	Cases    []struct {
		Scenario string
		Set      map[string]string
	}
}

func drive(t *testing.T, scenario string, client []string, flags ...string) harness.Result {
	t.Helper()
	t.Parallel()
	if text, _ := os.ReadFile(harness.Path("configs", scenario+".yaml")); strings.Contains(string(text), "azure-blob") {
		flags = store(t, flags...)
	}
	return harness.Run(t, scenario, client, slices.Concat(flags, []string{"--driver"})...)
}

func TestEachScenarioTellsClientsApart(t *testing.T) {
	t.Parallel()
	var s suite
	text, err := os.ReadFile(harness.Path("configs", "suites", "eventhubs.yaml"))
	if err != nil || yaml.Unmarshal(text, &s) != nil || len(s.Cases) < 10 {
		t.Fatalf("%v: %+v", err, s)
	}
	for _, control := range s.Controls {
		t.Run(control, func(t *testing.T) { drive(t, control, eventHubsJS(t, "@azure/event-hubs"), patient).Passes(t) })
	}
	for _, c := range s.Cases {
		name := path.Base(c.Scenario)
		if name == "etag-fight" || name == "first-claim" { // TestCaseE1 and TestCaseE2
			continue
		}
		var flags []string
		for param, value := range c.Set {
			flags = append(flags, "--set", param+"="+value)
		}
		t.Run(c.Scenario+"/sound", func(t *testing.T) {
			command := withStrategy(t, "eventhubs", "sound")
			shorter, waits := takeovers[name]
			if waits {
				command = append(command, "--option", "ownership_expiry=5s", "--option", "balance_interval=1s")
			}
			drive(t, c.Scenario, command, slices.Concat(flags, shorter)...).Passes(t)
		})
		if want, fragile := careless[name]; fragile {
			t.Run(c.Scenario+"/fragile", func(t *testing.T) {
				flags := slices.Clone(flags)
				if want.set != "" {
					flags = append(flags, "--set", want.set)
				}
				command := append(withStrategy(t, "eventhubs", "fragile"), strings.Fields(want.options)...)
				drive(t, c.Scenario, command, flags...).Fails(t, want.assertion, want.says)
			})
		}
	}
	// The Go SDK recovers from this whatever its caller does, so the fragile client is a raw one.
	harness.Parallel(t, "eventhubs/attach-busy/fragile", func(t *testing.T) {
		harness.Run(t, "eventhubs/attach-busy", client(t, "attach-once"), store(t, "--set", "patience=10s")...).Fails(t, "recovers", "got nothing done")
	})
}

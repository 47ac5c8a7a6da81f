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

// careless says how the fragile Go client fails each scenario of the suite.
var careless = map[string]struct {
	assertion, says, options string
}{
	"send-busy":         {assertion: "no-hidden-failure", says: "server-busy"},
	"send-unanswered":   {assertion: "call-returns", says: "call-hangs"},
	"sender-detached":   {assertion: "no-loss", says: "claimed"},
	"send-reset":        {assertion: "no-loss", says: "claimed"},
	"receiver-detached": {assertion: "idle-hang", says: "no progress"},
	"receive-reset":     {assertion: "idle-hang", says: "no progress"},
	"properties-busy":   {assertion: "idle-hang", says: "no progress"},
	"checkpoint-busy":   {assertion: "finishes", says: "still running"},
	"store-outage":      {assertion: "ownership-converges", says: "unowned"},
	"claim-unanswered":  {assertion: "ownership-converges", says: "unowned"},
	"clock-ahead":       {assertion: "ownership-converges", says: "unsteady", options: "--option ownership_expiry=10s"},
}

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
		if c.Scenario == "eventhubs/etag-fight" { // TestCaseE1
			continue
		}
		var flags []string
		for name, value := range c.Set {
			flags = append(flags, "--set", name+"="+value)
		}
		t.Run(c.Scenario+"/sound", func(t *testing.T) { drive(t, c.Scenario, withStrategy(t, "eventhubs", "sound"), flags...).Passes(t) })
		t.Run(c.Scenario+"/fragile", func(t *testing.T) {
			if c.Scenario == "eventhubs/attach-busy" { // the Go SDK recovers from this whatever its caller does
				t.Parallel()
				harness.Run(t, c.Scenario, client(t, "attach-once"), store(t, "--set", "after=5s")...).Fails(t, "idle-hang", "no progress")
				return
			}
			want := careless[path.Base(c.Scenario)]
			command, flags := append(withStrategy(t, "eventhubs", "fragile"), strings.Fields(want.options)...), flags
			if c.Set["after"] != "" {
				flags = []string{"--set", "after=5s"}
			}
			drive(t, c.Scenario, command, flags...).Fails(t, want.assertion, want.says)
		})
	}
}

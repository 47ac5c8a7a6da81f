package rabbitmq_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// client returns the command of one of the clients in testdata/clients.js.
func client(t *testing.T, name string) []string {
	t.Helper()
	harness.Node(t, "rabbitmq", "amqplib.js")
	return []string{"node", harness.Path("e2e", "rabbitmq", "testdata", "clients.js"), name}
}

func TestApplicationsMustEarnTheirPass(t *testing.T) {
	t.Parallel()
	harness.Together(t, map[string]harness.Trial{
		"quits":           {Scenario: "rabbitmq/forced-close", Client: client(t, "quits"), Assertion: "recovers"},
		"automatic-ack":   {Scenario: "rabbitmq/forced-close", Client: client(t, "acknowledges-automatically"), Assertion: "recovers", Says: "destroyed"},
		"two-connections": {Scenario: "rabbitmq/reconnect-storm", Client: client(t, "two-connections")},
	})
}

func TestDriversMustEarnTheirPass(t *testing.T) {
	t.Parallel()
	harness.Together(t, map[string]harness.Trial{
		"says-done-early":  {Scenario: "rabbitmq/forced-close", Client: client(t, "quits"), Assertion: "recovers"},
		"holds-for-ever":   {Scenario: "rabbitmq/channel-closed", Client: client(t, "holds-for-ever"), Assertion: "recovers"},
		"stops-publishing": {Scenario: "rabbitmq/nacked-publish", Client: client(t, "stops-publishing"), Assertion: "recovers"},
		// pika waits for each confirm without a limit, so only the reset ends its first call.
		"default-heartbeat": {Scenario: "rabbitmq/confirm-gap", Client: []string{harness.Python, harness.Path("drivers", "python", "pika_driver.py")}},
	}, "--driver")
}

func TestOnlyWhatIsCommittedIsStored(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "commit.yaml", `
proxies: {rabbit: {protocol: amqp091}}
faults: [{type: error, match: {native: tx.commit, nth: 1}}]
assertions: [no-loss, no-duplicates]
`)
	run := func(behaviour string) (harness.Result, harness.Rabbit) {
		broker := withQueue(t, 0, time.Hour)
		command := []string{harness.Python, harness.Path("e2e", "rabbitmq", "testdata", "transactions.py"), behaviour}
		return harness.Run(t, scenario, command, "--upstream", broker.URL), broker
	}
	r, broker := run("gives-up")
	r.Exits(t, 3) // the wire can't show whether it told its caller
	holds(t, broker)
	r, broker = run("retries")
	r.Passes(t)
	holds(t, broker, "m1", "m2", "m3")
}

func TestUnderServeAConsumerThatExitsTidilyFails(t *testing.T) {
	t.Parallel()
	broker, listen := withQueue(t, 3, time.Hour), harness.FreeAddr(t)
	server := harness.Serve(t, harness.File(t, "reset.yaml", `
proxies: {rabbit: {protocol: amqp091}}
declare: [consumes-until-stopped]
faults: [{type: disconnect, match: {op: deliver, nth: 2}}]
assertions: [{type: idle-hang, after: 3s}]
`), "--upstream", broker.URL, "--listen", listen)
	command := client(t, "exits-tidily")
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), "AMQP_URL="+strings.Replace(broker.URL, broker.Addr, listen, 1), "SKEWPROXY_ENTITY="+queue)
	if out, err := cmd.CombinedOutput(); err == nil || len(out) > 0 {
		t.Fatalf("the client gave %v\n%s", err, out)
	}
	var report harness.Report
	answer := server.Call(t, http.MethodPost, "/v1/finish", "")
	if err := json.Unmarshal([]byte(answer), &report); err != nil || report.Verdict != "fail" {
		t.Errorf("got %s", answer)
	}
}

package kafka_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestEachScenarioTellsClientsApart(t *testing.T) {
	t.Parallel()
	// What the naive client fails each scenario on.
	for name, failure := range map[string][2]string{
		"long-throttle":          {"recovers", "unsettled"},
		"negative-throttle":      {"recovers", "unsettled"},
		"throttled-producer":     {"recovers", "stopped-publishing"},
		"idempotent-retry":       {"no-duplicates", "stored-twice"},
		"timed-out-produce":      {"no-duplicates", "stored-twice"},
		"refused-produce":        {"no-loss", "claimed"},
		"storage-error":          {"no-loss", "claimed"},
		"moved-producer-leader":  {"no-loss", "claimed"},
		"leader-election":        {"client-exit", ""},
		"moved-leader":           {"recovers", "stopped-consuming"},
		"moved-coordinator":      {"recovers", "stopped-consuming"},
		"lost-commit":            {"recovers", "stopped-consuming"},
		"refused-commit":         {"recovers", ""},
		"no-coordinator":         {"recovers", "stopped-consuming"},
		"reset-fetch":            {"recovers", "stopped-consuming"},
		"outage-during-recovery": {"recovers", "stopped-consuming"},
		"rolling-restart":        {"recovers", "stopped-consuming"},
	} {
		scenario := "kafka/" + name
		harness.Parallel(t, name+"/fragile", func(t *testing.T) {
			harness.Run(t, scenario, naive(t), append(impatient, "--driver")...).Fails(t, failure[0], failure[1])
		})
		harness.Parallel(t, name+"/sound", func(t *testing.T) { harness.Run(t, scenario, franz(t), "--driver").Passes(t) })
	}
	for _, name := range []string{"control-consume", "control-produce"} {
		harness.Parallel(t, name, func(t *testing.T) { harness.Run(t, "kafka/"+name, naive(t), "--driver").Passes(t) })
	}
}

func TestASoundClientPassesTheOtherScenarios(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"producer-outage": nil, "member-joins": nil, "member-leaves": nil, "member-evicted": nil,
		"killed-mid-message": nil, "killed-before-commit": nil, "stopped-mid-message": nil,
		"paused-past-lock": {"--set", "time=8s"}, "returning-leader": {"--set", "time=3s"}, "leaderless-producer": {"--set", "time=3s"},
	} {
		harness.Parallel(t, name, func(t *testing.T) {
			harness.Run(t, "kafka/"+name, briefSession(t), append(flags, "--driver")...).Passes(t)
		})
	}
}

// briefSession is a sound client whose group need not wait long for it when it dies.
func briefSession(t *testing.T) []string { return franz(t, "--option", "session_timeout=6s") }

func TestASoundClientPassesTheTransactionsSuite(t *testing.T) {
	t.Parallel()
	harness.Judge(t, "certify", append([]string{"kafka-transactions", "--"}, briefSession(t)...)...).Passes(t)
}

// rebalances has three members join one after another, and then replaces one of them.
const rebalances = `
proxies: {kafka: kafka}
setup: {messages: 180, partitions: 6}
clients: 3
start:
  - {client: 1, when: {op: poll, client: 0}}
  - {client: 2, when: {op: poll, client: 1}}
faults: [{type: stop-client, match: {client: 2, op: poll}}]
assertions: [recovers, single-owner, no-loss, idle-hang]
duration: 90s
driver: {workload: {role: consume, handler: 100ms}}`

func TestNoFalseAlarmOnRebalances(t *testing.T) {
	t.Parallel()
	runs := 1
	if os.Getenv("SKEWPROXY_FULL") != "" {
		runs = 20
	}
	for _, protocol := range []string{"eager", "cooperative", "consumer"} {
		for run := range runs {
			harness.Parallel(t, fmt.Sprint(protocol, "/", run), func(t *testing.T) {
				r := harness.Run(t, scenario(t, rebalances), franz(t, "--option", "rebalance="+protocol), "--driver")
				if r.Passes(t); r.Assertion(t, "single-owner").Verdict != "pass" {
					t.Errorf("no partition changed hands\n%s", r.Output)
				}
			})
		}
	}
}

func TestAKIP848MemberGetsErrorsThatItKnows(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]string{"forced-rejoin": "FENCED_MEMBER_EPOCH", "refused-commit": "STALE_MEMBER_EPOCH"} {
		harness.Parallel(t, name, func(t *testing.T) {
			r := harness.Run(t, "kafka/"+name, franz(t, "--option", "rebalance=consumer"), "--driver")
			if r.Passes(t); !strings.Contains(r.Trace(t), code) {
				t.Errorf("the trace has no %s", code)
			}
		})
	}
}

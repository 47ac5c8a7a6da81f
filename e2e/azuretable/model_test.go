package azuretable

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// The scenarios give the blobs no proxy, so the model's start also proves that they lead straight to Azurite.
func TestScenariosOnTheModel(t *testing.T) {
	t.Parallel()
	trial := func(scenario, strategy, assertion, says string) harness.Trial {
		return harness.Trial{
			Scenario: "azure-table/" + scenario, Set: map[string]any{"interval": "5s"}, Assertion: assertion, Says: says,
			Client: []string{harness.GoDriver(t, "taskhub"), "--option", "strategy=" + strategy},
		}
	}
	harness.Together(t, map[string]harness.Trial{
		"control":                  trial("control", "unguarded", "", ""),
		"sound-stale-steal":        trial("stale-steal", "sound", "", ""),
		"sound-skewed-worker":      trial("skewed-worker", "sound", "", ""),
		"sound-unreadable-table":   trial("unreadable-table", "sound", "", ""),
		"fragile-stale-steal":      trial("stale-steal", "stops-stealing", "ownership-converges", "starved"),
		"fragile-unreadable-table": trial("unreadable-table", "polls-until-told", "single-owner", "outlived-lease"),
	}, "--driver")
}

// The worker takes rows that are not expired, again and again. Which assertion sees that
// first depends on whether a poll of the other worker falls before its next query.
func TestAWorkerThatTrustsItsSkewedClockFails(t *testing.T) {
	t.Parallel()
	model := []string{harness.GoDriver(t, "taskhub"), "--option", "strategy=trusts-clocks"}
	r := harness.Run(t, "azure-table/skewed-worker", model, "--driver", "--set", "interval=5s")
	if r.Assertion(t, "single-owner").Verdict == "fail" {
		r.Fails(t, "single-owner", "skewed-clock")
	} else {
		r.Fails(t, "ownership-converges", "unsteady")
	}
}

// Two workers share the id of the app lease, give a message back with a short update, and set timers.
// One of them also repeats nine failed rounds with no pause.
func TestTheModelsHabitsAreNormal(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "habits.yaml", `
proxies:
  table:
    protocol: azure-table
    ownership: {table: "*Partitions", owner: CurrentOwner, next_owner: NextOwner, expires: ExpiresAt}
  queue: {protocol: azure-queue}
  store: {protocol: azure-blob}
setup: {proxy: queue, entity: skewproxy-control-00, messages: 3}
clients: 2
faults: [{type: error, code: UpdateConditionNotSatisfied, match: {proxy: table, op: claim, client: 0, times: 9}}]
declare: [settles-all, consumes-until-stopped]
assertions:
  - {type: recovers, entity: skewproxy-control-00}
  - {type: idle-hang, after: 20s}
  - {type: ownership-converges, steady: 30s}
  - {type: single-owner, name: app-lease, entity: "*-applease"}
  - single-owner
  - lock-renewal
  - redelivery-loop
  - retry-storm
until: {proxy: store, op: renew, count: 6}
duration: 3m`)
	model := []string{
		harness.GoDriver(t, "taskhub"), "--entity", "skewproxy", "--option", "strategy=unguarded", "--option", "interval=3s", "--option", "early=m2",
	}
	r := harness.Run(t, scenario, model)
	r.Passes(t)
	for _, want := range []string{`"outcome":"abandon"`, `"PutMessage"`, `"Batch"`, `"InsertOrMergeEntity"`, `"RenewLease"`} {
		if !strings.Contains(r.Trace(t), want) {
			t.Errorf("the trace has no %s", want)
		}
	}
}

// The pauses between polls double up to 26s by 51s into the run, and the next one is 30s.
func TestPollingThatBacksOffTo30sIsNoHang(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "idle.yaml", `
proxies: {queue: {protocol: azure-queue}}
declare: [consumes-until-stopped]
assertions: [idle-hang]
until: {op: poll, entity: skewproxy-control-00, count: 12}
duration: 3m`)
	harness.Run(t, scenario, []string{harness.GoDriver(t, "taskhub")}).Passes(t)
}

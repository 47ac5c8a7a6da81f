package azuretable

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// The scenarios give the blobs no proxy, so the model's start also proves that they lead straight to Azurite.
func TestSuiteOnTheModel(t *testing.T) {
	t.Parallel()
	harness.SoundAndFragile(t, "azure-table", harness.GoDriver(t, "taskhub"), map[string]harness.Flaw{
		"stale-steal":      harness.Strategy("stops-stealing", "ownership-converges", "starved"),
		"skewed-worker":    harness.Strategy("trusts-clocks", "ownership-converges", "unsteady"),
		"unreadable-table": harness.Strategy("polls-until-told", "single-owner", "outlived-lease"),
	})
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

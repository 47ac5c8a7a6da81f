package azureblob

import (
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// patient is for a run that ends by itself. On a busy machine, Node can take most of a scenario's duration to start.
const patient = "--duration=3m"

func eventHubsJS(t *testing.T, sdk string) []string {
	t.Helper()
	return harness.Node(t, "eventhubs", "driver.js", "--option", "sdk="+sdk, "--option", "balance_interval=1s")
}

func withStrategy(t *testing.T, driver, strategy string) []string {
	t.Helper()
	return []string{harness.GoDriver(t, driver), "--option", "strategy=" + strategy}
}

// E1: event-hubs 5.2.2 renews before it steals, and loses the race for the ETag in every round.
func TestCaseE1(t *testing.T) {
	t.Parallel()
	fight := func(t *testing.T, sdk string) harness.Result {
		t.Parallel()
		return harness.Run(t, "eventhubs/etag-fight", eventHubsJS(t, sdk), store(t, "--set", "interval=1s", patient)...)
	}
	t.Run("fragile 5.2.2", func(t *testing.T) { fight(t, "event-hubs-5.2.2").Fails(t, "ownership-converges", "starved") })
	t.Run("sound 5.3.0", func(t *testing.T) { fight(t, "event-hubs-5.3.0").Passes(t) })
	t.Run("sound 6.0.4", func(t *testing.T) { fight(t, "@azure/event-hubs").Passes(t) })
}

// E2: the JavaScript store's first claim of a partition has no condition, so two can win.
func TestCaseE2(t *testing.T) {
	t.Parallel()
	claim := func(t *testing.T, consumer []string) harness.Result {
		t.Parallel()
		return harness.Run(t, "eventhubs/first-claim", consumer, store(t, "--set", "interval=1s", patient)...)
	}
	t.Run("fragile JavaScript store 2.0.0", func(t *testing.T) {
		claim(t, eventHubsJS(t, "@azure/event-hubs")).Fails(t, "single-owner", "both-won")
	})
	t.Run("sound Go 2.0.2", func(t *testing.T) {
		claim(t, []string{harness.GoDriver(t, "eventhubs"), "--option", "balance_interval=1s"}).Passes(t)
	})
}

// P4: a worker loses its partition's lease.
func TestCaseP4(t *testing.T) {
	t.Parallel()
	split := func(t *testing.T, strategy string) harness.Result {
		t.Parallel()
		return harness.Run(t, "azure-blob/split-lease", withStrategy(t, "lease", strategy), store(t)...)
	}
	lose := func(t *testing.T, strategy string) harness.Result {
		t.Parallel()
		return harness.Run(t, "azure-blob/lost-lease", withStrategy(t, "lease", strategy))
	}
	t.Run("fragile two owners", func(t *testing.T) { split(t, "clings").Fails(t, "single-owner", "Two clients believed") })
	t.Run("sound one owner", func(t *testing.T) { split(t, "sound").Passes(t) })
	t.Run("fragile unpolled queue", func(t *testing.T) { lose(t, "gives-up").Fails(t, "idle-hang", "backlog") })
	t.Run("sound polled queue", func(t *testing.T) { lose(t, "sound").Passes(t) })
}

func TestFakedRenewalsGiveTwoOwners(t *testing.T) {
	t.Parallel()
	path := scenario(t, `clients: 2
start: [{client: 1, when: {op: claim, client: 0}}]
faults: [{type: fake-ok, match: {op: renew, client: 0}}]
assertions: [{type: single-owner}]
fail_fast: true`)
	harness.Run(t, path, withStrategy(t, "lease", "clings"), store(t)...).Fails(t, "single-owner", "Two clients believed")
}

package azurequeue

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "workload" {
		os.Exit(workloadMain(os.Args[2]))
	}
	defer harness.StopDaemons()
	m.Run()
}

// filled returns the URL of an account whose queue holds that many messages.
func filled(t *testing.T, messages int) string {
	storage := harness.Azurite(t)
	queue, err := azqueue.NewQueueClientFromConnectionString(storage.ConnectionString(), "skewproxy", nil)
	if err == nil {
		_, err = queue.Create(t.Context(), nil)
	}
	for i := 0; i < messages && err == nil; i++ {
		_, err = queue.EnqueueMessage(t.Context(), fmt.Sprint("m", i+1), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return storage.Queue
}

// pattern is a model of a mistake, played by an ordinary application on the JS SDK.
type pattern struct {
	scenario, visibility string
	messages             int
	flags                []string
	fragile, says        string
}

func (p pattern) test(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, strategy string, more ...string) harness.Result {
		t.Parallel()
		flags := slices.Concat(p.flags, []string{"--option", "strategy=" + strategy, "--option", "visibility=" + p.visibility})
		client := harness.Node(t, "azure-queue", "driver.js", flags...)
		return harness.Run(t, p.scenario, client, append(more, "--set", "visibility="+p.visibility, "--upstream", filled(t, p.messages))...)
	}
	// On a busy machine, Node can take most of a scenario's own duration to start.
	t.Run("fragile", func(t *testing.T) { run(t, p.fragile, "--duration=70s").Fails(t, "redelivery-loop", p.says) })
	t.Run("sound", func(t *testing.T) { run(t, "sound", "--duration=3m").Passes(t) })
}

func TestCaseP1(t *testing.T) {
	pattern{"azure-queue/slow-delete", "3s", 40, nil, "defers-deletes", "backlog-feeds-itself"}.test(t)
}

func TestCaseP2(t *testing.T) {
	pattern{"azure-queue/poison-message", "2s", 3, []string{"--option", "fail=m2"}, "keeps-poison", "never deleted or moved aside"}.test(t)
}

func TestCaseP3(t *testing.T) {
	pattern{"azure-queue/overlong-handler", "6s", 1, []string{"--handler", "9s"}, "never-extends", "stale-receipt"}.test(t)
}

func TestCaseP5(t *testing.T) {
	pattern{"azure-queue/dropped-delete", "2s", 3, nil, "skips-seen", "A delete was lost, and it was never deleted again"}.test(t)
}

func TestSuiteOnTheLocalBroker(t *testing.T) {
	t.Parallel()
	harness.SoundAndFragile(t, "azure-queue", harness.GoDriver(t, "azqueue"), map[string]harness.Flaw{
		"dropped-delete":    harness.Strategy("skips-seen", "redelivery-loop", "A delete was lost"),
		"slow-delete":       harness.Strategy("defers-deletes", "redelivery-loop", "backlog-feeds-itself"),
		"poison-message":    harness.Strategy("keeps-poison", "redelivery-loop", "never deleted or moved aside"),
		"overlong-handler":  harness.Strategy("keeps-receipt", "lock-renewal", "stale-receipt"),
		"visibility-skew":   harness.Strategy("trusts-clock", "lock-renewal", "skewed-clock"),
		"failed-extension":  harness.Strategy("stops-extending retry=false", "lock-renewal", "renewal-given-up"),
		"refused-extension": harness.Strategy("exits-on-error", "client-exit", ""),
		"idle-backlog":      harness.Strategy("naps", "idle-hang", "backlog-unpolled"),
		"failed-receive":    harness.Strategy("stops-polling", "idle-hang", "backlog-unpolled"),
		"lost-receive":      harness.Strategy("never-times-out", "call-returns", "did not return"),
		"throttled-receive": harness.Strategy("retries-at-once retry=false", "retry-storm", ""),
		"lost-delete-reply": harness.Strategy("exits-on-error", "client-exit", ""),
		"lost-send":         harness.Strategy("swallows-failure retry=false", "no-loss", "claimed"),
		"refused-send":      harness.Strategy("swallows-failure", "no-hidden-failure", "AuthenticationFailed"),

		"outage":                 harness.Strategy("stops-polling", "recovers", "stopped-consuming"),
		"outage-during-recovery": harness.Strategy("exits-on-error retry=false", "client-exit", ""),
		"killed-mid-message":     harness.Strategy("naps", "recovers", "stopped-consuming"),
		"paused-past-lock":       harness.Strategy("naps", "recovers", "stopped-consuming"),
		"stopped-mid-message":    harness.Strategy("naps", "recovers", "stopped-consuming"),
	})
}

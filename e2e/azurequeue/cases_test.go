package azurequeue

import (
	"fmt"
	"os"
	"slices"
	"strings"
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

func TestSoundClientPassesTheSuite(t *testing.T) {
	t.Parallel()
	r := harness.Judge(t, "certify", "azure-queue", "--parallel", "12", "--", harness.GoDriver(t, "azqueue"))
	r.Passes(t)
	for _, run := range r.Report.Runs { // a case graded should leaves the exit code alone
		if run.Verdict != "pass" {
			t.Errorf("%+v", run)
		}
	}
}

func TestFragileClientFails(t *testing.T) {
	t.Parallel()
	trials := map[string]harness.Trial{}
	for scenario, c := range map[string]struct{ strategy, visibility, assertion, says string }{
		"dropped-delete":         {"skips-seen", "2s", "redelivery-loop", "A delete was lost"},
		"slow-delete":            {"defers-deletes", "3s", "redelivery-loop", "backlog-feeds-itself"},
		"poison-message":         {"keeps-poison", "1s", "redelivery-loop", "never deleted or moved aside"},
		"overlong-handler":       {"keeps-receipt", "6s", "lock-renewal", "stale-receipt"},
		"visibility-skew":        {"trusts-clock", "6s", "lock-renewal", "skewed-clock"},
		"failed-extension":       {"stops-extending retry=false", "9s", "lock-renewal", "renewal-given-up"},
		"refused-extension":      {"exits-on-error", "6s", "client-exit", ""},
		"idle-backlog":           {"naps", "", "recovers", "stopped-consuming"},
		"failed-receive":         {"stops-polling retry=false", "", "recovers", "stopped-consuming"},
		"lost-receive":           {"never-times-out", "", "recovers", "stopped-consuming"},
		"throttled-receive":      {"retries-at-once retry=false", "", "retry-storm", ""},
		"lost-delete-reply":      {"exits-on-error", "", "client-exit", ""},
		"lost-send":              {"swallows-failure retry=false", "", "no-loss", "claimed"},
		"refused-send":           {"swallows-failure", "", "no-hidden-failure", "AuthenticationFailed"},
		"outage":                 {"stops-polling retry=false", "4s", "recovers", ""},
		"outage-during-recovery": {"exits-on-error retry=false", "4s", "client-exit", ""},
		"killed-mid-message":     {"skips-redelivered", "4s", "recovers", "unsettled"},
		"stopped-mid-message":    {"skips-redelivered", "4s", "recovers", "unsettled"},
		"paused-past-lock":       {"naps", "4s", "recovers", "stopped-consuming"},
	} {
		trial := harness.Trial{Scenario: "azure-queue/" + scenario, Client: []string{harness.GoDriver(t, "azqueue")}, Assertion: c.assertion, Says: c.says}
		// A call that timed out on a busy machine would set the flaw off before the fault does.
		for option := range strings.FieldsSeq("timeout=20s strategy=" + c.strategy) {
			trial.Client = append(trial.Client, "--option", option)
		}
		if c.visibility != "" {
			trial.Set = map[string]any{"visibility": c.visibility}
		}
		trials[scenario] = trial
	}
	harness.Together(t, trials, "--driver", "--set", "patience=20s")
}

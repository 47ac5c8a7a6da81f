package sqs

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "workload" {
		workload()
		return
	}
	m.Run()
}

func consumer(t *testing.T, version string, flags ...string) []string {
	return harness.Node(t, "sqs", "driver.js", append(flags, "--option", "sdk=sqs-consumer-"+version)...)
}

func TestCaseQ1(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		return harness.Run(t, "sqs/failed-receive", consumer(t, version))
	}
	t.Run("fragile 4.1.0", func(t *testing.T) { run(t, "4.1.0").Fails(t, "idle-hang", "backlog-unpolled") })
	t.Run("sound 5.2.0", func(t *testing.T) { run(t, "5.2.0").Passes(t) })
}

func TestCaseQ2(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		return harness.Run(t, "sqs/refused-extension", consumer(t, version), "--driver", "--set", "visibility=6s", "-v")
	}
	t.Run("fragile 5.6.0", func(t *testing.T) {
		r := run(t, "5.6.0")
		r.Fails(t, "client-exit", "")
		if !strings.Contains(r.Output, "AWS.SimpleQueueService.MessageNotInflight") {
			t.Errorf("it did not die of the refusal\n%s", r.Output)
		}
	})
	t.Run("sound 5.7.0", func(t *testing.T) { run(t, "5.7.0").Passes(t) })
}

// https://github.com/bbc/sqs-consumer/issues/193
func TestCaseQ3(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		return harness.Run(t, "sqs/partial-delete", consumer(t, version), "--driver", "--set", "visibility=3s")
	}
	t.Run("fragile 15.0.1", func(t *testing.T) { run(t, "15.0.1").Fails(t, "no-hidden-failure", "InternalError") })
	t.Run("sound 15.0.2", func(t *testing.T) { run(t, "15.0.2").Passes(t) })
}

// https://github.com/bbc/sqs-consumer/issues/376
func TestCaseQ4(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, version string) harness.Result {
		t.Parallel()
		return harness.Run(t, "sqs/overlapping-handlers", consumer(t, version), "--driver")
	}
	t.Run("fragile 7.0.2", func(t *testing.T) { run(t, "7.0.2").Fails(t, "lock-renewal", "renewed-after-settling") })
	t.Run("sound 7.0.3", func(t *testing.T) { run(t, "7.0.3").Passes(t) })
}

func TestSoundClientPassesTheSuite(t *testing.T) {
	t.Parallel()
	r := harness.Judge(t, "certify", "sqs", "--parallel", "12", "--", harness.GoDriver(t, "sqs"))
	r.Passes(t)
	if strings.Contains(r.Output, "FAIL") || strings.Contains(r.Output, "INCONCLUSIVE") { // a case graded should leaves the exit code alone
		t.Error(r.Output)
	}
}

func TestFragileClientFails(t *testing.T) {
	t.Parallel()
	trials := map[string]harness.Trial{}
	for scenario, c := range map[string]struct{ strategy, visibility, assertion, says string }{
		"dropped-delete":         {"skips-seen", "2s", "redelivery-loop", "A delete was lost"},
		"poison-message":         {"keeps-poison", "1s", "redelivery-loop", "never deleted or moved aside"},
		"overlong-handler":       {"never-extends", "6s", "lock-renewal", "not-renewed"},
		"failed-extension":       {"stops-extending retry=false", "9s", "lock-renewal", "renewal-given-up"},
		"refused-extension":      {"exits-on-error", "6s", "client-exit", ""},
		"overlapping-handlers":   {"keeps-extending", "", "lock-renewal", "renewed-after-settling"},
		"idle-backlog":           {"naps", "", "recovers", "stopped-consuming"},
		"failed-receive":         {"stops-polling", "", "recovers", "stopped-consuming"},
		"lost-receive":           {"never-times-out", "", "recovers", "stopped-consuming"},
		"throttled-receive":      {"retries-at-once retry=false", "", "retry-storm", ""},
		"lost-delete-reply":      {"exits-on-error retry=false", "", "client-exit", ""},
		"outage":                 {"stops-polling retry=false", "", "recovers", ""},
		"outage-during-recovery": {"exits-on-error retry=false", "", "client-exit", ""},
		"killed-mid-message":     {"skips-redelivered", "", "recovers", ""},
		"stopped-mid-message":    {"skips-redelivered", "", "recovers", ""},
		"lost-send":              {"swallows-failure retry=false", "", "no-loss", "claimed"},
		"refused-send":           {"swallows-failure", "", "no-hidden-failure", "AccessDenied"},
		"partial-send":           {"ignores-failed", "", "no-loss", "claimed"},
		"partial-delete":         {"ignores-failed", "4s", "no-hidden-failure", "InternalError"},
		"fifo-lost-reply":        {"fresh-dedup-id", "", "no-duplicates", "stored-twice"},
	} {
		trial := harness.Trial{Scenario: "sqs/" + scenario, Client: []string{harness.GoDriver(t, "sqs")}, Assertion: c.assertion, Says: c.says}
		for option := range strings.FieldsSeq("strategy=" + c.strategy) {
			trial.Client = append(trial.Client, "--option", option)
		}
		if c.visibility != "" {
			trial.Set = map[string]any{"visibility": c.visibility}
		}
		trials[scenario] = trial
	}
	harness.Together(t, trials, "--driver", "--set", "patience=20s")
}

func TestARedrivePolicyEndsAPoisonLoop(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "redrive.yaml", `
proxies: {queue: {protocol: sqs, broker: {max_receives: 3}}}
setup: {messages: 1}
assertions: [{type: redelivery-loop}]
until: {op: poll, count: 8}
`)
	r := harness.Run(t, scenario, []string{harness.GoDriver(t, "sqs"), "--option=strategy=keeps-poison", "--option=fail=m1", "--option=visibility=1s"})
	r.Passes(t)
	if reason := r.Assertion(t, "redelivery-loop").Reason; !strings.Contains(reason, "1 of them after coming back") {
		t.Error(reason)
	}
}

// Each protocol's own tests run its dropped-delete on a client that passes and one that fails.
func TestDroppedDeleteIsOneScenarioOnThreeProtocols(t *testing.T) {
	t.Parallel()
	read := func(protocol string) (s struct{ Faults any }) {
		text, err := os.ReadFile(harness.Path("configs", protocol, "dropped-delete.yaml"))
		if err == nil {
			err = yaml.Unmarshal(text, &s)
		}
		if err != nil || s.Faults == nil || !strings.Contains(string(text), "redelivery-loop") {
			t.Fatalf("%s: %+v, %v", protocol, s, err)
		}
		return s
	}
	for _, protocol := range []string{"azure-queue", "servicebus"} {
		if want, got := read("sqs"), read(protocol); !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %+v, and sqs %+v", protocol, got, want)
		}
	}
}

func TestAMissingMotoSaysHowToInstallIt(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(harness.Binary(t), "run", "sqs/dropped-delete", "--", "true")
	cmd.Env = append(os.Environ(), "SKEWPROXY_MOTO="+filepath.Join(t.TempDir(), "absent"))
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "pip install 'moto[server]'") {
		t.Errorf("exit %d\n%s", cmd.ProcessState.ExitCode(), out)
	}
}

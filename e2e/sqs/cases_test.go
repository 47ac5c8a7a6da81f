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

func TestSuiteOnTheLocalBroker(t *testing.T) {
	t.Parallel()
	harness.SoundAndFragile(t, "sqs", harness.GoDriver(t, "sqs"), map[string]harness.Flaw{
		"dropped-delete":         harness.Strategy("skips-seen", "redelivery-loop", "A delete was lost"),
		"poison-message":         harness.Strategy("keeps-poison", "redelivery-loop", "never deleted or moved aside"),
		"overlong-handler":       harness.Strategy("never-extends", "lock-renewal", "not-renewed"),
		"failed-extension":       harness.Strategy("stops-extending retry=false", "lock-renewal", "renewal-given-up"),
		"refused-extension":      harness.Strategy("exits-on-error", "client-exit", ""),
		"overlapping-handlers":   harness.Strategy("keeps-extending", "lock-renewal", "renewed-after-settling"),
		"outage":                 harness.Strategy("stops-polling", "recovers", ""),
		"outage-during-recovery": harness.Strategy("exits-on-error retry=false", "client-exit", ""),
		"idle-backlog":           harness.Strategy("naps", "idle-hang", "backlog-unpolled"),
		"failed-receive":         harness.Strategy("stops-polling", "idle-hang", "backlog-unpolled"),
		"lost-receive":           harness.Strategy("never-times-out", "idle-hang", ""),
		"throttled-receive":      harness.Strategy("retries-at-once retry=false", "retry-storm", ""),
		"lost-delete-reply":      harness.Strategy("exits-on-error retry=false", "client-exit", ""),
		"lost-send":              harness.Strategy("swallows-failure retry=false", "no-loss", "claimed"),
		"refused-send":           harness.Strategy("swallows-failure", "no-hidden-failure", "AccessDenied"),
		"partial-send":           harness.Strategy("ignores-failed", "no-loss", "claimed"),
		"partial-delete":         harness.Strategy("ignores-failed", "no-hidden-failure", "InternalError"),
		"fifo-lost-reply":        harness.Strategy("fresh-dedup-id", "no-duplicates", "stored-twice"),
	})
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
	read := func(protocol string) (s struct{ Faults, Assertions any }) {
		text, err := os.ReadFile(harness.Path("configs", protocol, "dropped-delete.yaml"))
		if err == nil {
			err = yaml.Unmarshal(text, &s)
		}
		if err != nil || s.Faults == nil || s.Assertions == nil {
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

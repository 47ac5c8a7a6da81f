package rabbitmq_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func skewproxyWith(t *testing.T, variable string, args ...string) (exit int, output string) {
	t.Helper()
	cmd := exec.Command(harness.Binary(t), args...)
	cmd.Env = append(os.Environ(), variable)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// processesOf lists the processes that were given a path below dir in their environment.
func processesOf(dir string) (found []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if env, _ := os.ReadFile(file); bytes.Contains(env, []byte(dir+"/skewproxy-rabbitmq-")) {
			found = append(found, filepath.Dir(file))
		}
	}
	return found
}

// Every case uses the same queue name, so they pass together only if they are isolated.
func TestSoundClientPassesTheSuiteOnALocalBrokerThatLeavesNothing(t *testing.T) {
	t.Parallel()
	args := append([]string{"certify", "rabbitmq", "--parallel", "12", "--out", t.TempDir(), "--"}, goDriver(t)...)
	temp := t.TempDir()
	if exit, output := skewproxyWith(t, "TMPDIR="+temp, args...); exit != 0 || strings.Contains(output, "FAIL") {
		t.Fatalf("exit %d\n%s", exit, output)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left on disk: %v", left)
	}
	for deadline := time.Now().Add(10 * time.Second); len(processesOf(temp)) > 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("left running: %v", processesOf(temp))
		}
	}
}

func TestMissingBrokerSaysHowToInstallIt(t *testing.T) {
	t.Parallel()
	missing := "SKEWPROXY_RABBITMQ=" + filepath.Join(t.TempDir(), "rabbitmq-server")
	exit, output := skewproxyWith(t, missing, "run", "rabbitmq/control-consume", "--", "true")
	if exit != 2 || !strings.Contains(output, "conda install -c conda-forge rabbitmq-server") {
		t.Fatalf("exit %d\n%s", exit, output)
	}
}

// The cases cover the scenarios that are missing here, but for the faults on a process.
func TestFragileClientFails(t *testing.T) {
	t.Parallel()
	trials := map[string]harness.Trial{
		"control-consume": {Scenario: "rabbitmq/control-consume", Client: append(goDriver(t), "--handler", "1h"), Assertion: "recovers"},
		"control-produce": {Scenario: "rabbitmq/control-produce", Client: append(goDriver(t), "--interval", "1h"), Assertion: "recovers"},
		"lost-confirm": {
			Scenario: "rabbitmq/lost-confirm", Set: map[string]any{"after": "5s"}, Client: goDriver(t, "confirm_timeout=1h"),
			Assertion: "call-returns", Says: "(m2)",
		},
	}
	for scenario, c := range map[string]struct{ option, assertion, says string }{
		"channel-closed":         {"flaw=subscribes-once", "recovers", "stopped-consuming"},
		"forced-close":           {"flaw=subscribes-once", "recovers", "stopped-consuming"},
		"queue-unavailable":      {"flaw=subscribes-once", "recovers", "stopped-consuming"},
		"outage":                 {"flaw=subscribes-once", "recovers", "stopped-consuming"},
		"outage-during-recovery": {"flaw=subscribes-once", "recovers", "stopped-consuming"},
		"silent-connection":      {"flaw=subscribes-once", "recovers", "stopped-consuming"},
		"reconnect-storm":        {"backoff=0s", "retry-storm", ""},
		"consumer-timeout":       {"prefetch=0", "lock-renewal", ""},
		"stale-delivery-tag":     {"flaw=stale-tags", "lock-renewal", ""},
		"duplicate-delivery":     {"flaw=skips-seen", "lock-renewal", "m1"},
		"dropped-ack":            {"flaw=skips-seen", "redelivery-loop", ""},
		"nacked-publish":         {"flaw=ignores-outcome", "no-hidden-failure", "nack"},
		"returned-publish":       {"flaw=ignores-outcome", "no-hidden-failure", "NO_ROUTE"},
		"producer-outage":        {"flaw=ignores-outcome", "no-loss", ""},
		"resource-alarm":         {"flaw=resends-early", "no-duplicates", "m2"},
	} {
		trials[scenario] = harness.Trial{Scenario: "rabbitmq/" + scenario, Client: goDriver(t, c.option), Assertion: c.assertion, Says: c.says}
	}
	harness.Together(t, trials, "--driver", "--fail-fast", "--set", "patience=10s")
}

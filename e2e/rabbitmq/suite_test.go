package rabbitmq_test

import (
	"bytes"
	"cmp"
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
	args := append([]string{"certify", "rabbitmq", "--parallel", "8", "--out", t.TempDir(), "--"}, goDriver(t)...)
	temp := t.TempDir()
	if exit, output := skewproxyWith(t, "TMPDIR="+temp, args...); exit != 0 {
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

// The cases cover consumer-cancelled, closed-before-confirm and confirm-gap.
func TestFragileClientFails(t *testing.T) {
	t.Parallel()
	for scenario, c := range map[string]struct {
		option, assertion, says string
		messages                int
		timeout                 time.Duration
		set                     string
	}{
		"channel-closed":     {"flaw=subscribes-once", "idle-hang", "", 3, 0, "after=5s"},
		"forced-close":       {"flaw=subscribes-once", "idle-hang", "", 3, 0, "after=5s"},
		"queue-unavailable":  {"flaw=subscribes-once", "idle-hang", "", 3, 0, "after=5s"},
		"silent-connection":  {"heartbeat=60s", "idle-hang", "", 3, 0, "after=8s"},
		"reconnect-storm":    {"backoff=0s", "retry-storm", "", 3, 0, ""},
		"consumer-timeout":   {"prefetch=0", "lock-renewal", "", 20, 5 * time.Second, ""},
		"stale-delivery-tag": {"flaw=stale-tags", "lock-renewal", "", 2, 0, ""},
		"duplicate-delivery": {"flaw=skips-seen", "lock-renewal", "m1", 3, 4 * time.Second, ""},
		"dropped-ack":        {"flaw=skips-seen", "redelivery-loop", "", 2, time.Second, ""},
		"nacked-publish":     {"flaw=ignores-outcome", "no-hidden-failure", "nack", 0, 0, ""},
		"returned-publish":   {"flaw=ignores-outcome", "no-hidden-failure", "NO_ROUTE", 0, 0, ""},
		"lost-confirm":       {"confirm_timeout=1h", "call-returns", "(m2)", 0, 0, "after=5s"},
		"resource-alarm":     {"flaw=resends-early", "no-duplicates", "m2", 0, 0, ""},
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			flags := []string{"--fail-fast"}
			if c.set != "" {
				flags = append(flags, "--set", c.set)
			}
			broker := withQueue(t, c.messages, cmp.Or(c.timeout, time.Hour))
			drive(t, broker, "rabbitmq/"+scenario, goDriver(t, c.option), flags...).Fails(t, c.assertion, c.says)
		})
	}
}

func TestClientThatDoesNotFinishFailsTheControls(t *testing.T) {
	t.Parallel()
	for scenario, pause := range map[string]string{"rabbitmq/control-consume": "--handler", "rabbitmq/control-produce": "--interval"} {
		driver := append(goDriver(t), pause, "1h")
		drive(t, withQueue(t, 3, time.Hour), scenario, driver, "--duration", "4s").Fails(t, "finishes", "")
	}
}

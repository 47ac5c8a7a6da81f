package service

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const orderBody = `{"order":"${id}"}`

func testdata(name string) string { return harness.Path("e2e", "service", "testdata", name) }

// nodePath lets a script in testdata use the examples' packages.
func nodePath(t *testing.T, examples ...string) []string {
	t.Helper()
	var folders []string
	for _, example := range examples {
		folders = append(folders, filepath.Join(nodeFolder(t, example), "node_modules"))
	}
	return []string{"NODE_PATH=" + strings.Join(folders, string(os.PathListSeparator))}
}

// billing runs a command of skewproxy on the billing service, which makes the mistake named.
func billing(t *testing.T, mistake, command string, args ...string) outcome {
	t.Helper()
	return inFolder(t, t.TempDir(), nodePath(t, "servicebus-invoices"), command, slices.Concat(args, []string{"--", "node", testdata("billing.js"), mistake})...)
}

func TestTheMistakesThatTeamsFear(t *testing.T) {
	t.Parallel()
	try := func(t *testing.T, mistake, scenarios string) outcome {
		t.Helper()
		return billing(t, mistake, "test", "servicebus", "--only", scenarios, "--parallel", "3", "--body", orderBody, "--verify", testdata("check.sh"))
	}
	for mistake, want := range map[string]struct{ scenario, assertion, cause string }{
		"settles-first":   {"killed-mid-message", "verify", "settled-first"},
		"works-twice":     {"dropped-delete", "verify", "worked-twice"},
		"swallows-errors": {"publish-refused", "forwards", "swallowed-failure"},
	} {
		harness.Parallel(t, mistake, func(t *testing.T) {
			o := try(t, mistake, want.scenario)
			o.Exits(t, 1)
			o.finds(t, "servicebus/"+want.scenario, want.assertion, want.cause)
		})
	}
	harness.Parallel(t, "settles-first, with no check of its own", func(t *testing.T) {
		o := billing(t, "settles-first", "test", "servicebus", "--only", "killed-mid-message", "--parallel", "3", "--body", orderBody)
		o.finds(t, "servicebus/killed-mid-message", "forwards", "settled-first")
	})
	harness.Parallel(t, "their sound twin", func(t *testing.T) {
		o := try(t, "none", "killed-mid-message,dropped-delete,publish-refused")
		o.Passes(t)
		o.says(t, "it consumes orders and publishes to receipts", "5 pass")
	})
}

func TestExitingIsNoFailureUnderASupervisor(t *testing.T) {
	t.Parallel()
	const scenario = "servicebus/publish-refused"
	billing(t, "exits-on-errors", "run", scenario, "--body", orderBody).finds(t, scenario, "client-exit", "crashed")
	billing(t, "exits-on-errors", "run", scenario, "--body", orderBody, "--restart").Passes(t)
}

func TestAServiceWithTwoBrokers(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(harness.File(t, "skewproxy.yaml", `
brokers:
  kafka: {body: {order: "${id}"}}
  servicebus:
only: [reset-fetch, publish-reset, receiver-reset]
parallel: 2
`))
	o := inFolder(t, dir, nodePath(t, "servicebus-invoices", "nestjs-kafka"), "test", "--", "node", testdata("bridge.js"))
	o.Passes(t)
	o.says(t, "On kafka it consumes orders", "On servicebus it publishes to invoices")
	for scenario, want := range map[string]string{"kafka/reset-fetch": "pass", "servicebus/publish-reset": "pass", "servicebus/receiver-reset": "left-out"} {
		if o.status[scenario] != want {
			t.Errorf("%s is %s, want %s\n%s", scenario, o.status[scenario], want, o.Output)
		}
	}
}

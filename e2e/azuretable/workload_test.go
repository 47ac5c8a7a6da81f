// Package azuretable tests azure-table with real SDKs and Azurite.
package azuretable

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestMain(m *testing.M) {
	defer harness.StopDaemons()
	m.Run()
}

// workload returns the command for a part of testdata/workload.py, and a function that reads its results.
func workload(t *testing.T, part string) (command []string, results func() string) {
	t.Helper()
	journal := filepath.Join(t.TempDir(), "journal")
	python := harness.PythonWith(t, "drivers/python/requirements-storage.txt")
	return []string{python, harness.Path("e2e", "azuretable", "testdata", "workload.py"), part, journal}, func() string {
		text, err := os.ReadFile(journal)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
}

func TestASignedWorkloadGivesTheSameResults(t *testing.T) {
	t.Parallel()
	command, results := workload(t, "everything")
	_, connection := harness.AzuriteTables(t)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "AZURE_STORAGE_CONNECTION_STRING="+connection)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	direct := results()
	for _, want := range []string{"\nreplace ok", "stale replace refused 412 UpdateConditionNotSatisfied", "failed batch refused 409 EntityAlreadyExists 1"} {
		if strings.Count(direct, want) != 4 {
			t.Fatalf("the workload lacks %q for some key:\n%s", want, direct)
		}
	}
	for name, ownership := range map[string]string{"plain rows": "", "ownership rows": ", ownership: {table: orders, owner: Owner, expires: Ends}"} {
		t.Run(name, func(t *testing.T) {
			scenario := harness.File(t, "plain.yaml", "proxies: {table: {protocol: azure-table"+ownership+"}}\nassertions: [client-exit]\nduration: 3m")
			upstream, _ := harness.AzuriteTables(t)
			r := harness.Run(t, scenario, command, "-v", "--upstream", upstream)
			r.Passes(t)
			if through := results(); through != direct {
				t.Errorf("directly:\n%s\nthrough the proxy:\n%s", direct, through)
			}
			r.Omits(t, "SharedKey", harness.StorageKey, "a secret")
			checkDecoded(t, r.Trace(t))
		})
	}
}

func checkDecoded(t *testing.T, trace string) {
	t.Helper()
	for _, native := range strings.Fields(`CreateTable QueryTables DeleteTable SetTableACL GetTableACL SetServiceProperties GetServiceProperties GetServiceStats
		InsertEntity MergeEntity UpdateEntity InsertOrMergeEntity InsertOrReplaceEntity DeleteEntity GetEntity QueryEntities Batch`) {
		if !strings.Contains(trace, `"`+native+`"`) {
			t.Errorf("the trace has no %s", native)
		}
	}
	failedBatches := 0
	for line := range strings.Lines(trace) {
		if strings.Contains(line, `"kind":"blind"`) {
			t.Errorf("something was not understood: %s", line)
		}
		if strings.Contains(line, `"Batch"`) && strings.Contains(line, `"EntityAlreadyExists"`) {
			failedBatches++
		}
	}
	if failedBatches != 4 || !strings.Contains(trace, `"partition":"it's/''quoted'' \"twice\"2"`) {
		t.Errorf("the trace has %d failed batches of 4, or lacks a quoted key", failedBatches)
	}
}

func TestTheSDKTakesEachFault(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "faults.yaml", `
proxies: {table: {protocol: azure-table}}
faults:
  - {type: error, code: EntityAlreadyExists, match: {partition: "*/refused"}}
  - {type: fake-ok, match: {partition: "*/faked"}}
  - {type: throttle, time: 1s, match: {partition: "*/throttled", nth: 1}}
  - {type: drop-delete}
  - {type: clock-skew, client_behind: 2h}
  - {type: delay-etag, read: 100ms, write: 100ms, match: {native: [QueryEntities, UpdateEntity]}}
assertions: [client-exit]
duration: 3m`)
	command, results := workload(t, "faults")
	upstream, _ := harness.AzuriteTables(t)
	r := harness.Run(t, scenario, command, "--upstream", upstream)
	r.Passes(t)
	want := `refused insert refused 409 EntityAlreadyExists
refused batch refused 409 EntityAlreadyExists 0
faked insert W/"datetime
faked batch 2
throttled insert ok
dropped delete ok
skewed query ['throttled']
hours ahead 2
late replace ok
`
	if got := results(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if fired := r.Report.Runs[0].Faults[5].Fired; fired != 2 {
		t.Errorf("delay-etag fired %d times, want on one read and one write", fired)
	}
}

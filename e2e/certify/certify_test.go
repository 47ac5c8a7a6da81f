package certify

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestABadDriverSpoilsOnlyItsOwnCase(t *testing.T) {
	t.Parallel()
	r := certify(t, toySuite(t, "crash", "hang", "flood", "garbage", "stillborn", "unsupported", "pass"), toy)
	r.Exits(t, 1)
	wantCases(t, r, map[string]string{
		"crash": "fail: exit status 7", "hang": "fail: call-returns", "flood": "broken: limit of 64 MiB",
		"garbage": "broken: not valid JSON", "stillborn": "broken: before it said that it was ready",
		"unsupported": "unsupported: no such feature", "pass": "pass",
	})
}

func TestADriverThatFailsItsControlIsBroken(t *testing.T) {
	t.Parallel()
	r := certify(t, toySuite(t, "pass"), append(slices.Clone(toy), "crash"))
	r.Exits(t, 3)
	wantCases(t, r, map[string]string{"control.json": "broken: exit status 7", "pass": "not-run: the control"})
}

func TestUnsupportedIsNoPass(t *testing.T) {
	t.Parallel()
	says(t, certify(t, toySuite(t, "pass", "unsupported"), toy), 3, "UNSUPPORTED")
}

func TestKnownFailures(t *testing.T) {
	t.Parallel()
	suite := toySuite(t, "pass", "crash")
	says(t, certify(t, suite, toy, "--known", harness.File(t, "known.yaml", "crash: bug 12")), 0, "KNOWN-FAILURE")
	says(t, certify(t, suite, toy, "--known", harness.File(t, "known.yaml", "[crash, pass]")), 1, "UNEXPECTED-PASS", "take it out")
}

func TestRepeatShowsAFlakyCase(t *testing.T) {
	t.Parallel()
	r := certify(t, toySuite(t, "flaky", "pass"), toy, "--repeat", "3")
	r.Exits(t, 1)
	wantCases(t, r, map[string]string{"flaky": "flaky: passed 1 of 3", "pass": "pass"})
}

func TestThreeShardsMergedAgreeWithOneRun(t *testing.T) {
	t.Parallel()
	suite, driver := toySuite(t, "pass", "crash", "garbage", "unsupported"), toy
	if full {
		suite, driver = "servicebus", harness.Node(t, "servicebus", "driver.js")
	}
	whole := certify(t, suite, driver)
	var shards []string
	for i := range 3 {
		shards = append(shards, certify(t, suite, driver, "--shard", fmt.Sprint(i+1, "/3")).Dir)
	}
	merged := harness.Judge(t, "report", shards...)
	merged.Exits(t, whole.Exit)
	want := map[string]string{}
	for name, c := range outcomes(t, whole.Dir) {
		want[name] = c.Status
	}
	wantCases(t, merged, want)
	for _, run := range merged.Report.Runs {
		readFile(t, merged.Dir, run.Trace)
	}
	says(t, harness.Exec(t, "report", shards[0], shards[0]), 2, "both hold shard 1")
	says(t, harness.Exec(t, "report", shards[0], shards[1], "--out", shards[0]), 2, "would be lost")
}

// The shards are run by the Kubernetes example's own script.
func TestAMergeWithAShardMissingIsInconclusive(t *testing.T) {
	t.Parallel()
	var job struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	_, document, _ := strings.Cut(readFile(t, harness.Path("examples", "certify", "kubernetes-job.yaml")), "---\n")
	if err := yaml.Unmarshal([]byte(document), &job); err != nil {
		t.Fatal(err)
	}
	script := strings.NewReplacer("skewproxy", harness.Binary(t), "kafka", toySuite(t, "pass"), "driver.js", toy[1]).
		Replace(job.Spec.Template.Spec.Containers[0].Args[0])
	results := t.TempDir()
	for index, want := range []int{3, 3, 0} {
		pod := exec.Command("sh", "-c", script)
		pod.Env = append(os.Environ(), fmt.Sprint("JOB_COMPLETION_INDEX=", 2-index), "RESULTS="+results)
		if out, err := pod.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		if merged := harness.Exec(t, "report", results); want == 3 {
			says(t, merged, want, "Shard 1 of 3 is missing")
		} else {
			merged.Passes(t)
		}
	}
}

func TestTheWorkflowExampleIsValid(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command(harness.Tool(t, "actionlint"), harness.Path("examples", "certify", "github-actions.yaml")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestComparingKafkajsReleasesShowsTheFixes(t *testing.T) {
	t.Parallel()
	fixed, flags := []string{"kafka/forced-rejoin"}, []string{"--only", "forced-rejoin"}
	if full {
		fixed, flags = append(fixed, "kafka/marginal-throttle"), nil
	}
	old := certify(t, "kafka", harness.Node(t, "kafka", "driver.js", "--option", "sdk=kafkajs-2.2.3"), flags...)
	now := certify(t, "kafka", harness.Node(t, "kafka", "driver.js"), flags...)
	out := filepath.Join(t.TempDir(), "new")
	r := harness.Exec(t, "report", "--compare", old.Dir, now.Dir, "--out", out)
	t.Logf("the suites took %s and %s\n%s", old.Took.Round(time.Second), now.Took.Round(time.Second), r.Output)
	says(t, r, 0, "From kafkajs 2.2.3", "to kafkajs 2.2.4")
	if strings.Contains(r.Output, "part of the kafka suite") == full {
		t.Errorf("the title misstates how much of the suite ran\n%s", r.Output)
	}
	for _, name := range fixed {
		if table := readFile(t, out, "comparison.md"); !strings.Contains(table, "| fixed | "+name+" ") {
			t.Errorf("%s is not fixed\n%s", name, table)
		}
	}
	says(t, harness.Exec(t, "report", "--compare", now.Dir, old.Dir), 1, "NEW-FAILURE")
}

func TestCheckDriver(t *testing.T) {
	t.Parallel()
	for language, driver := range map[string][]string{
		"go":         {harness.GoDriver(t, "franz")},
		"javascript": harness.Node(t, "kafka", "driver.js"),
		"python":     {harness.Python, harness.Path("drivers", "python", "kafka_driver.py")},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			says(t, harness.Exec(t, append([]string{"check-driver", "kafka", "--"}, driver...)...), 0, "until its input ends", "a later version")
		})
	}
	t.Run("one that ignores its workload", func(t *testing.T) {
		t.Parallel()
		r := harness.Exec(t, append([]string{"check-driver", toySuite(t, "pass"), "--"}, toy...)...)
		says(t, r, 1, "It never said unsupported")
	})
	t.Run("one that does no work", func(t *testing.T) {
		t.Parallel()
		idle := `console.log('{"event":"ready","sdk":"idle","version":"1"}'); const [host, port] = process.env.SKEWPROXY_ADDR.split(':');
			const socket = require('net').connect(port, host, () => socket.end()).resume()`
		r := certify(t, "servicebus", []string{"node", "-e", idle}, "--only", "lock-skew")
		wantCases(t, r, map[string]string{"servicebus/control-consume": "broken: never subscribed or published"})
	})
	t.Run("one that does part of its work", func(t *testing.T) {
		t.Parallel()
		r := certify(t, "servicebus", []string{harness.GoDriver(t, "servicebus"), "--count", "1"}, "--only", "lock-skew")
		wantCases(t, r, map[string]string{"servicebus/control-consume": "broken: exited, with"})
	})
}

// Package verdicts tests skewproxy's verdicts by mutation.
//
// It first runs a sound client through each catalogue scenario, as an application
// and as a driver. From what that twin saw, it picks the flaws that the scenario
// triggers, and runs the same client again with each. The twin must pass, and a
// client whose flaw acted must not, unless blindSpots says why it may.
//
// By default it runs a seeded sample. SKEWPROXY_FULL=1 runs the whole matrix, and
// -families, -scenarios, -flaws and -modes run a part of it.
package verdicts

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

var (
	onlyFamilies  = flag.String("families", "", "run only these families, as kafka,sqs")
	onlyScenarios = flag.String("scenarios", "", "run only the scenarios whose names match this regular expression")
	onlyFlaws     = flag.String("flaws", "", "run only these flaws, as exits-0,never-settles; `sound` runs only the twins")
	onlyModes     = flag.String("modes", "", "run only as an `application`, or only as a driver")
	seed          = flag.Uint64("seed", 1, "draw the sample, and the faults' chances, from this seed")
	width         = flag.Int("width", 64, "how many runs go at once")
	patience      = flag.Duration("patience", 10*time.Second, "how long a client may make no progress")
	keep          = flag.Bool("keep", false, "keep the reports and traces even if nothing is wrong")
)

func chosen(list, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, ","), name)
}

func TestVerdicts(t *testing.T) {
	pattern, err := regexp.Compile(*onlyScenarios)
	if err != nil {
		t.Fatal("-scenarios:", err)
	}
	checkFlawNames(t)
	sample := os.Getenv("SKEWPROXY_FULL") != "1" && *onlyFamilies+*onlyScenarios+*onlyFlaws+*onlyModes == ""
	scenarios := selected(catalogue(t), pattern)
	if sample {
		scenarios = sampleScenarios(scenarios)
	}
	twins := twinsOf(scenarios)
	if len(twins) == 0 {
		t.Fatal("the flags select no run")
	}
	dir := workDir(t)
	execute(t, filepath.Join(dir, "sound"), twins)
	mutants := mutantsOf(twins)
	if sample {
		mutants = sampleMutants(mutants)
	}
	execute(t, filepath.Join(dir, "flawed"), mutants)

	runs := slices.Concat(twins, mutants)
	slices.SortFunc(runs, func(a, b *run) int { return strings.Compare(a.String(), b.String()) })
	fmt.Print(tables(runs))
	checkVerdicts(t, runs, sample)
	if *onlyFlaws+*onlyModes == "" {
		checkEveryScenarioCatches(t, scenarios, twins, mutants)
	}
	if *onlyFamilies+*onlyScenarios+*onlyFlaws+*onlyModes == "" {
		checkEveryFlawIsCaught(t, mutants)
	}
}

func checkFlawNames(t *testing.T) {
	for name := range strings.SplitSeq(*onlyFlaws, ",") {
		if name != "" && name != "sound" && !slices.ContainsFunc(flaws, func(f *flaw) bool { return f.name == name }) {
			t.Fatalf("-flaws: there is no flaw %q", name)
		}
	}
}

// workDir returns a folder under bin/, which stays if the test fails.
func workDir(t *testing.T) string {
	if err := os.MkdirAll(harness.Path("bin"), 0o755); err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp(harness.Path("bin"), "verdicts-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() || *keep {
			fmt.Println("The runs are kept in", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// outcome is what a run says about the judge.
type outcome int

const (
	notRun       outcome = iota
	soundPassed          // a client whose flaw never acted is sound too
	soundFailed          // a wrong verdict
	caught               // a flaw acted, and the run failed
	excused              // a flaw acted in a blind spot, and the run passed
	missed               // a wrong verdict
	inconclusive         // neither right nor wrong
)

func (r *run) outcome() outcome {
	switch sound := r.notes.acted == ""; {
	case r.Verdict == "":
		return notRun
	case r.Verdict == "inconclusive":
		return inconclusive
	case sound && r.Verdict == "pass":
		return soundPassed
	case sound:
		return soundFailed
	case r.Verdict == "fail":
		return caught
	case r.hidden():
		return excused
	}
	return missed
}

func checkVerdicts(t *testing.T, runs []*run, sample bool) {
	var undecided, lost int
	for _, r := range runs {
		switch r.outcome() {
		case notRun:
			lost++
		case soundFailed:
			t.Errorf("A SOUND CLIENT FAILED  %s", r.details())
		case missed:
			t.Errorf("A FLAWED CLIENT PASSED  %s", r.details())
		case inconclusive:
			undecided++
			t.Logf("INCONCLUSIVE  %s", r.details())
		}
	}
	if lost > 0 {
		t.Errorf("%d of %d runs gave no verdict", lost, len(runs))
	}
	oneIn := 20
	if sample { // a few dozen runs say little of a rate
		oneIn = 10
	}
	if oneIn*undecided > len(runs) {
		t.Errorf("%d of %d runs were inconclusive, which is more than 1 in %d", undecided, len(runs), oneIn)
	}
}

func checkEveryScenarioCatches(t *testing.T, scenarios []*scenario, twins, mutants []*run) {
	for _, s := range scenarios {
		if s.role() == "" && slices.Contains(s.Needs, "tokens") {
			t.Logf("LEFT OUT  %s has no workload, and needs a credential whose tokens soon expire", s.name)
		} else if slices.ContainsFunc(twins, func(r *run) bool { return r.scenario == s && r.Clients > 1 && !r.notes.metMessages() }) {
			t.Logf("LEFT OUT  %s is about ownership and has no messages; e2e/azureblob has its fragile client", s.name)
		} else if len(s.Faults) > 0 && !slices.ContainsFunc(mutants, func(r *run) bool { return r.scenario == s && r.outcome() == caught }) {
			t.Errorf("NOTHING CAUGHT  %s failed no flawed client", s.name)
		}
	}
}

func checkEveryFlawIsCaught(t *testing.T, mutants []*run) {
	for _, f := range flaws {
		if !slices.ContainsFunc(mutants, func(r *run) bool { return r.flaw == f && r.outcome() == caught }) {
			t.Errorf("NEVER CAUGHT  no scenario failed the flaw %s", f.name)
		}
	}
}

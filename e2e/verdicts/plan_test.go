package verdicts

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// selected keeps the scenarios that the flags ask for.
func selected(all []*scenario, pattern *regexp.Regexp) []*scenario {
	return slices.DeleteFunc(all, func(s *scenario) bool { return !pattern.MatchString(s.name) || !chosen(*onlyFamilies, s.family) })
}

// twinsOf gives each scenario a sound application and a sound driver.
func twinsOf(scenarios []*scenario) (twins []*run) {
	for _, s := range scenarios {
		for _, driver := range []bool{false, true} {
			if s.role() != "" && chosen(*onlyModes, mode(driver)) && (driver || !slices.Contains(s.Needs, "driver")) {
				twins = append(twins, &run{scenario: s, driver: driver})
			}
		}
	}
	return twins
}

// mutantsOf gives each twin that has run the flaws that its scenario would trigger.
func mutantsOf(twins []*run) (mutants []*run) {
	for _, twin := range twins {
		// Where a sound client fails, the failure of a flawed one proves nothing.
		if twin.Verdict != "pass" || !twin.notes.trouble && !twin.notes.metMessages() {
			continue
		}
		for _, f := range flaws {
			if chosen(*onlyFlaws, f.name) && (f.role == "" || (f.role == produce) == (twin.role() == produce)) && (f.triggered == nil || f.triggered(twin.notes)) {
				mutants = append(mutants, &run{scenario: twin.scenario, driver: twin.driver, flaw: f, twin: twin})
			}
		}
	}
	return mutants
}

// pinned are in every sample, since they show the flaws that few scenarios can:
// giving up at the second error, swallowing an error and repeating a publish.
var pinned = []string{"azure-queue/failed-receive", "servicebus/publish-refused", "kafka/idempotent-retry"}

// sampleScenarios draws a consumer's and a producer's fault scenario from each family.
// It leaves out those with several clients, which are slow.
func sampleScenarios(all []*scenario) []*scenario {
	shuffle(all, func(s *scenario) string { return s.name })
	drawn := map[string]bool{}
	return slices.DeleteFunc(all, func(s *scenario) bool {
		kind := s.family + s.role()
		if slices.Contains(pinned, s.name) {
			return false
		}
		if drawn[kind] || len(s.Faults) == 0 || s.Clients > 1 || s.role() != produce && s.role() != consume {
			return true
		}
		drawn[kind] = true
		return false
	})
}

// sampleMutants draws runs that must fail, until each flaw and each scenario has two.
func sampleMutants(all []*run) []*run {
	const each = 2
	shuffle(all, (*run).String)
	drawn := map[string]int{}
	return slices.DeleteFunc(all, func(r *run) bool {
		if r.hidden() || r.flaw.needsReports && !r.driver || drawn[r.name] >= each && drawn[r.flaw.name] >= each {
			return true
		}
		drawn[r.name]++
		drawn[r.flaw.name]++
		return false
	})
}

// shuffle orders by a hash of the seed and each name, so that a new scenario leaves the others' order alone.
func shuffle[T any](items []T, name func(T) string) {
	slices.SortFunc(items, func(a, b T) int {
		x, y := sha256.Sum256(fmt.Append(nil, *seed, name(a))), sha256.Sum256(fmt.Append(nil, *seed, name(b)))
		return bytes.Compare(x[:], y[:])
	})
}

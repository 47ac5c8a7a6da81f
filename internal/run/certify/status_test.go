package certify

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
)

// runsOf makes a run for each letter: pass, fail, inconclusive, unsupported or broken.
func runsOf(name, letters string) (runs []report.Run) {
	for _, letter := range letters {
		run := report.Run{Case: &report.Case{Name: name}, Verdict: assertions.Inconclusive, Driver: &report.Driver{SDK: "sdk", Version: "1"}}
		switch letter {
		case 'p':
			run.Verdict = assertions.Pass
		case 'f':
			run.Verdict = assertions.Fail
		case 'u':
			run.Driver.Unsupported = "no"
		case 'b':
			run.Driver.Broken = "garbage"
		}
		runs = append(runs, run)
	}
	return runs
}

func suiteOf(cases int) *Suite {
	s := &Suite{Name: "s", Cases: []Case{{CaseResult: report.CaseResult{Name: "control", Grade: report.Control}}}}
	for i := range cases {
		s.Cases = append(s.Cases, Case{CaseResult: report.CaseResult{Name: fmt.Sprint(i), Grade: report.Must}})
	}
	return s
}

func TestStatusAndVerdict(t *testing.T) {
	for _, c := range []struct{ control, runs, known, want string }{
		{"p", "pp", "", "pass pass"},
		{"p", "ff", "", "fail fail"},
		{"p", "pf", "", "flaky fail"},
		{"p", "fi", "", "fail fail"},
		{"p", "pi", "", "inconclusive inconclusive"},
		{"p", "p", "", "inconclusive inconclusive"},
		{"p", "uu", "", "unsupported inconclusive"},
		{"p", "pb", "", "broken inconclusive"},
		{"p", "ff", "bug", "known-failure pass"},
		{"p", "pf", "bug", "known-failure pass"},
		{"p", "pp", "bug", "unexpected-pass fail"},
		{"p", "ii", "bug", "inconclusive inconclusive"},
		{"p", "uu", "bug", "unsupported pass"},
		{"u", "uu", "bug", "unsupported inconclusive"},
		{"f", "", "", "not-run inconclusive"},
	} {
		plan := suiteOf(1).plan(Shard{1, 1}, 2)
		plan.Cases[1].Known = c.known
		r := conclude(plan, append(runsOf("control", c.control), runsOf("0", c.runs)...), true)
		if got := fmt.Sprint(r.Suite.Cases[1].Status, " ", r.Verdict); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// shard makes one shard's report, where case i comes out as outcomes[i].
func shard(outcomes []string, which Shard) Part {
	plan, runs := suiteOf(len(outcomes)).plan(which, 1), runsOf("control", "p")
	for i, c := range plan.Cases[1:] {
		if c.Shard == which.Index {
			runs = append(runs, runsOf(c.Name, outcomes[i])...)
		}
	}
	return Part{Report: conclude(plan, runs, false)}
}

func TestMergedShardsAgreeWithOneRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		outcomes := rapid.SliceOfN(rapid.SampledFrom(strings.Split("pppfiub", "")), 1, 8).Draw(t, "outcomes")
		var parts []Part
		for i, n := 1, rapid.IntRange(2, 5).Draw(t, "shards"); i <= n; i++ {
			parts = append(parts, shard(outcomes, Shard{i, n}))
		}
		parts = rapid.Permutation(parts).Draw(t, "order")
		short, _ := Merge(parts[1:])
		merged, err := Merge([]Part{{Report: short}, parts[0]})
		whole := shard(outcomes, Shard{1, 1})
		if err != nil || merged.Verdict != whole.Verdict || !reflect.DeepEqual(report.Compare(whole.Report, merged), report.Compare(whole.Report, whole.Report)) {
			t.Fatalf("%v: merged %+v, whole %+v", err, merged.Suite, whole.Suite)
		}
		if short.Verdict == assertions.Pass {
			t.Fatal("a merge with a shard missing passed")
		}
	})
}

func TestWhatCannotBeMerged(t *testing.T) {
	outcomes := []string{"p", "p"}
	for says, change := range map[string]func(*Part){
		"both hold shard 1":  func(p *Part) { p.Suite.Present = []int{1} },
		"add --compare":      func(p *Part) { p.Runs[0].Driver.Version = "2" },
		"the other of other": func(p *Part) { p.Suite.Name = "other" },
		"the other in 3":     func(p *Part) { p.Suite.Shards = 3 },
		"their cases differ": func(p *Part) { p.Suite.Cases[1].Known = "bug" },
		"only one of them":   func(p *Part) { p.Suite = nil },
	} {
		second := shard(outcomes, Shard{2, 2})
		change(&second)
		_, err := Merge([]Part{shard(outcomes, Shard{1, 2}), second})
		wantError(t, err, says)
	}
}

func TestCompare(t *testing.T) {
	for change, want := range map[string]string{
		"fp": "pass: 1 fixed, 1 unchanged", "pf": "fail: 1 new-failure, 1 unchanged", "uf": "fail: 1 new-failure, 1 unchanged",
		"ff": "pass: 1 still-failing, 1 unchanged", "fi": "inconclusive: 1 no-longer-judged, 1 unchanged",
		"up": "pass: 1 changed, 1 unchanged", "uu": "pass: 2 unchanged",
	} {
		c := report.Compare(shard([]string{change[:1]}, Shard{1, 1}).Report, shard([]string{change[1:]}, Shard{1, 1}).Report)
		if got := fmt.Sprint(c.Verdict, ": ", c.Totals()); got != want {
			t.Errorf("%s: got %s", change, got)
		}
	}
}

package verdicts

import (
	"fmt"
	"slices"
	"strings"
)

// tables gives the results as Markdown, for the docs.
func tables(runs []*run) string {
	var out strings.Builder
	const columns = " | Runs | Sound: passed | Sound: FAILED | Flawed: failed | Flawed: passed unseen | Flawed: PASSED | Inconclusive |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"
	out.WriteString("\n| Client" + columns)
	row(&out, "sound twin", runs, func(r *run) bool { return r.flaw == nil })
	for _, f := range flaws {
		row(&out, "`"+f.name+"`", runs, func(r *run) bool { return r.flaw == f })
	}
	row(&out, "All", runs, func(*run) bool { return true })
	out.WriteString("\n| Family" + columns)
	for _, family := range families {
		for _, driver := range []bool{false, true} {
			row(&out, fmt.Sprintf("`%s`, %s", family, mode(driver)), runs, func(r *run) bool { return r.family == family && r.driver == driver })
		}
	}
	out.WriteString("\nA client whose flaw never acted counts as sound. These flaws may pass unseen:\n\n| Flaw | Why | A driver shows it |\n|---|---|---|\n")
	for _, b := range blindSpots {
		fmt.Fprintf(&out, "| %s | %s | %s |\n", b.what, b.why, map[bool]string{true: "yes", false: "no"}[b.needsDriver])
	}
	return out.String() + "\n"
}

func row(out *strings.Builder, name string, runs []*run, belongs func(*run) bool) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return !belongs(r) })
	if len(runs) == 0 {
		return
	}
	counts := map[outcome]int{}
	for _, r := range runs {
		counts[r.outcome()]++
	}
	fmt.Fprintf(out, "| %s | %d |", name, len(runs))
	for _, o := range []outcome{soundPassed, soundFailed, caught, excused, missed, inconclusive} {
		fmt.Fprintf(out, " %d |", counts[o])
	}
	out.WriteString("\n")
}

package certify

import (
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
)

// conclude gives each case its status, and the suite its verdict. With whole, a
// case of a shard that is not present counts against it.
func conclude(suite *report.Suite, runs []report.Run, whole bool) report.Report {
	byCase := map[string][]report.Run{}
	for _, run := range runs {
		byCase[run.Name()] = append(byCase[run.Name()], run)
	}
	result := report.New(runs...)
	result.Suite, result.Verdict = suite, assertions.Pass
	if whole && len(suite.Present) < suite.Shards {
		result.Verdict = assertions.Inconclusive
	}
	judged := false
	for i := range suite.Cases {
		c := &suite.Cases[i]
		if own := byCase[c.Name]; len(own) > 0 {
			c.Status, c.Detail = statusOf(*c, own, suite.Repeat)
		} else {
			c.Status, c.Detail = absence(suite, *c, whole)
		}
		result.Verdict = report.Worse(result.Verdict, c.Verdict())
		judged = judged || c.Status == report.StatusPass || c.Status == report.StatusKnown
	}
	if !judged {
		result.Verdict = report.Worse(result.Verdict, assertions.Inconclusive)
	}
	return result
}

// absence explains a case without runs. The controls already have their status.
func absence(suite *report.Suite, c report.CaseResult, whole bool) (report.Status, string) {
	elsewhere := c.Shard != 0 && !slices.Contains(suite.Present, c.Shard)
	switch control := brokenControl(suite.Cases, c.Role); {
	case elsewhere && whole:
		return report.StatusNotRun, fmt.Sprintf("Shard %d of %d is missing.", c.Shard, suite.Shards)
	case elsewhere:
		return report.StatusElsewhere, ""
	case control != "":
		return report.StatusNotRun, "The driver did not pass the control " + control + "."
	default:
		return report.StatusNotRun, "The suite was interrupted."
	}
}

// brokenControl names a control that keeps a role's cases from running, or is "".
func brokenControl(cases []report.CaseResult, role string) string {
	for _, c := range cases {
		if c.Grade == report.Control && c.Role == role && c.Status == report.StatusBroken {
			return c.Name
		}
	}
	return ""
}

// statusOf folds the runs of one case. Only a case whose every run passed is a pass.
func statusOf(c report.CaseResult, runs []report.Run, repeat int) (report.Status, string) {
	status, detail, passes := worst(runs)
	switch failed := status == report.StatusFail; {
	case c.Grade == report.Control && status != report.StatusPass && status != report.StatusUnsupported:
		return report.StatusBroken, "With no fault: " + detail
	case c.Grade == report.Control:
		return status, detail
	case failed && c.Known != "":
		return report.StatusKnown, detail
	case failed && passes > 0:
		return report.StatusFlaky, fmt.Sprintf("It passed %d of %d runs. %s", passes, len(runs), detail)
	case status == report.StatusPass && len(runs) < repeat:
		return report.StatusInconclusive, fmt.Sprintf("Only %d of %d runs took place.", len(runs), repeat)
	case status == report.StatusPass && c.Known != "":
		return report.StatusStale, "It passes now; take it out of the known failures."
	}
	return status, detail
}

var gravity = []report.Status{report.StatusPass, report.StatusUnsupported, report.StatusInconclusive, report.StatusBroken, report.StatusFail}

func worst(runs []report.Run) (status report.Status, detail string, passes int) {
	for _, run := range runs {
		own, cause := run.Status()
		if own == report.StatusPass {
			passes++
		}
		if slices.Index(gravity, own) > slices.Index(gravity, status) {
			status, detail = own, cause
		}
	}
	return status, detail, passes
}

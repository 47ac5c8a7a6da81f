package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// Verdict is the answer of an assertion or a run.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
	Warn         Verdict = "warn" // a finding that does not change the run's verdict
)

// Result is a verdict with its grounds.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Reason says what a pass rests on, or why there is no verdict and how to get one.
	Reason   string    `json:"reason,omitzero"`
	Findings []Finding `json:"findings,omitzero"`
	// Recovery is how long the clients took to recover, if the assertion measured that.
	Recovery *time.Duration `json:"recovery,omitzero"`
	// Decided marks a result of recovers that is final, so the run can end.
	Decided bool `json:"-"`
	// Empty marks a result that is inconclusive only because there was nothing to judge.
	Empty bool `json:"-"`
}

// Finding is one failure: what happened, why, and what to try.
type Finding struct {
	Summary string `json:"summary"`
	// Cause is a short name for the kind of failure, for scripts and tests.
	Cause string `json:"cause,omitzero"`
	// Events holds the Seq of the few events that prove the failure.
	Events []uint64 `json:"events"`
	// Marks are the moments in the finding's timeline that have no event.
	Marks  []Mark `json:"marks,omitzero"`
	Advice string `json:"advice,omitzero"`
}

// Mark is a moment that has no event, such as a lock lapsing.
type Mark struct {
	At   time.Duration `json:"at"`
	Text string        `json:"text"`
}

// maxFindings is how many findings a judge keeps. Later ones are dropped.
const maxFindings = 20

// ledger is embedded in every judge. It records the failures, and the first reason to be
// inconclusive.
type ledger struct {
	findings []Finding
	doubt    string
	// overflowed says that a tracking limit was reached. Later failures are ignored, because the
	// missing state could be their cause.
	overflowed bool
}

func (l *ledger) fail(f Finding) {
	if len(l.findings) < maxFindings && !l.overflowed {
		l.findings = append(l.findings, f)
	}
}

// unsure records a reason to be inconclusive. Only the first is kept.
func (l *ledger) unsure(format string, args ...any) {
	if l.doubt == "" {
		l.doubt = fmt.Sprintf(format, args...)
	}
}

// room reports whether a table with n entries may take another. If not, it marks the ledger as
// overflowed.
func (l *ledger) room(n int, things string) bool { return l.within(n, trackLimit, things) }

// within is like room, for a table with its own limit.
func (l *ledger) within(n, limit int, things string) bool {
	if n >= limit && !l.overflowed {
		l.overflowed, l.doubt = true, fmt.Sprintf("It reached the limit of %d tracked %s.", limit, things)
	}
	return n < limit
}

// result returns the verdict. passed is the reason for a pass, or "" if nothing was judged. In that
// case empty tells the user how to give the assertion something to judge. open holds the failures
// whose deadlines have passed since the last event.
func (l *ledger) result(passed, empty string, open ...Finding) Result {
	if l.overflowed {
		open = nil
	}
	switch findings := slices.Concat(l.findings, open); {
	case len(findings) > 0:
		return Result{Verdict: Fail, Findings: findings[:min(len(findings), maxFindings)]}
	case l.doubt != "":
		return Result{Verdict: Inconclusive, Reason: l.doubt}
	case passed == "":
		return Result{Verdict: Inconclusive, Reason: empty, Empty: true}
	default:
		return Result{Verdict: Pass, Reason: passed}
	}
}

// evidence puts events in order, leaving out repeats and zeros.
func evidence(seqs ...uint64) []uint64 {
	seqs = slices.DeleteFunc(slices.Clone(seqs), func(seq uint64) bool { return seq == 0 })
	slices.Sort(seqs)
	return append([]uint64{}, slices.Compact(seqs)...)
}

// declares reports whether e makes the given promise.
func declares(e *wire.Event, p wire.Promise) bool {
	return e.Kind == wire.Declared && e.Native == string(p)
}

// when returns text if cond is true, and "" otherwise.
func when(cond bool, text string) string {
	if !cond {
		return ""
	}
	return text
}

// imposedWait is how long e tells or forces its client to wait. It does not include the time for
// which a fault delays or holds e itself.
func imposedWait(e *wire.Event) time.Duration {
	switch {
	case e.Kind == wire.Stalled:
		return e.Wait
	case e.Action.Outage > 0:
		return e.Action.Outage
	case e.Action.Signal == wire.SignalPause && e.Kind == wire.Traffic:
		return e.Action.Pause
	case e.Action.Verb == wire.Throttle, e.Action.Verb == wire.Block:
		return max(e.Throttle, e.Action.Time)
	default:
		return max(e.Throttle, 0)
	}
}

package assertions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "no-false-success",
		Summary: "Fails when a driver's publish or settlement succeeds, and the broker never got it.",
		Needs:   wire.Digests,
		Driven:  true,
		New:     func() Assertion { return &noFalseSuccess{} },
	})
	Register(Type{
		Name:    "no-hidden-failure",
		Summary: "Fails when a publish or a settlement is refused for good, and the SDK tells its caller that it succeeded.",
		Needs:   wire.Digests,
		Driven:  true,
		New:     func() Assertion { return &noHiddenFailure{} },
	})
}

// noFalseSuccess checks each success that a driver reports against the wire. It decides when the
// run ends.
//
// It fails when a publish or a settlement succeeded though no attempt reached the broker or was
// committed. It also fails when a shutdown succeeded and left a publish with no result that the
// broker never accepted. It is inconclusive when some traffic was not decoded, or when the wire
// showed no operation of the reported kind at all. Otherwise it passes, even with no success to
// check.
type noFalseSuccess struct{}

func (*noFalseSuccess) Start() Judge {
	j := newOutcomeJudge(falseSuccess)
	j.checksShutdowns = true
	return j
}

func falseSuccess(op *operation) (Finding, bool) {
	f := Finding{
		Cause:   "false-success",
		Summary: fmt.Sprintf("The SDK reported that %s succeeded, but the broker never took it.", op.call),
		Events:  evidence(op.attempt, op.success),
		Advice:  "Report success only on the broker's answer for that very message. Without one, retry, or tell the caller.",
	}
	if len(op.txns) > 0 {
		f.Summary = fmt.Sprintf("The SDK reported that %s succeeded, but the broker had not committed it.", op.call)
	}
	refusal, _ := op.shownRefusal()
	return f, refusal == 0
}

// noHiddenFailure checks that an SDK reports the refusals that it receives. It judges each delivery
// of a message separately, and decides when the run ends.
//
// It fails when a call succeeded though the operation or its commit was refused, no retry worked,
// and the SDK reported no error afterwards. It is inconclusive when some traffic was not decoded.
// Otherwise it passes, even with no success to check.
type noHiddenFailure struct{}

func (*noHiddenFailure) Start() Judge { return newOutcomeJudge(hiddenFailure) }

func hiddenFailure(op *operation) (Finding, bool) {
	refusal, code := op.shownRefusal()
	f := Finding{
		Cause:   "hidden-failure",
		Summary: fmt.Sprintf("The SDK reported that %s succeeded, though it was refused with %s.", op.call, code),
		Events:  evidence(op.attempt, refusal, op.success),
		Advice:  "Check the result of every item in a reply. Retry a refusal, or pass it to the caller.",
	}
	return f, refusal != 0 && op.usage.lastError < op.attempt
}

// outcomeJudge fails reported successes that nothing on the wire supports. Driver reports and
// traffic arrive in no fixed order, so it decides when the run ends.
type outcomeJudge struct {
	ledger
	seen  callEvidence
	check func(*operation) (Finding, bool)
	// checksShutdowns says that it also judges the publishes still open at a shutdown.
	checksShutdowns bool
}

func newOutcomeJudge(check func(*operation) (Finding, bool)) *outcomeJudge {
	j := &outcomeJudge{check: check}
	j.seen = newCallEvidence(&j.ledger)
	return j
}

func (j *outcomeJudge) Observe(e *wire.Event) {
	if e.Kind != wire.Stopping {
		j.seen.observe(e)
		return
	}
	if j.doubt != "" {
		return // the missing evidence may be in what it could not track
	}
	for _, op := range j.seen.succeeded {
		if op = op.toJudge(); !j.seen.lacksEvidence(op) {
			continue
		}
		switch f, applies := j.check(op); {
		case applies && op.usage.seen:
			j.fail(f)
		case applies:
			j.unsure("The SDK reported that %s succeeded, but the wire showed no such operation at all.", op.call)
		}
	}
	if j.checksShutdowns {
		j.judgeShutdowns()
	}
}

// judgeShutdowns fails a successful shutdown if an earlier publish had no result and the broker had
// not accepted it.
func (j *outcomeJudge) judgeShutdowns() {
	byStart := func(a, b *operation) int { return cmp.Compare(a.start, b.start) }
	for _, op := range slices.SortedFunc(maps.Keys(j.seen.openPublishes), byStart) {
		if closed := j.seen.lastShutdown[op.client]; closed > op.start && op.accepted == 0 && !op.excused && j.seen.decoded {
			j.fail(Finding{
				Cause:   "not-flushed",
				Summary: fmt.Sprintf("The SDK closed without an error, but %s had no result and the broker never took it.", op.call),
				Events:  evidence(op.start, op.attempt, op.refusal, closed),
				Advice:  "When closing, wait for the publishes in flight, or fail each of them.",
			})
		}
	}
}

func (j *outcomeJudge) Result(time.Duration) Result {
	checked := 0
	for _, op := range j.seen.succeeded {
		if !op.usage.untraceable {
			checked++
		}
	}
	if checked == 0 {
		return j.result("The driver reported no success that the wire could check.", "")
	}
	return j.result(fmt.Sprintf("It checked %s against the wire.", units.Count(checked, "successful call")), "")
}

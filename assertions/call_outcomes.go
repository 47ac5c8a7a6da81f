package assertions

import (
	"fmt"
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

// noFalseSuccess catches a success that the SDK made up.
type noFalseSuccess struct{}

func (*noFalseSuccess) Start() Judge { return newOutcomeJudge(falseSuccess) }

func falseSuccess(w *work) (Finding, bool) {
	f := Finding{
		Cause:   "false-success",
		Summary: fmt.Sprintf("The SDK reported that %s succeeded, but the broker never took it.", w.call),
		Events:  evidence(w.attempt, w.claim),
		Advice:  "Report success only on the broker's answer for that very message. Without one, retry, or tell the caller.",
	}
	return f, w.refusal == 0
}

// noHiddenFailure catches a refusal that the SDK swallowed.
type noHiddenFailure struct{}

func (*noHiddenFailure) Start() Judge { return newOutcomeJudge(hiddenFailure) }

func hiddenFailure(w *work) (Finding, bool) {
	f := Finding{
		Cause:   "hidden-failure",
		Summary: fmt.Sprintf("The SDK reported that %s succeeded, though it was refused with %s.", w.call, w.code),
		Events:  evidence(w.attempt, w.refusal, w.claim),
		Advice:  "Check the result of every item in a reply. Retry a refusal, or pass it to the caller.",
	}
	return f, w.refusal != 0 && w.habits.warned < w.attempt
}

// outcomeJudge blames claims of success that nothing on the wire supports. Reports
// and traffic reach it in no fixed order, so it decides when the run ends.
type outcomeJudge struct {
	ledger
	book  workbook
	blame func(*work) (Finding, bool)
}

func newOutcomeJudge(blame func(*work) (Finding, bool)) *outcomeJudge {
	j := &outcomeJudge{blame: blame}
	j.book = newWorkbook(&j.ledger)
	return j
}

func (j *outcomeJudge) Observe(e *wire.Event) {
	if e.Kind != wire.Stopping {
		j.book.observe(e)
		return
	}
	if j.doubt != "" {
		return // what it could not track may be what supports a claim
	}
	for _, w := range j.book.claimed {
		if !j.book.unfounded(w) {
			continue
		}
		switch f, guilty := j.blame(w); {
		case guilty && w.habits.seen:
			j.fail(f)
		case guilty:
			j.unsure("The SDK reported that %s succeeded, but the wire showed no such operation at all.", w.call)
		}
	}
}

func (j *outcomeJudge) Result(time.Duration) Result {
	if len(j.book.claimed) == 0 {
		return j.result("The driver reported no success that the wire could check.", "")
	}
	return j.result(fmt.Sprintf("It checked %s against the wire.", units.Count(len(j.book.claimed), "successful call")), "")
}

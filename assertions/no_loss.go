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
		Name: "no-loss",
		Summary: "Fails when a message that the client takes for published is not stored, " +
			"or when a consumer commits past messages of a log that it skipped.",
		Needs: wire.Digests,
		New:   func() Assertion { return &noLoss{Within: 10 * time.Second} },
	})
}

// noLoss requires that every message is stored, or its caller told otherwise.
type noLoss struct {
	Within time.Duration `yaml:"within" doc:"How long the end of a run waits for a failed publish to be sent again."`
}

// Start returns a judge that has seen nothing yet.
func (a *noLoss) Start() Judge {
	return &lossJudge{outbox: newOutbox(), within: a.Within, logs: logCursors{}}
}

type lossJudge struct {
	outbox
	logs    logCursors
	commits int
	within  time.Duration
}

func (j *lossJudge) Observe(e *wire.Event) {
	j.observe(e)
	j.commits += j.logs.observe(e, &j.ledger)
	if e.Kind != wire.Stopping {
		return
	}
	for _, l := range j.queue {
		if a := j.accounts[l.accountKey]; a != nil {
			a.sentOnAWire, j.joined = true, true // its report may have come after the publish
		}
		if l.first(fateStored) == nil {
			j.judge(l)
		}
	}
	j.judgeUnsent()
}

// judge decides on a letter that the broker is not known to have.
func (j *lossJudge) judge(l *letter) {
	a, last, name := j.accounts[l.accountKey], l.last(), j.name(l)
	switch {
	case a != nil && a.failed && !a.succeeded:
	case (a == nil || !a.succeeded) && last.fate == fateUnknown && !last.troubled && len(l.postings) == 1:
		// The run ended with it on its way.
	case j.blind:
	case l.first(fateUnknown) != nil:
		j.unsure("The broker never answered for %s, so the wire alone can't tell whether it is stored.", name)
	case last.acknowledged:
		j.lost(last, "acknowledged", "The client was told that %s was stored, but the broker never got it.",
			"Ask the broker to return what it can't route, and take a return for a failure. If it can't, only a check from end to end finds the gap.")
	case last.oneWay:
		j.lost(last, "unconfirmed", "The broker never got %s, which the client sent without asking for an acknowledgement.",
			"Ask the broker to acknowledge each publish, and send again what it has not.")
	case a == nil:
		j.unsure("The broker never stored %s, and the wire alone can't tell whether the client told its caller. Run a driver.", name)
	case a.succeeded:
		j.lost(last, "claimed", "The SDK told its caller that %s was published, but the broker never stored it.",
			"Report success only for the message that an acknowledgement names, and send the others again.")
	default:
		j.unsure("The run ended before the call that publishes %s did.", name)
	}
}

func (j *lossJudge) lost(p *posting, cause, summary, advice string) {
	events := []uint64{p.seq, p.reply}
	if a := j.accounts[p.letter.accountKey]; a != nil {
		events = append(events, a.start, a.end)
	}
	j.fail(Finding{Summary: fmt.Sprintf(summary, j.name(p.letter)), Cause: cause, Events: evidence(events...), Advice: advice})
}

// judgeUnsent decides on the messages that a driver reported and the wire never showed.
func (j *lossJudge) judgeUnsent() {
	byStart := func(a, b *account) int { return cmp.Compare(a.start, b.start) }
	for _, a := range slices.SortedFunc(maps.Values(j.accounts), byStart) {
		switch {
		case a.sentOnAWire || !a.succeeded || j.blind:
		case j.sent > 0 && !j.joined:
			j.unsure("No body on the wire is one of the driver's ids, so its reports can't be checked.")
		default:
			j.fail(Finding{
				Summary: fmt.Sprintf("The SDK told its caller that %s was published, but it never reached the broker.", cmp.Or(a.id, "a message")),
				Cause:   "never-sent",
				Events:  evidence(a.start, a.end),
				Advice:  "Report success only when the broker has acknowledged the message.",
			})
		}
	}
}

// outstanding yields the last posting of each letter that the client should yet send again.
func (j *lossJudge) outstanding(yield func(*posting) bool) {
	for _, l := range j.queue {
		if p := l.last(); p.troubled && !p.oneWay && l.first(fateStored) == nil {
			if a := j.accounts[l.accountKey]; (a == nil || a.open > 0) && !yield(p) {
				return
			}
		}
	}
}

func (j *lossJudge) Pending(since time.Duration) (deadline time.Duration) {
	for p := range j.outstanding {
		if p.troubledAt <= since {
			deadline = max(deadline, p.troubledAt+j.within)
		}
	}
	return deadline
}

func (j *lossJudge) Result(time.Duration) Result {
	if j.sent == 0 && j.commits > 0 {
		return j.result(fmt.Sprintf("In %s, no message was skipped.", units.Count(j.commits, "commit")), "")
	}
	if j.sent == 0 {
		return j.result("", "No message was published or committed. Run a client that does either.")
	}
	r := j.conclude("none was lost without its caller being told")
	if r.Verdict != Pass || j.stopped || !j.disturbed {
		return r
	}
	for _, l := range j.queue {
		if a := j.accounts[l.accountKey]; l.last().fate == fateLost && l.first(fateStored) == nil && (a == nil || !a.failed) {
			return Result{Verdict: Inconclusive, Reason: fmt.Sprintf("The broker has not stored %s, but the run is not over.", j.name(l))}
		}
	}
	return r
}

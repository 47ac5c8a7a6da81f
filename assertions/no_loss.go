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

// noLoss checks that every published message is stored, or that the SDK reported the failure. It
// judges publishes when the run ends, since a client may resend until then. A message that is still
// in flight is not judged.
//
// It fails when a message is not stored though the client was told it was, reported success, or
// asked for no acknowledgement. It also fails a transaction that a late commit or abort ended and,
// at once, a commit that skips messages of a log. It passes when at least one message or commit was
// judged, and nothing was lost. It is inconclusive when there was none, or when the wire can't show
// whether a message is stored or its caller was told.
type noLoss struct {
	Within time.Duration `yaml:"within" doc:"How long the end of a run waits for a failed publish to be sent again."`
}

// Start returns a judge that has seen nothing yet.
func (a *noLoss) Start() Judge {
	return &lossJudge{outbox: newOutbox(), within: a.Within, skips: skippedOffsets{}, exited: map[int]bool{}}
}

type lossJudge struct {
	*outbox
	skips   skippedOffsets
	commits int
	within  time.Duration
	exited  map[int]bool
	// windDown is the event at which the run began to wind down.
	windDown uint64
	// accounted counts the messages that are stored, or whose caller was told that they may not be.
	accounted int
}

func (j *lossJudge) Observe(e *wire.Event) {
	j.observe(e)
	j.commits += j.skips.observe(e, &j.ledger)
	switch e.Kind {
	case wire.Recovering, wire.Due:
		j.windDown = cmp.Or(j.windDown, e.Seq)
	case wire.Exited:
		j.exited[e.Client] = !e.Supervised
	case wire.Stopping:
		for _, t := range j.transactions() {
			if t.torn() {
				j.fail(t.tornFinding())
			}
		}
		for _, m := range j.messages {
			j.judge(m, e.At)
		}
		j.judgeUnsent()
		if j.unchecked {
			j.unsure("It reached the limit of %d messages that the broker does not answer for, so the first ones could not be checked.", remembered)
		}
	}
}

// judge decides on one message at the end of the run.
func (j *lossJudge) judge(m *outMessage, now time.Duration) {
	c, last := j.callFor(m), m.last()
	claimed := c != nil && c.succeeded
	switch {
	case m.stored():
		j.accounted++
		j.checkStored(m)
	case c != nil && c.failed && !claimed:
		j.accounted++
	case j.blind:
	case !claimed && j.unfinished(m, now):
	case last.oneWay && last.txn == nil && !last.troubled() && last.outcome() == outcomeUnknown:
		if found := j.audits[m.destination]; found == nil || found.covers(last) {
			j.unsure("The client asked for no acknowledgement of %s, and no reading of the broker shows whether it is stored.", j.describe(m))
		}
	case m.first(outcomeUnknown) != nil:
		j.unsure("The broker never answered for %s, so the wire alone can't tell whether it is stored.", j.describe(m))
	default:
		j.judgeLost(m, c)
	}
}

// unfinished reports whether the client was still working on m: it had not given up, and had not
// been told that m was stored.
func (j *lossJudge) unfinished(m *outMessage, now time.Duration) bool {
	last := m.last()
	failed, since := m.attempts[0].hasFailed()
	switch {
	case last.restarts < j.restarts[m.client]:
		return last.txn != nil && last.txn.state != txnCommitted && !last.txn.faked || last.txn == nil && !last.acknowledged && !last.oneWay
	case last.txn != nil && last.txn.state == txnAborted:
		if failed, _ := last.hasFailed(); !failed {
			return true // the client chose to abort
		}
		if j.txns.consumed[m.client] > last.txn.first {
			return true // it reprocessed its inputs, so the outputs may differ; exactly-once judges that
		}
	}
	if j.exited[m.client] {
		return false
	}
	justFailed := failed && !last.oneWay && !last.acknowledged && j.windDown != 0 && m.attempts[0].seq > j.windDown && now < since+j.within
	return last.onItsWay() || justFailed
}

// checkStored makes the result inconclusive if there is reason to doubt that m is stored.
func (j *lossJudge) checkStored(m *outMessage) {
	found, a := j.audits[m.destination], m.first(outcomeStored)
	switch {
	case m.rewritten && j.fansOut && m.attempts[0].outcome() != outcomeStored:
		j.unsure(sendsSeveralOutputs)
	case found != nil && !m.delivered && !m.hasCopy() && !a.log && found.covers(a):
		j.unsure("The broker acknowledged %s, but did not hold it when it was read back. It may have expired, or been taken past the proxy.", j.describe(m))
	}
}

// judgeLost decides on a message that the broker is known not to have.
func (j *lossJudge) judgeLost(m *outMessage, c *publishCall) {
	last := m.last()
	uncommitted := last.txn != nil && last.txn.state != txnCommitted && !last.txn.faked
	switch {
	case uncommitted && c != nil && c.succeeded:
		j.failLost(last, "claimed", "The SDK told its caller that %s was published, but its transaction was never committed.",
			"Report a commit only when the broker has accepted it. Retry it, or tell the caller that it failed.")
	case uncommitted && c == nil:
		j.unsure("The transaction with %s was never committed, and the wire alone can't tell whether the client told its caller. Run a driver.", j.describe(m))
	case last.acknowledged && !uncommitted:
		j.failLost(last, "acknowledged", "The client was told that %s was stored, but the broker does not have it.",
			"Ask the broker to return what it can't route, and take a return for a failure. If it can't, only a check from end to end finds the gap.")
	case last.oneWay && !uncommitted:
		j.failLost(last, "unconfirmed", "The broker never stored %s, which the client sent without asking for an acknowledgement.",
			"Ask the broker to acknowledge each publish, and send again what it has not.")
	case c == nil:
		j.unsure("The broker never stored %s, and the wire alone can't tell whether the client told its caller. Run a driver.", j.describe(m))
	case c.succeeded:
		j.failLost(last, "claimed", "The SDK told its caller that %s was published, but the broker never stored it.",
			"Report success only for the message that an acknowledgement names, and send the others again.")
	default:
		j.unsure("The run ended before the call that publishes %s did.", j.describe(m))
	}
}

func (j *lossJudge) failLost(a *attempt, cause, summary, advice string) {
	events := []uint64{a.seq, a.reply}
	if c := j.callFor(a.message); c != nil {
		events = append(events, c.start, c.end)
	}
	if a.txn != nil {
		events = append(events, a.txn.end, a.txn.refusal)
	}
	if a.audited {
		events = append(events, j.audits[a.message.destination].seq)
	}
	j.fail(Finding{Summary: fmt.Sprintf(summary, j.describe(a.message)), Cause: cause, Events: evidence(events...), Advice: advice})
}

// judgeUnsent decides on the messages that a driver reported and the wire never showed.
func (j *lossJudge) judgeUnsent() {
	unsent := maps.Clone(j.calls)
	for _, m := range j.messages {
		delete(unsent, callKey{m.client, m.digest})
	}
	byStart := func(a, b *publishCall) int { return cmp.Compare(a.start, b.start) }
	for _, c := range slices.SortedFunc(maps.Values(unsent), byStart) {
		switch {
		case !c.succeeded || j.blind:
		case j.sent > 0 && len(unsent) == len(j.calls):
			j.unsure("No body on the wire is one of the driver's ids, so its reports can't be checked.")
		default:
			j.fail(Finding{
				Summary: fmt.Sprintf("The SDK told its caller that %s was published, but it never reached the broker.", cmp.Or(c.id, "a message")),
				Cause:   "never-sent",
				Events:  evidence(c.start, c.end),
				Advice:  "Report success only when the broker has acknowledged the message.",
			})
		}
	}
}

// answerTime is how long the end of a run waits for the answer to a publish that is on its way.
const answerTime = 2 * time.Second

func (j *lossJudge) Pending(since time.Duration) (deadline time.Duration) {
	for _, m := range j.messages {
		if m.stored() {
			continue
		}
		last, c := m.last(), j.callFor(m)
		failed, failedAt := last.hasFailed()
		switch {
		case last.arrivedAt > since || last.restarts < j.restarts[m.client]:
		case last.oneWay && last.txn == nil:
			deadline = max(deadline, last.arrivedAt+writeTime)
		case failed && failedAt <= since && (c == nil || c.open > 0):
			deadline = max(deadline, failedAt+j.within)
		case last.onItsWay():
			deadline = max(deadline, last.arrivedAt+answerTime)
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
	switch {
	case r.Verdict != Pass:
	case j.stopped && j.accounted == 0:
		return Result{Verdict: Inconclusive, Reason: "The run ended before the broker was known to have stored any message."}
	case !j.stopped:
		for _, m := range j.messages {
			if c := j.callFor(m); !m.stored() && !m.last().onItsWay() && (c == nil || !c.failed) {
				return Result{Verdict: Inconclusive, Reason: fmt.Sprintf("The broker is not known to have stored %s, but the run is not over.", j.describe(m))}
			}
		}
	}
	return r
}

package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// recoveryStatus says how far the clients have recovered.
type recoveryStatus struct {
	// recovered says that they have recovered, and at is the run time at which they did.
	recovered bool
	at        time.Duration
	// left says what work is left, if any is. It completes "The client exited, with ...".
	left string
	// doubt says why a client that stops now can't be blamed, and what to do about it.
	doubt string
	// final says that waiting will not remove the doubt.
	final bool
}

func (j *recoveryJudge) status(now time.Duration) recoveryStatus {
	if j.produces() {
		return j.producerStatus()
	}
	return j.consumerStatus(now)
}

// hasWorkLeft reports whether the clients are expected to make progress. It is called at every
// event, so it must be cheap.
func (j *recoveryJudge) hasWorkLeft() bool {
	if j.produces() {
		return j.producerHasWorkLeft()
	}
	return j.consumerHasWorkLeft()
}

// overdue returns the failure for a deadline that has passed by now, if there is one.
func (j *recoveryJudge) overdue(now time.Duration) (f Finding, late bool) {
	deadline, target := j.patience.deadline(), j.recoveryDeadline()
	if now <= min(deadline, target) || !j.hasWorkLeft() {
		return f, false
	}
	s := j.status(now)
	if s.recovered || s.doubt != "" {
		return f, false
	}
	f = Finding{Events: evidence(j.lastFault, j.lastClose, j.consumer.lastFed, j.consumer.lastDelivery, j.patience.lastProgress)}
	if target < deadline {
		f.Cause, f.Summary = "too-slow", fmt.Sprintf("The client had not recovered within %s, with %s.", units.Seconds(j.Within), s.left)
		f.Marks, f.Advice = []Mark{{target, "still not recovered"}}, "Shorten the client's timeouts and its back-off, or allow it more with --set within."
		return f, true
	}
	waited := units.Seconds(j.patience.allowed())
	f.Cause, f.Advice = j.diagnose()
	if j.Patience > 0 {
		f.Advice += " This run had a patience of " + units.Seconds(j.Patience) + ", which may be below the SDK's own timeouts."
	}
	f.Summary = fmt.Sprintf("The client got nothing done for %s, with %s.", waited, s.left)
	f.Marks = []Mark{{deadline, "still nothing after " + waited}}
	return f, true
}

// recoveryDeadline is when the limit set by within runs out, or Forever.
func (j *recoveryJudge) recoveryDeadline() time.Duration {
	if j.Within == 0 || j.recovering <= j.lastBounded && (j.lastBounded == 0 || j.patience.heldBack > 0) {
		return wire.Forever
	}
	return j.recoveryStart() + j.Within + j.patience.gaps
}

// recoveryStart is when the last fault ended or, if all faults are endless, when the fresh messages
// were put in.
func (j *recoveryJudge) recoveryStart() time.Duration {
	if j.lastBounded == 0 {
		return j.recoveringAt
	}
	return j.faultsEnd
}

func (j *recoveryJudge) diagnose() (cause, advice string) {
	switch totals := j.totals(); {
	case j.produces():
		return "stopped-publishing", "After a failed or a lost publish, connect again and go on. Give every send a timeout."
	case totals.Destroyed > 0:
		return "destroyed", destroyedAdvice
	case committedNone(totals):
		return "unsettled", "Its SDK fetched the messages, and nothing committed them: the loop that handles them may have stopped. " + noCommitsAdvice
	case j.consumer.lastDelivery > max(j.lastFault, j.patience.lastProgress):
		return "unsettled", "It was given messages and did not settle them. If its handler is only slow, allow it more with --set patience."
	default:
		return "stopped-consuming", "After an error, a closed link or a lost reply, subscribe and poll again. A heartbeat alone takes no message."
	}
}

// ended decides on a client that has exited, or has said that it is done.
func (j *recoveryJudge) ended(e *wire.Event) {
	c := j.clients[e.Client]
	if c == nil || e.Kind == wire.Done && !c.embedded {
		return // a driver is judged at its exit, which follows
	}
	c.exited = true
	for _, other := range j.clients {
		if !other.exited && !j.runsUntilStopped() {
			return
		}
	}
	if c.embedded {
		return // the test may leave it running, so the rest is decided at the end
	}
	j.decide(e, "exited", e.Status == "" && !j.consumesUntilStopped && !j.runsUntilStopped())
}

func (j *recoveryJudge) runsUntilStopped() bool {
	return j.workload != nil && j.workload.Count == 0 && !j.implied
}

// finishedTest reports whether the clients run in a test that has said that they are done.
func (j *recoveryJudge) finishedTest() bool {
	c := j.clients[0]
	return c != nil && c.embedded && c.exited
}

// closedAllConns reports whether clients that have no process to watch have closed all their connections.
func (j *recoveryJudge) closedAllConns() bool {
	c := j.clients[0]
	return j.conns == 0 && (j.finishedTest() || (c == nil || c.embedded) && j.clientClosedAt > 0)
}

func (j *recoveryJudge) stop(e *wire.Event) {
	if j.closedAllConns() {
		j.decide(e, "closed its connections", true)
	}
	j.stopped = true
	if j.verdict == nil && len(j.findings) == 0 {
		j.checkLosses()
	}
}

// decide gives the verdict on clients that will do no more. mayFinish says that they are
// free to end once they have finished all that they were given.
func (j *recoveryJudge) decide(e *wire.Event, how string, mayFinish bool) {
	s := j.status(e.At)
	switch {
	case s.recovered:
	case mayFinish && j.finishedAll():
		j.verdict = &Result{Verdict: Pass, Reason: "The client finished all that it was given, and " + how + ".", Decided: true}
	case s.doubt != "" || s.left == "" || j.implied && !j.hasWorkLeft():
		j.verdict = new(j.inconclusive(s))
	default:
		j.fail(Finding{
			Summary: fmt.Sprintf("The client %s%s, with %s.", how, when(j.firstFault != 0, " after the fault"), s.left),
			Cause:   "quit",
			Events:  evidence(j.lastFault, j.lastClose, j.patience.lastProgress, e.Seq),
			Advice:  "Treat an error or a closed connection as a reason to connect again, and not to stop. If a supervisor restarts it, pass --restart.",
		})
		return
	}
	j.checkLosses()
}

func (j *recoveryJudge) finishedAll() bool {
	if j.produces() {
		return j.producerFinished()
	}
	return j.consumerFinished()
}

// inconclusive is the result for clients that have neither recovered nor failed.
func (j *recoveryJudge) inconclusive(s recoveryStatus) Result {
	r := Result{Verdict: Inconclusive, Reason: s.doubt, Decided: s.final}
	switch {
	case s.doubt != "":
	case j.implied && !j.hasWorkLeft():
		r.Reason, r.Empty = "No work was left after a fault.", true
	case s.left != "":
		r.Reason = fmt.Sprintf("The run ended before the client had recovered, with %s. Lengthen the duration.", s.left)
	case j.recovering == 0:
		r.Reason = "The faults were not over, so the recovery never began."
	default:
		r.Reason = "No message was finished after the last fault. With --upstream, keep messages coming, or name a producer with --feed."
	}
	return r
}

// trailingWait is how long the run continues after a recovery, or after the clients close their own
// connections. In that time an SDK's retry may still crash its caller, or cause a duplicate or a
// reordering.
const trailingWait = 3 * time.Second

func (j *recoveryJudge) Pending(since time.Duration) time.Duration {
	if j.verdict != nil || len(j.findings) > 0 {
		return 0
	}
	s := j.status(max(since, j.patience.clock.asOf))
	switch {
	case s.recovered && (j.produces() || j.lastFault != 0) && !j.implied && !j.closedAllConns() && !j.finishedTest():
		return s.at + trailingWait
	case s.recovered || s.final || !j.hasWorkLeft() || j.finishedTest() && (j.conns == 0 || j.finishedAll()):
		return 0
	case j.closedAllConns():
		return min(j.patience.deadline(), j.clientClosedAt+trailingWait)
	default:
		// Just past the deadline, so that the failure is there when the wait ends.
		return min(j.patience.deadline(), j.recoveryDeadline(), j.patience.limit(since), j.presumedDeadLetteredAt()) + time.Millisecond
	}
}

func (j *recoveryJudge) Result(now time.Duration) Result {
	if f, late := j.overdue(now); len(j.findings) > 0 || late && j.verdict == nil && !j.stopped {
		r := j.result("", "", f)
		if len(j.findings) > 0 {
			r = j.result("", "")
		}
		r.Decided = true
		return r
	}
	if j.account.Overflowed || j.overflowed {
		return Result{Verdict: Inconclusive, Reason: "It reached the limit of messages or clients that it can follow."}
	}
	if j.verdict != nil {
		return *j.verdict
	}
	s := j.status(now)
	switch {
	case s.recovered:
		return j.passed(s)
	case j.finishedTest() && j.finishedAll():
		return Result{Verdict: Pass, Reason: "The client finished all that it was given.", Decided: true}
	default:
		s.final = s.final || s.doubt != "" && j.hasWorkLeft() && now > j.patience.deadline()
		return j.inconclusive(s)
	}
}

func (j *recoveryJudge) passed(s recoveryStatus) Result {
	if j.implied {
		return Result{Verdict: Pass, Reason: "The client went on with its work after the faults.", Decided: true}
	}
	took := max(0, s.at-j.recoveryStart()-j.patience.gaps)
	r := Result{Verdict: Pass, Reason: "Recovered in " + units.Seconds(took) + ".", Recovery: &took, Decided: true}
	if j.firstFault == 0 {
		r.Reason = "With no fault, it did its work in " + units.Seconds(took) + "."
	} else if idle := j.patience.longestIdle; j.Within == 0 && j.Slow > 0 && idle > j.Slow {
		r.Verdict, r.Findings = Warn, []Finding{{
			Summary: fmt.Sprintf("The client recovered, but slowly: it took %s, and at one point got nothing done for %s.", units.Seconds(took), units.Seconds(idle)),
			Cause:   "slow",
			Events:  evidence(j.lastFault, j.patience.lastProgress),
			Advice:  "If that is too long for you, shorten its timeouts and its back-off, and enforce a target with --set within.",
		}}
	}
	return r
}

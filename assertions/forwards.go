package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "forwards",
		Summary: "Fails when the client completes an input, and no output that carries its id is stored.",
		Needs:   wire.Digests,
		New:     func() Assertion { return &forwards{Within: 10 * time.Second} },
	})
}

// forwards checks that a client which consumes and then publishes loses nothing in between. An
// output belongs to an input if its body has the input's id or, for a driver, equals the input's
// body. It decides when the run ends, and the run first waits for missing outputs.
//
// It fails when an input was completed and no output of it is stored. It passes when at least one
// completed input has a stored output, and none has lost its output. It is inconclusive when no
// input was completed, no output can be matched to an input, or an output's outcome is unknown. An
// output that is still in flight is not judged.
type forwards struct {
	Within time.Duration `yaml:"within" doc:"How long the end of a run waits for the output of an input that is already completed."`
}

// Start returns a judge that has seen nothing yet.
func (a *forwards) Start() Judge {
	return &forwardsJudge{pipeline: newPipeline(), within: a.Within, exited: map[int]bool{}}
}

type forwardsJudge struct {
	*pipeline
	within time.Duration
	driven bool
	exited map[int]bool
	// blockedUntil is when the last outage or pause ends.
	blockedUntil time.Duration

	forwarded int
	// settlesFirst says that some input was completed before any output of it was sent.
	settlesFirst bool
}

func (j *forwardsJudge) Observe(e *wire.Event) {
	j.observe(e)
	if wait := max(e.Action.Outage, pauseOf(e)); wait > 0 {
		j.blockedUntil = max(j.blockedUntil, e.At+wait)
	}
	switch e.Kind {
	case wire.Ready, wire.Workload:
		j.driven = true
	case wire.Exited:
		j.exited[e.Client] = !e.Supervised
	case wire.Stopping:
		j.judgeAll(e.At)
	}
}

// completed yields the inputs that must have an output.
func (j *forwardsJudge) completed(yield func(*input) bool) {
	for _, in := range j.inputs {
		if in.completed() && (in.carries != "" || j.driven) && !yield(in) {
			return
		}
	}
}

// missing reports whether one of in's ids is in no stored message.
func (j *forwardsJudge) missing(in *input) bool {
	return slices.ContainsFunc(idsOf(in.carries, in.digest), func(id string) bool {
		return !slices.ContainsFunc(j.outputs[id], (*outMessage).stored)
	})
}

// lastAttempt returns the latest sending of an output of in, or nil.
func (j *forwardsJudge) lastAttempt(in *input) (last *attempt) {
	for _, m := range j.outputsOf(in) {
		if last == nil || m.last().seq > last.seq {
			last = m.last()
		}
	}
	return last
}

// deadline is when a completed input's output is overdue. It is 0 once the process that had it is gone.
func (j *forwardsJudge) deadline(in *input) time.Duration {
	done, last := in.completion, j.lastAttempt(in)
	switch {
	case j.exited[done.client] || done.restarts < j.restarts[done.client]:
		return 0
	case last == nil:
		return max(done.at, j.blockedUntil) + j.within
	case last.oneWay && last.txn == nil:
		return last.arrivedAt + writeTime
	case last.awaited && !last.conn.closed:
		return max(done.at, j.blockedUntil, last.arrivedAt+usualCallTimeout) + j.within // its SDK may yet time out and retry
	default:
		return max(done.at, j.blockedUntil, last.arrivedAt) + j.within
	}
}

func (j *forwardsJudge) Pending(since time.Duration) (last time.Duration) {
	for in := range j.completed {
		if in.completion.at <= since && j.missing(in) {
			last = max(last, j.deadline(in))
		}
	}
	return last
}

func (j *forwardsJudge) judgeAll(now time.Duration) {
	var missing []*input
	publishes := false
	for _, in := range j.inputs {
		publishes = publishes || len(j.outputsOf(in)) > 0
	}
	for in := range j.completed {
		if outputs := j.outputsOf(in); len(outputs) > 0 && outputs[0].attempts[0].seq > in.completion.seq {
			j.settlesFirst = true
		}
		if j.missing(in) {
			missing = append(missing, in)
		} else {
			j.forwarded++
		}
	}
	if !publishes || j.blind {
		return
	}
	for _, in := range missing {
		j.judge(in, now)
	}
}

// judge decides on a completed input with no output that is known to be stored.
func (j *forwardsJudge) judge(in *input, now time.Duration) {
	last, early := j.lastAttempt(in), now < j.deadline(in)
	switch {
	case early && (last == nil || last.onItsWay() || last.oneWay && !last.troubled()):
	case slices.ContainsFunc(j.outputsOf(in), func(m *outMessage) bool { return m.first(outcomeUnknown) != nil }):
		if found := j.audits[last.message.destination]; found == nil || last.arrival <= found.after {
			j.unsure("The client completed %s, and neither a reply nor a reading of the broker shows whether its output is stored.", in.name())
		}
	case early:
		j.unsure("The client completed %s, and the run ended while its output could still be sent again.", in.name())
	default:
		j.fail(j.lossFinding(in, last))
	}
}

// lossFinding explains how the output of in was lost. last is the latest attempt to send it, or
// nil.
func (j *forwardsJudge) lossFinding(in *input, last *attempt) Finding {
	done := in.completion
	f := Finding{Events: evidence(in.deliveries[len(in.deliveries)-1], done.seq)}
	failedFirst := false
	if last != nil {
		failed, failedAt := last.hasFailed()
		failedFirst = failed && last.seq < done.seq && (last.reply != 0 && last.reply < done.seq || last.reply == 0 && failedAt <= done.at)
		f.Events = evidence(append(f.Events, last.seq, last.reply)...)
	}
	var what string
	switch {
	case last != nil && last.oneWay && last.txn == nil:
		f.Cause, what = "unconfirmed", "It sent the output without asking for an acknowledgement, and the broker never stored it."
		f.Advice = "Have the broker acknowledge each output, and complete the input only after that."
	case last != nil && last.acknowledged && last.written == outcomeLost:
		f.Cause, what = "acknowledged", "It was told that the output was stored, but the broker does not have it."
		f.Advice = "Ask the broker to return what it can't route, and take a return for a failure."
	case failedFirst || last != nil && last.txn != nil && last.txn.state == txnAborted:
		f.Cause, what = "swallowed-failure", "Sending the output had failed, and the client went on as if it had worked."
		f.Advice = "Wait for the result of each send. If it fails, send again or give the input back."
	case done.automatic:
		f.Cause, what = "settled-first", "It takes messages with no acknowledgement, so the input was gone before its output was stored."
		f.Advice = "Turn automatic acknowledgement off, and complete an input only when the broker has acknowledged its output."
	case last != nil || j.settlesFirst || done.restarts < j.restarts[done.client]:
		f.Cause, what = "settled-first", "It settled the input before the output was stored, and the output never was."
		f.Advice = "Complete an input only when the broker has acknowledged its output."
	default:
		f.Cause, what = "no-output", "It never sent an output with that id, as it did for other inputs."
		f.Advice = "Give back or dead-letter an input that can't be handled. If some inputs are meant to have no output, leave this assertion out."
	}
	if deadline := j.deadline(in); deadline > 0 {
		f.Marks = []Mark{{deadline, "still no output"}}
	}
	f.Summary = fmt.Sprintf("The client completed %s and lost its output. %s", in.name(), what)
	return f
}

func (j *forwardsJudge) Result(time.Duration) Result {
	var empty string
	switch {
	case !j.stopped:
		return Result{Verdict: Inconclusive, Reason: "It decides when the run ends."}
	case !slices.ContainsFunc(j.inputs, func(in *input) bool { return in.carries != "" || j.driven }):
		empty = "No message with an id in its body was delivered. Feed messages whose body has ${id} in it."
	case !slices.ContainsFunc(j.inputs, (*input).completed):
		empty = "The client completed no input."
	default:
		empty = "No stored output has an input's id in its body, so outputs can't be tied to inputs. Put ${id} in a field that the client passes on."
	}
	return j.result(when(j.forwarded > 0, fmt.Sprintf("The output of each completed input is stored (%s).", units.Count(j.forwarded, "input"))), empty)
}

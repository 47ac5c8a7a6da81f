package assertions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// verify reports the result of the user's own command, which runs once after the clients stop. It
// passes when the command exits with status 0, and fails with any other status. It is inconclusive
// when no command ran, or when it gave no result.
//
// To explain a failure, the judge counts each message's deliveries and notes when a client was
// killed or stopped. The finding then points to a message that came twice, or to one that was
// settled before the interruption and never came back. It considers the messages whose ids the
// command printed, or else all of them.

func init() {
	Register(Type{
		Name:    "verify",
		Summary: "Fails when the command given with --verify exits with a status other than 0. That flag adds it.",
		New:     func() Assertion { return &verify{} },
	})
}

type verify struct{}

func (*verify) Start() Judge {
	return &verifyJudge{messages: map[string]*deliveries{}}
}

type verifyJudge struct {
	ledger
	messages map[string]*deliveries // by id
	// signal is the last event that killed or stopped a client, and fault the last that any fault fired on.
	signal, fault uint64
	// settled is the last event that finished a message. settledBefore is its value at the time of
	// signal.
	settled, settledBefore uint64
	// dying says that a client is being killed, and can act on nothing more.
	dying, ran bool
}

// deliveries holds the first and the last delivery of one message.
type deliveries struct {
	id          string
	first, last uint64
	lastAt      time.Duration
	// count is how many there were, and unread how many of them a kill kept from the handler.
	count, unread int
}

func (j *verifyJudge) Observe(e *wire.Event) {
	if len(e.Faults) > 0 {
		j.fault = e.Seq
	}
	switch {
	case e.Is(wire.Deliver, wire.Reply) && e.Reaches():
		for id := range carriedIDs(e) {
			j.delivered(id, e)
		}
		if e.OneWay {
			j.settled = e.Seq
		}
	case e.Is(wire.Settle, wire.Request) && e.Outcome == wire.Complete:
		j.settled = e.Seq
	case e.Kind == wire.Signalled && e.Action.Signal != wire.SignalPause, e.Kind == wire.Exited && e.Supervised:
		j.signal, j.settledBefore = e.Seq, j.settled
	case e.Kind == wire.Started:
		j.dying = false
	case e.Kind == wire.Verified && e.Note != "":
		j.unsure("%s", e.Note)
	case e.Kind == wire.Verified:
		j.ran = true
		if e.Status != "" {
			j.fail(j.explain(e))
		}
	}
	if e.Kind == wire.Traffic && e.Action.Signal == wire.SignalKill && !j.dying {
		j.noteKill(e.At)
	}
}

// readTime is the assumed minimum time between a delivery and its handler doing any work.
const readTime = 50 * time.Millisecond

func (j *verifyJudge) noteKill(now time.Duration) {
	j.dying = true
	for _, m := range j.messages {
		if now-m.lastAt < readTime {
			m.unread++
		}
	}
}

func carriedIDs(e *wire.Event) map[string]bool {
	ids := map[string]bool{}
	for i := range e.Items {
		for id := range strings.FieldsSeq(e.Items[i].Carries) {
			ids[id] = true
		}
	}
	return ids
}

func (j *verifyJudge) delivered(id string, e *wire.Event) {
	m := j.messages[id]
	if m == nil {
		if len(j.messages) >= trackLimit {
			return // this affects only the explanation, not the verdict
		}
		m = &deliveries{id: id, first: e.Seq}
		j.messages[id] = m
	}
	m.last, m.lastAt = e.Seq, e.At
	m.count++
	if j.dying {
		m.unread++
	}
	if e.Action.Verb == wire.Duplicate {
		m.count++
	}
}

const (
	adviceRepeated = "Brokers deliver a message again when its settlement is lost or late. Make the handler idempotent: record each id with its work, and skip the ids already recorded."
	adviceSettled  = "A message that is settled before its work is done is lost when the process ends. Acknowledge or commit after the work."
)

func (j *verifyJudge) explain(e *wire.Event) Finding {
	f := Finding{Summary: fmt.Sprintf("Your check ended with %s.", e.Status), Cause: "check-failed", Events: evidence(j.fault, e.Seq)}
	named := carriedIDs(e)
	repeated, interrupted := j.suspects(named)
	switch {
	case len(repeated) > 0 && len(interrupted) > 0 && len(named) == 0:
		f.Summary += fmt.Sprintf(" %s came more than once, and %s had been settled when the client ended.", nameOrCount(repeated), nameOrCount(interrupted))
		f.Advice = "Work done twice needs an idempotent handler, and missing work means that it settles before the work. Have the check print the ids that are wrong, and this finding will say which."
	case len(interrupted) > 0:
		f.Summary += fmt.Sprintf(" %s had been settled when the client ended, and never came again: missing work means that it settles before the work.", nameOrCount(interrupted))
		f.Cause, f.Advice, f.Events = "settled-first", adviceSettled, evidence(interrupted[0].last, j.fault, j.signal, e.Seq)
	case len(repeated) > 0:
		f.Summary += fmt.Sprintf(" %s came more than once, so the work may have been done twice.", nameOrCount(repeated))
		f.Cause, f.Advice, f.Events = "worked-twice", adviceRepeated, evidence(repeated[0].first, j.fault, repeated[0].last, e.Seq)
		if repeated[0].last <= j.settledBefore {
			f.Summary += " It was also settled before the client ended, so if its work is missing, the client settles before the work."
			f.Advice += " " + adviceSettled
		}
	}
	return f
}

// suspects returns, of the named messages or else of all, those that were delivered
// again, and those whose only delivery to reach the handler was settled before a client ended.
func (j *verifyJudge) suspects(named map[string]bool) (repeated, interrupted []*deliveries) {
	for _, m := range slices.SortedFunc(maps.Values(j.messages), func(a, b *deliveries) int { return cmp.Compare(a.id, b.id) }) {
		switch {
		case len(named) > 0 && !named[m.id]:
		case m.last <= j.settledBefore && m.count-m.unread <= 1:
			interrupted = append(interrupted, m)
		case m.count > 1:
			repeated = append(repeated, m)
		}
	}
	return repeated, interrupted
}

func nameOrCount(messages []*deliveries) string {
	if len(messages) == 1 {
		return messages[0].id
	}
	return units.Count(len(messages), "message")
}

func (j *verifyJudge) Result(time.Duration) Result {
	return j.result(when(j.ran, "Your check passed."), "No check ran. Name a command with --verify.")
}

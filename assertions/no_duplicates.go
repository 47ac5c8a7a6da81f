package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "no-duplicates",
		Summary: "Fails when the broker stores a message twice, unless a driver told its caller that the outcome was a failure or unknown.",
		Needs:   wire.Digests,
		New:     func() Assertion { return &noDuplicates{} },
	})
}

// noDuplicates checks that each published message is stored at most once. It counts the attempts
// that a reply, a commit or reading the broker back shows to be stored. A retry that the broker
// deduplicates is not a second copy, and nor is what a client sends after it was killed.
//
// It fails when a message is stored twice, unless a driver reported that publish as failed. It does
// so at once if the replies prove two copies, and otherwise after the broker is read back. It
// passes when messages were published and none is stored twice. It is inconclusive when none was
// published, or when an unanswered attempt may be a second copy.
type noDuplicates struct{}

// Start returns a judge that has seen nothing yet.
func (*noDuplicates) Start() Judge {
	j := &duplicatesJudge{heldFindings{outbox: newOutbox()}}
	j.onStored = j.compare
	return j
}

type duplicatesJudge struct{ heldFindings }

func (j *duplicatesJudge) Observe(e *wire.Event) {
	j.observe(e)
	if e.Kind == wire.Stopping {
		for _, m := range j.messages {
			for _, a := range m.attempts {
				if a.outcome() == outcomeStored {
					j.compare(a)
				}
			}
		}
	}
	j.decide(e)
}

// compare checks a stored attempt against the others at its message.
func (j *duplicatesJudge) compare(a *attempt) {
	if a.doubled && j.secondCopyProved(a, a) {
		j.storedTwice(a, a, "it reached the broker twice, and nothing lets the broker recognise it")
	}
	for _, other := range a.message.attempts {
		first, second := other, a
		if first.seq > second.seq {
			first, second = a, other
		}
		switch {
		case other == a || other.outcome() != outcomeStored || !first.mayDuplicate(second) || !j.secondCopyProved(first, second):
		case first.acknowledged && !first.troubled() && first.reply < second.seq:
			j.storedTwice(first, second, "the client sent it again after it was acknowledged")
		default:
			j.storedTwice(first, second, "the client sent it again in a way that the broker could not recognise")
		}
	}
}

// mayDuplicate reports whether b, if stored beside a, is a second copy that the client could have avoided.
func (a *attempt) mayDuplicate(b *attempt) bool { return !a.sameCopy(b) && a.restarts == b.restarts }

// secondCopyProved reports whether two acknowledgements mean two copies. A queue
// may discard a message whose id it has seen, and acknowledge it all the same.
func (j *duplicatesJudge) secondCopyProved(a, b *attempt) bool {
	if a.key == "" || a.key != b.key || a.offset != b.offset || a.partition != b.partition {
		return true
	}
	return j.stopped && (a.audited == b.audited || a.message.delivered)
}

func (j *duplicatesJudge) storedTwice(first, second *attempt, why string) {
	f := Finding{
		Summary: fmt.Sprintf("The broker stored %s twice: %s.", j.describe(first.message), why),
		Cause:   "stored-twice",
		Events:  evidence(first.seq, first.reply, second.seq, second.reply),
		Advice:  "Turn on idempotent publishing or duplicate detection, or tell the caller that the outcome is unknown.",
	}
	if found := j.audits[first.message.destination]; found != nil {
		f.Events = append(f.Events, found.seq)
	}
	j.hold(first.message, f)
}

func (j *duplicatesJudge) Result(time.Duration) Result {
	r := j.verdict("none was stored twice")
	if r.Verdict != Pass {
		return r
	}
	for _, m := range j.messages {
		if c := j.callFor(m); m.mayBeStoredTwice() && (c == nil || !c.failed) {
			return Result{Verdict: Inconclusive, Reason: fmt.Sprintf(
				"The broker was sent %s twice and did not answer each time, so the wire alone can't tell how often it is stored.", j.describe(m))}
		}
	}
	return r
}

// mayBeStoredTwice reports whether an attempt with an unknown outcome could be a second copy.
func (m *outMessage) mayBeStoredTwice() bool {
	unknown := m.first(outcomeUnknown)
	return unknown != nil && (unknown.doubled || slices.ContainsFunc(m.attempts, func(a *attempt) bool {
		return a != unknown && a.outcome() != outcomeLost && !a.sameTo(unknown) && a.restarts == unknown.restarts
	}))
}

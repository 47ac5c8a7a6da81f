package assertions

import (
	"fmt"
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

// noDuplicates requires that each published message is stored at most once. A
// retry that the broker recognises is no second copy.
type noDuplicates struct{}

// Start returns a judge that has seen nothing yet.
func (*noDuplicates) Start() Judge {
	j := &duplicatesJudge{suspects{outbox: newOutbox()}}
	j.onStored = j.compare
	return j
}

type duplicatesJudge struct{ suspects }

// compare checks a posting that was just stored against the others of its letter.
func (j *duplicatesJudge) compare(p *posting) {
	if p.doubled {
		j.storedTwice(p, p, "it reached the broker twice, and nothing lets the broker recognise it")
	}
	for _, other := range p.letter.postings {
		switch {
		case other == p || other.fate != fateStored || other.sameTo(p) && other.offset == p.offset:
		case other.provisional || p.provisional:
			j.unsure("The broker was sent %s twice. %s", j.name(p.letter), inTransaction)
		case other.acknowledged && !other.troubled && other.reply < p.seq:
			j.storedTwice(other, p, "the client sent it again after it was acknowledged")
		default:
			j.storedTwice(other, p, "the client sent it again in a way that the broker could not recognise")
		}
	}
}

func (j *duplicatesJudge) storedTwice(first, second *posting, why string) {
	j.suspect(first.letter, Finding{
		Summary: fmt.Sprintf("The broker stored %s twice: %s.", j.name(first.letter), why),
		Cause:   "stored-twice",
		Events:  evidence(first.seq, first.reply, second.seq, second.reply),
		Advice:  "Turn on idempotent publishing or duplicate detection, or tell the caller that the outcome is unknown.",
	})
}

func (j *duplicatesJudge) Result(time.Duration) Result {
	r := j.verdict("none was stored twice")
	if r.Verdict != Pass {
		return r
	}
	for _, l := range j.queue {
		if a := j.accounts[l.accountKey]; l.mayBeStoredTwice() && (a == nil || !a.failed) {
			return Result{Verdict: Inconclusive, Reason: fmt.Sprintf(
				"The broker was sent %s twice and did not answer each time, so the wire alone can't tell how often it is stored.", j.name(l))}
		}
	}
	return r
}

// mayBeStoredTwice reports whether a posting with no answer could be a second copy.
func (l *letter) mayBeStoredTwice() bool {
	unknown := l.first(fateUnknown)
	for _, p := range l.postings {
		if unknown != nil && p != unknown && p.fate != fateLost && !p.sameTo(unknown) {
			return true
		}
	}
	return false
}

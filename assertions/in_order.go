package assertions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "in-order",
		Summary: "Fails when the broker stores a client's messages to one queue or partition in another order than the client published them.",
		Needs:   wire.Digests,
		New:     func() Assertion { return &publishOrder{} },
	})
}

// publishOrder requires that messages are stored in the order of a driver's calls, or
// else of their first sending. A second copy counts, since a reader can't tell it
// from news: a, b, a leaves the older value last.
type publishOrder struct {
	IgnoreRepeats bool `yaml:"ignore_repeats" doc:"Judge only the first copy of each message, for readers that skip repeats."`
}

// Start returns a judge that has seen nothing yet.
func (a *publishOrder) Start() Judge {
	j := &orderJudge{publishOrder: *a, suspects: suspects{outbox: newOutbox()}, latest: map[orderedStream]*posting{}}
	j.onStored = j.compare
	return j
}

type orderJudge struct {
	publishOrder
	suspects
	latest map[orderedStream]*posting // of the stored messages, the last to be published
}

// orderedStream is the messages whose order must be kept.
type orderedStream struct {
	client                   int
	proxy, entity, partition string
	oneWay                   bool // these have no offsets
}

func (j *orderJudge) compare(p *posting) {
	l := p.letter
	if slices.ContainsFunc(l.postings, func(q *posting) bool { return q != p && q.fate == fateStored && j.standsFor(q, p) }) {
		return
	}
	stream := orderedStream{l.client, l.proxy, l.entity, p.partition, p.oneWay}
	latest := j.latest[stream]
	switch {
	case latest == nil:
		if j.room(len(j.latest), "partitions") {
			j.latest[stream] = p
		}
	case l == latest.letter:
		j.latest[stream] = p
	case j.publishedBefore(l, latest.letter):
		j.check(p, latest)
	default:
		j.check(latest, p)
		j.latest[stream] = p
	}
}

// standsFor reports whether p has no place of its own in the order if q is stored.
func (j *orderJudge) standsFor(q, p *posting) bool {
	return j.IgnoreRepeats || q.sameTo(p) && q.offset == p.offset
}

func (j *orderJudge) publishedBefore(a, b *letter) bool {
	if x, y := j.accounts[a.accountKey], j.accounts[b.accountKey]; x != nil && y != nil && x.start != y.start {
		return x.start < y.start
	}
	p, q := a.postings[0], b.postings[0]
	return cmp.Or(cmp.Compare(p.seq, q.seq), cmp.Compare(p.index, q.index)) < 0
}

// check requires that a message is stored before one that was published later.
func (j *orderJudge) check(earlier, later *posting) {
	if cmp.Or(cmp.Compare(earlier.offset, later.offset), cmp.Compare(earlier.arrival, later.arrival), cmp.Compare(earlier.index, later.index)) <= 0 {
		return
	}
	summary := fmt.Sprintf("The broker stored %s after %s, which was published later.", j.name(earlier.letter), j.name(later.letter))
	switch unknown := earlier.letter.first(fateUnknown); {
	case earlier.provisional || later.provisional:
		j.unsure("%s %s", summary, inTransaction)
	case unknown != nil && j.standsFor(unknown, earlier) && unknown.arrival < later.arrival:
		j.unsure("%s An earlier sending got no answer, so the wire alone can't tell which came first.", summary)
	default:
		first := earlier.letter.postings[0]
		j.suspect(earlier.letter, Finding{
			Summary: summary,
			Cause:   "reordered",
			Events:  evidence(first.seq, first.reply, later.seq, later.reply, earlier.seq, earlier.reply),
			Advice:  "Send nothing newer until a publish is acknowledged or has been retried, or turn on idempotent publishing.",
		})
	}
}

func (j *orderJudge) Result(time.Duration) Result {
	if j.sent == 1 && len(j.findings) == 0 && j.doubt == "" {
		return Result{Verdict: Inconclusive, Reason: "Only one message was published, so there is no order to judge."}
	}
	return j.verdict("none was stored out of order")
}

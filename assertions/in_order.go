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

// publishOrder checks that the broker stores a client's messages to one queue or partition in the
// order of publishing. That is the order of a driver's calls, or else of the first attempts. A
// second copy counts too, since a reader can't tell it from a new message: a, b, a leaves the older
// value last.
//
// It fails when a message is stored after one that was published later. It passes when at least two
// messages were published and none is out of order. It is inconclusive with fewer, or when an
// unanswered attempt leaves the order unknown. It compares each attempt when it is acknowledged,
// and all of them again after the broker is read back.
type publishOrder struct {
	IgnoreRepeats bool `yaml:"ignore_repeats" doc:"Judge only the first copy of each message, for readers that skip repeats."`
}

// Start returns a judge that has seen nothing yet.
func (a *publishOrder) Start() Judge {
	j := &orderJudge{publishOrder: *a, heldFindings: heldFindings{outbox: newOutbox()}, latest: map[orderedStream]*attempt{}}
	j.onStored = func(a *attempt) {
		if !j.stopped {
			j.compare(a)
		}
	}
	return j
}

type orderJudge struct {
	publishOrder
	heldFindings
	latest map[orderedStream]*attempt // the stored message that was published last
}

// orderedStream is the messages whose order must be kept.
type orderedStream struct {
	destination
	client, restarts int
	partition        string
	noOffsets        bool // these have no offsets
}

func (j *orderJudge) Observe(e *wire.Event) {
	j.observe(e)
	if e.Kind == wire.Stopping {
		j.compareAll()
	}
	j.decide(e)
}

// compareAll checks all stored attempts in the broker's order. If the broker can't be read back, a
// publish that gets no reply is ordered by when it arrived.
func (j *orderJudge) compareAll() {
	var stored []*attempt
	for _, m := range j.messages {
		for _, a := range m.attempts {
			if o := a.outcome(); o == outcomeStored || o == outcomeUnknown && a.oneWay && a.txn == nil && a.arrival != 0 {
				stored = append(stored, a)
			}
		}
	}
	dropPartialOffsets(stored)
	slices.SortStableFunc(stored, comparePositions)
	clear(j.latest)
	for _, a := range stored {
		j.compare(a)
	}
}

func (a *attempt) stream() orderedStream {
	return orderedStream{a.message.destination, a.message.client, a.restarts, a.partition, a.log && a.oneWay && !a.audited}
}

// dropPartialOffsets clears the offsets of a stream in which only some attempts have one, so that
// it is ordered by arrival. This happens on a log whose replies give no offsets.
func dropPartialOffsets(stored []*attempt) {
	slices.SortStableFunc(stored, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.arrival, b.arrival), cmp.Compare(a.index, b.index))
	})
	first, partial := map[orderedStream]*attempt{}, map[orderedStream]bool{}
	for _, a := range stored {
		if f := first[a.stream()]; f == nil {
			first[a.stream()] = a
		} else if a.offset == 0 && !a.placed && !a.sameTo(f) {
			partial[a.stream()] = true
		}
	}
	for _, a := range stored {
		if partial[a.stream()] {
			a.offset = 0
		}
	}
}

func comparePositions(a, b *attempt) int {
	return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.arrival, b.arrival), cmp.Compare(a.index, b.index))
}

func (j *orderJudge) compare(a *attempt) {
	m := a.message
	if slices.ContainsFunc(m.attempts, func(b *attempt) bool {
		return b.outcome() == outcomeStored && comparePositions(b, a) < 0 && j.countsInsteadOf(b, a)
	}) {
		return
	}
	stream := a.stream()
	latest := j.latest[stream]
	switch {
	case latest == nil:
		if j.room(len(j.latest), "partitions") {
			j.latest[stream] = a
		}
	case m == latest.message:
		j.latest[stream] = a
	case j.publishedBefore(a, latest):
		j.check(a, latest)
	default:
		j.check(latest, a)
		j.latest[stream] = a
	}
}

// countsInsteadOf reports whether attempt a is left out of the order because b, of the same
// message, is stored.
func (j *orderJudge) countsInsteadOf(b, a *attempt) bool { return j.IgnoreRepeats || b.sameCopy(a) }

func (j *orderJudge) publishedBefore(a, b *attempt) bool {
	if x, y := j.callFor(a.message), j.callFor(b.message); x != nil && y != nil && x.start != y.start && !x.failed && !y.failed {
		return x.start < y.start
	}
	a, b = a.firstTry(), b.firstTry()
	return cmp.Or(cmp.Compare(a.seq, b.seq), cmp.Compare(a.index, b.index)) < 0
}

// firstTry returns the attempt that a repeats. After an abort or a restart the client begins afresh.
func (a *attempt) firstTry() *attempt {
	i := slices.IndexFunc(a.message.attempts, func(b *attempt) bool { return b.txn == a.txn && b.restarts == a.restarts })
	if i < 0 {
		return a
	}
	return a.message.attempts[i]
}

// repeatsBatchOf reports whether a's message was also sent ahead of b in the same batch. That is
// allowed, because a batch whose reply is lost can only be resent whole.
func (a *attempt) repeatsBatchOf(b *attempt) bool {
	return slices.ContainsFunc(a.message.attempts, func(before *attempt) bool {
		return before != a && before.seq == b.seq && before.index < b.index && before.outcome() != outcomeLost
	})
}

// check requires that a message is stored before one that was published later.
func (j *orderJudge) check(earlier, later *attempt) {
	if comparePositions(earlier, later) <= 0 || earlier.repeatsBatchOf(later) {
		return
	}
	summary := fmt.Sprintf("The broker stored %s after %s, which was published later.", j.describe(earlier.message), j.describe(later.message))
	if unknown := earlier.message.first(outcomeUnknown); unknown != nil && unknown != earlier && unknown.arrival < later.arrival &&
		(j.IgnoreRepeats || !earlier.log && unknown.sameTo(earlier)) {
		if j.stopped {
			j.unsure("%s An earlier sending got no answer, so the wire alone can't tell which came first.", summary)
		}
		return
	}
	first := earlier.firstTry()
	j.hold(earlier.message, Finding{
		Summary: summary,
		Cause:   "reordered",
		Events:  evidence(first.seq, first.reply, later.seq, later.reply, earlier.seq, earlier.reply),
		Advice:  "Send nothing newer until a publish is acknowledged or has been retried, or turn on idempotent publishing.",
	})
}

func (j *orderJudge) Result(time.Duration) Result {
	if j.sent == 1 && len(j.findings) == 0 && j.doubt == "" {
		return Result{Verdict: Inconclusive, Reason: "Only one message was published, so there is no order to judge."}
	}
	return j.verdict("none was stored out of order")
}

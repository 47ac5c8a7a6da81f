package assertions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "exactly-once",
		Summary: "Fails when the committed transactions of a client that consumes and publishes cover an input twice, leave one out, or hold only part of their work.",
		Needs:   wire.Digests | wire.Transactions,
		New:     func() Assertion { return &exactlyOnce{} },
	})
}

// exactlyOnce judges consume-transform-produce. It follows the outputs and the input
// offsets in each transaction, as the broker saw them. The offsets of the committed
// ones must move forward with no gap, and each must hold all the outputs sent in it.
// Where an output can be tied to its input, by an id or by an equal body, that input
// must have it stored once. It decides when the run ends and the audit has settled
// the commits that were in doubt, except that skipped offsets fail at once.
//
// It passes when committed transactions covered some input and broke none of these rules.
// It is inconclusive when none did, or when the outcome of a commit stays unknown.
type exactlyOnce struct{}

// Start returns a judge that has seen nothing yet.
func (*exactlyOnce) Start() Judge {
	return &onceJudge{pipeline: newPipeline(), skips: skippedOffsets{}, asked: map[uint64][]*offsetCommit{}}
}

type onceJudge struct {
	*pipeline
	skips   skippedOffsets
	offsets []*offsetCommit
	asked   map[uint64][]*offsetCommit // by the request that awaits its reply
	covered int                        // inputs that committed transactions have completed
}

// offsetCommit is one partition of a commit that reached the broker.
type offsetCommit struct {
	groupPartition
	label    string
	offset   int64
	seq      uint64
	client   int
	txn      *transaction
	accepted bool
}

type groupPartition struct {
	partitionID
	group string
}

func (j *onceJudge) Observe(e *wire.Event) {
	j.observe(e)
	j.skips.observe(e, &j.ledger)
	switch {
	case e.Log && e.Is(wire.Settle, wire.Request):
		j.commit(e)
	case e.Is(wire.Settle, wire.Reply):
		for _, c := range j.asked[e.Ref] {
			c.accepted = !e.Forged && e.Refusal == wire.Accepted && !slices.ContainsFunc(e.Items, func(item wire.Item) bool {
				return item.Refusal != wire.Accepted && partitionOf(e, &item) == c.partitionID
			})
		}
		delete(j.asked, e.Ref)
	case e.Kind == wire.Stopping && !j.blind:
		txns := j.transactions()
		j.checkOutsideCommits(txns)
		j.checkWhole(txns)
		j.checkInputs()
		j.checkOffsets()
		j.checkRewinds(txns)
	}
}

func (j *onceJudge) commit(e *wire.Event) {
	txn := j.txns.join(e)
	for i := range e.Items {
		if item := &e.Items[i]; itemReaches(e, i) && j.room(len(j.offsets), "commits") {
			c := &offsetCommit{groupPartition{partitionOf(e, item), e.Group}, e.Label(item), item.Offset, e.Seq, e.Client, txn, false}
			j.offsets, j.asked[e.Seq] = append(j.offsets, c), append(j.asked[e.Seq], c)
		}
	}
}

// checkOutsideCommits fails a client that publishes in transactions, and moves its
// input's offsets outside them. It may have another consumer, with other partitions.
func (j *onceJudge) checkOutsideCommits(txns []*transaction) {
	publishes, inside, enlisted := map[int]uint64{}, map[groupPartition]bool{}, map[int]bool{}
	for _, t := range txns {
		publishes[t.client] = cmp.Or(publishes[t.client], t.first)
	}
	for _, c := range j.offsets {
		if c.txn != nil {
			inside[c.groupPartition], enlisted[c.client] = true, true
		}
	}
	highest := map[groupPartition]int64{}
	for _, c := range j.offsets {
		if first := publishes[c.client]; c.txn == nil && c.offset > highest[c.groupPartition] && first != 0 && (inside[c.groupPartition] || !enlisted[c.client]) {
			j.fail(Finding{
				Summary: fmt.Sprintf("The client publishes in transactions, but committed offset %d of %s outside them. "+
					"A crash between the two commits repeats or loses the output.", c.offset, c.label),
				Cause:  "offsets-outside",
				Events: evidence(first, c.seq),
				Advice: "Send the offsets to the transaction, and turn automatic commits off.",
			})
			return
		}
		if c.txn == nil || c.txn.state != txnAborted {
			highest[c.groupPartition] = max(highest[c.groupPartition], c.offset)
		}
	}
}

// checkWhole requires that a transaction is ended by its own request, and is committed with all its outputs.
func (j *onceJudge) checkWhole(txns []*transaction) {
	for _, t := range txns {
		if t.torn() {
			j.fail(t.tornFinding())
			continue
		}
		i := slices.IndexFunc(t.attempts, func(a *attempt) bool { return !a.message.stored() })
		switch {
		case t.state != txnCommitted || i < 0:
		case !t.attempts[i].message.isLatest():
			j.unsure(sendsEqualBodies)
		case t.attempts[i].message.first(outcomeUnknown) != nil:
			j.unsure("The client committed a transaction with no answer for %s, so the wire alone can't tell whether that is in it.", j.describe(t.attempts[i].message))
		default:
			j.fail(Finding{
				Summary: fmt.Sprintf("The client committed a transaction without %s, which the broker had not taken.", j.describe(t.attempts[i].message)),
				Cause:   "partial-commit",
				Events:  evidence(t.attempts[i].seq, t.attempts[i].reply, t.end, t.reply),
				Advice:  "Wait for every send in a transaction before committing it, and abort if one failed.",
			})
		}
	}
}

// checkInputs judges the inputs that can be tied to their outputs.
func (j *onceJudge) checkInputs() {
	type body struct {
		destination
		carries, digest string
	}
	alike := map[body]int{}
	bodyOf := func(in *input) body { return body{in.destination, in.carries, when(in.carries == "", in.digest)} }
	for _, in := range j.inputs {
		alike[bodyOf(in)]++
	}
	for _, in := range j.inputs {
		if in.completed() && in.completion.txn != nil {
			j.covered++
		}
		if alike[bodyOf(in)] == 1 {
			outputs := slices.DeleteFunc(j.outputsOf(in), func(m *outMessage) bool { return m.destination == in.destination })
			j.checkNotLost(in, outputs)
			j.checkNotRepeated(in, outputs)
		}
	}
}

// checkNotLost fails an input that was completed when all its outputs had been aborted.
func (j *onceJudge) checkNotLost(in *input, outputs []*outMessage) {
	if !in.completed() || len(outputs) == 0 || slices.ContainsFunc(outputs, (*outMessage).stored) {
		return
	}
	last := outputs[len(outputs)-1].last()
	switch {
	case last.txn != nil && last.txn.state == txnCommitted, last.onItsWay():
	case slices.ContainsFunc(outputs, func(m *outMessage) bool { return m.first(outcomeUnknown) != nil }):
		j.unsure("The wire alone can't tell whether the output of %s is stored.", in.name())
	default:
		j.fail(gapFinding(fmt.Sprintf("The client committed past %s, but no output of it was committed.", in.name()), last, in.completion.seq))
	}
}

func gapFinding(summary string, lost *attempt, commit uint64) Finding {
	f := Finding{
		Summary: summary, Cause: "gap", Events: evidence(lost.seq, commit),
		Advice: "After an abort, go back to the last committed offsets and handle those inputs again.",
	}
	if lost.txn != nil {
		f.Events = evidence(lost.seq, lost.txn.end, commit)
	}
	return f
}

// checkNotRepeated fails an input that has its output stored twice in one entity. Two
// outputs are the same if they are equal, or if the input was delivered again between them.
func (j *onceJudge) checkNotRepeated(in *input, outputs []*outMessage) {
	latest := map[destination]*attempt{}
	for _, m := range outputs {
		for _, a := range m.attempts {
			if a.outcome() == outcomeLost || a.onItsWay() {
				continue
			}
			before := latest[m.destination]
			if latest[m.destination] = a; before == nil || before.sameTo(a) && (before.offset == a.offset || before.outcome() != a.outcome()) {
				continue
			}
			again := slices.ContainsFunc(in.deliveries, func(seq uint64) bool { return before.seq < seq && seq < a.seq })
			switch {
			case !again && (before.digest != a.digest || before.key != a.key || before.txn == a.txn && before.message != m):
			case before.outcome() == outcomeUnknown || a.outcome() == outcomeUnknown:
				j.unsure("The output of %s was sent twice, and the wire alone can't tell whether both are stored.", in.name())
			default:
				j.fail(overlapFinding(fmt.Sprintf("The output of %s is stored twice in %s.", in.name(), m.entity), before.seq, before.reply, a.seq, a.reply))
				return
			}
		}
	}
}

func overlapFinding(summary string, events ...uint64) Finding {
	return Finding{
		Summary: summary, Cause: "overlap", Events: evidence(events...),
		Advice: "When a commit's outcome is unknown, repeat that commit. Go on only from the offsets that the broker has committed.",
	}
}

// checkOffsets requires that each committed transaction moves its inputs' offsets on.
func (j *onceJudge) checkOffsets() {
	commits := slices.DeleteFunc(slices.Clone(j.offsets), func(c *offsetCommit) bool { return !c.accepted || c.txn == nil || c.txn.state != txnCommitted })
	slices.SortStableFunc(commits, func(a, b *offsetCommit) int { return cmp.Compare(a.txn.arrived, b.txn.arrived) })
	latest, moves := map[groupPartition]*offsetCommit{}, map[*transaction]bool{}
	var repeated [][2]*offsetCommit
	for _, c := range commits {
		switch before := latest[c.groupPartition]; {
		case before == nil || before.txn == c.txn || c.offset > before.offset:
			moves[c.txn] = true
		case c.offset < before.offset:
			j.fail(overlapFinding(fmt.Sprintf("A transaction moved the offset of %s back from %d to %d, so the inputs between are covered twice.",
				c.label, before.offset, c.offset), before.seq, before.txn.end, c.seq, c.txn.end))
		default:
			repeated = append(repeated, [2]*offsetCommit{before, c})
		}
		latest[c.groupPartition] = c
	}
	for _, pair := range repeated {
		if before, c := pair[0], pair[1]; !moves[c.txn] && len(c.txn.attempts) > 0 && len(j.findings) == 0 && j.redelivered(before.txn.arrived, c.seq) {
			j.fail(overlapFinding(fmt.Sprintf("Two transactions with outputs committed offset %d of %s, and its inputs were read again between them.",
				c.offset, c.label), before.seq, before.txn.end, c.seq, c.txn.end))
		}
	}
}

// redelivered reports whether any input came again between two events.
func (j *onceJudge) redelivered(from, to uint64) bool {
	i, _ := slices.BinarySearch(j.redeliveries, from)
	return i < len(j.redeliveries) && j.redeliveries[i] < to
}

// checkRewinds is for outputs that can't be tied to inputs. After an abort the client must
// send them again, or read its inputs again, before it commits what it had read by then.
func (j *onceJudge) checkRewinds(txns []*transaction) {
	if len(j.findings) > 0 {
		return
	}
	for _, t := range txns {
		i := slices.IndexFunc(t.attempts, func(a *attempt) bool { return !a.message.stored() && a.message.carries == "" })
		if t.state != txnAborted || i < 0 {
			continue
		}
		for _, in := range j.inputs {
			if in.deliveries[0] > t.first {
				break
			}
			if done := in.completion; in.completed() && done.txn != nil && done.txn.series == t.series && done.seq > t.first && !j.redelivered(t.first, done.seq) {
				j.fail(gapFinding(fmt.Sprintf("A transaction was aborted, and the client then committed past %s without reading it again or sending the aborted output again.",
					in.name()), t.attempts[i], done.seq))
				return
			}
		}
	}
}

func (j *onceJudge) Result(time.Duration) Result {
	if !j.stopped && len(j.findings) == 0 {
		return Result{Verdict: Inconclusive, Reason: "It decides when the run ends."}
	}
	return j.result(when(j.covered > 0, fmt.Sprintf("Committed transactions cover %s, each once.", units.Count(j.covered, "input"))),
		"No committed transaction completed an input. Run a client that consumes, publishes and commits its offsets in transactions.")
}

package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// debt is one kind of work that a client may owe.
type debt struct {
	cause string
	// owed reports whether the client owes the work now, and is not at it.
	owed func() bool
	// what completes "The client made no progress, though ...".
	what   func() string
	advice string
	// proof is an event which shows that the work is owed, if there is one.
	proof uint64
	// node, when set, is the only broker whose throttles excuse the debt.
	node string
	// extra is patience beyond the assertion's.
	extra time.Duration

	// from is the reading of the worker's idle clock that the wait is measured
	// from, and since the run time at which it last started afresh.
	from, since time.Duration
	// progress holds the last events that worked on it.
	progress [2]uint64
	// reported says that this wait has already failed.
	reported bool
}

// owe adds a debt, whose wait starts now.
func (w *worker) owe(d *debt, now time.Duration) *debt {
	d.from, d.since = w.idle(now), now
	w.debts = append(w.debts, d)
	return d
}

// serve notes progress on a debt, which may be nil.
func (w *worker) serve(d *debt, e *wire.Event) {
	if d != nil {
		d.from, d.since, d.reported = w.idle(e.At), e.At, false
		d.progress = [2]uint64{d.progress[1], e.Seq}
	}
}

// collect fails the debts that are overdue, and keeps those that are not owed from ageing.
func (w *worker) collect(now time.Duration) {
	for _, d := range w.debts {
		switch {
		case !d.owed():
			d.from, d.since, d.reported = max(d.from, w.idle(now)), now, false
		case w.overdue(d, now):
			w.judge.fail(w.finding(d))
			d.reported = true
		}
	}
	w.idled, w.asOf = w.idle(now), now
}

// overdue leaves out a debt of a client that is already failed for this silence.
func (w *worker) overdue(d *debt, now time.Duration) bool {
	late := func(d *debt) bool { return d.owed() && now > w.dueTime(d) }
	if d.reported || !late(d) {
		return false
	}
	return !slices.ContainsFunc(w.debts, func(other *debt) bool { return other.reported }) &&
		slices.IndexFunc(w.debts, late) == slices.Index(w.debts, d)
}

// dueTime is when the debt's patience runs out, if nothing else happens.
func (w *worker) dueTime(d *debt) time.Duration {
	if w.gone || w.waits > 0 {
		return wire.Forever
	}
	return w.asOf + d.from + w.judge.after + d.extra - w.idled
}

func (w *worker) finding(d *debt) Finding {
	patience := units.Seconds(w.judge.after + d.extra)
	last := when(w.lastRequest.Text != "", fmt.Sprintf(" Its last request was %s, at %s.", w.lastRequest.Text, units.Seconds(w.lastRequest.At)))
	advice := d.advice
	if w.lastInVain {
		last += " That was on a connection that had stopped answering."
		advice = "When a request times out, close its connection: responses come in order, so no later one will."
	}
	return Finding{
		Summary: fmt.Sprintf("The client made no progress for %s, though %s.%s", patience, d.what(), last),
		Cause:   d.cause,
		Events:  evidence(d.proof, w.lastFault, w.lastClose, d.progress[0], d.progress[1]),
		Marks:   []Mark{{w.dueTime(d), "still nothing after " + patience}},
		Advice:  advice,
	}
}

// arm takes on the debts that the scenario declares, at the client's first operation.
func (w *worker) arm(now time.Duration) {
	if w.publishing == nil && w.judge.keepsPublishing {
		w.publishing = w.owe(&debt{
			cause: "stopped-publishing", owed: func() bool { return !w.done },
			what:   func() string { return "it is declared to keep publishing" },
			advice: "Look for a send that waits with no timeout, or a queue of requests that nothing wakes.",
		}, now)
	}
	if w.consuming == nil && (w.judge.consumesUntilStopped || w.judge.neverPauses) {
		w.consuming = w.owe(&debt{
			cause: "stopped-consuming", owed: w.owesPolls, what: w.whyConsume,
			advice: "After an error, a closed link or a lost reply, subscribe and poll again.",
		}, now)
	}
}

func (w *worker) owesPolls() bool {
	finished := w.done || w.leftGroup != "" && !w.judge.consumesUntilStopped
	return !finished && !w.polling(nil) && !w.holds()
}

func (w *worker) whyConsume() string {
	switch {
	case w.leftGroup != "":
		return fmt.Sprintf("it is declared to consume until it is stopped: it left group %s and did not come back", w.leftGroup)
	case w.judge.consumesUntilStopped:
		return "it is declared to consume until it is stopped, and it held no message"
	default:
		return "it is declared never to pause, and it held no message"
	}
}

// oweMembership is the one debt of a log's consumer that the wire alone shows. A
// member that is paused or busy still sends heartbeats, or has records in hand.
func (w *worker) oweMembership(now time.Duration) *debt {
	return w.owe(&debt{
		cause: "member-silent",
		owed: func() bool {
			return w.group != "" && len(w.nodes) > 0 && !w.polling(nil) && !slices.ContainsFunc(w.nodes, func(n *logNode) bool { return n.full })
		},
		what: func() string {
			return fmt.Sprintf("it is a member of group %s and owed a fetch: its last one was empty, and nothing was in flight", w.group)
		},
		advice: "A request may be stuck in the client's own queue. After a throttle, make sure that a timer always sends what waits.",
	}, now)
}

func (w *worker) oweNode(n *logNode, now time.Duration) *debt {
	return w.owe(&debt{
		cause: "broker-stalled", node: n.name,
		owed: func() bool {
			// A client that fetches in rounds asks no node while it works on another's records.
			inRound := w.holds() && w.fetched-n.answeredAt < 2*len(w.nodes)
			return !w.done && len(n.partitions) > 0 && n.polls == 0 && !n.inHand() && !inRound
		},
		what: func() string {
			return fmt.Sprintf("it is declared never to pause, and owed node %s a fetch of %s", n.name, units.Count(len(n.partitions), "partition"))
		},
		advice: "One broker's connection is stuck while the others go on. Look at that connection's queue of requests.",
	}, now)
}

func (w *worker) oweBacklog(queue queueID, b *backlog, now time.Duration) *debt {
	attends := func(other *worker) bool { return !other.gone && (other.polling(&queue) || other.holdsFrom[queue] > 0) }
	return w.owe(&debt{
		cause: "backlog-unpolled", proof: b.setup,
		owed: func() bool {
			return b.waiting > 0 && !w.done && w.consumes[queue].open && !w.holds() && !slices.ContainsFunc(w.judge.workers, attends)
		},
		what: func() string {
			return fmt.Sprintf("%s had a backlog of %s that nobody polled", queue.entity, units.Count(b.waiting, "message"))
		},
		advice: "Keep polling after an error, a closed link or a lost lease, and give every wait a timeout.",
	}, now)
}

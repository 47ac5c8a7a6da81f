package assertions

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "idle-hang",
		Summary: "Fails when work is owed and the client makes no progress on it.",
		Needs:   wire.Operations,
		New:     func() Assertion { return &idleHang{} },
	})
}

type idleHang struct {
	After        time.Duration `yaml:"after" doc:"How long the client may make no progress. Left out, 10s."`
	ReplyTimeout time.Duration `yaml:"reply_timeout" doc:"How long it may wait for a reply that a fault lost. Left out, the same as after if that is given, and otherwise 70s."`
}

const (
	usualPatience = 10 * time.Second
	// usualReplyTimeout is above the default request timeouts of the common SDKs.
	usualReplyTimeout = 70 * time.Second
)

func (a *idleHang) Start() Judge {
	return &idleJudge{
		after: cmp.Or(a.After, usualPatience), replyTimeout: cmp.Or(a.ReplyTimeout, a.After, usualReplyTimeout),
		backlogs: map[queueID]*backlog{},
	}
}

// idleJudge keeps each client's debts. Nothing changes between events, so it is
// enough to look at the debts just before each event, and when asked.
type idleJudge struct {
	ledger
	after, replyTimeout time.Duration
	backlogs            map[queueID]*backlog
	workers             []*worker // by client
	served              int
	now                 time.Duration

	keepsPublishing, consumesUntilStopped, neverPauses bool // what is declared
}

type queueID struct{ proxy, entity string }

// backlog counts the messages of a queue that are known never to have been delivered.
type backlog struct {
	waiting int
	setup   uint64
}

// maxWorkers is above any run's clients, and keeps a damaged trace from asking for more.
const maxWorkers = 1024

func (j *idleJudge) Observe(e *wire.Event) {
	j.now = e.At
	for _, w := range j.workers {
		w.collect(e.At)
	}
	switch {
	case e.Kind == wire.Declared:
		j.keepsPublishing = j.keepsPublishing || declares(e, wire.KeepsPublishing)
		j.consumesUntilStopped = j.consumesUntilStopped || declares(e, wire.ConsumesUntilStopped)
		j.neverPauses = j.neverPauses || declares(e, wire.NeverPauses)
	case e.Kind == wire.Setup:
		j.backlogs[queueID{e.Proxy, e.Entity}] = &backlog{e.Count, e.Seq}
	case e.Client >= 0 && e.Client < maxWorkers:
		for len(j.workers) <= e.Client {
			j.workers = append(j.workers, newWorker(j))
		}
		j.workers[e.Client].observe(e)
	}
}

// count keeps the backlog of e's queue, if it was set up and so is known.
func (j *idleJudge) count(e *wire.Event, published int) {
	if e.Log || e.Forged || len(j.backlogs) == 0 {
		return
	}
	switch b := j.backlogs[queueID{e.Proxy, e.Entity}]; {
	case b == nil || e.Refused():
	case e.Op == wire.Publish:
		b.waiting += published
	case e.Op == wire.Poll && e.Count == 0:
		b.waiting = 0
	case e.Op == wire.Deliver:
		for _, item := range e.Items {
			if item.Attempt <= 1 {
				b.waiting = max(0, b.waiting-1)
			}
		}
	}
}

func (j *idleJudge) Pending(since time.Duration) (last time.Duration) {
	for _, w := range j.workers {
		for _, d := range w.debts {
			if due := w.dueTime(d); d.since <= since && d.owed() && due < wire.Forever {
				last = max(last, due)
			}
		}
	}
	return last
}

func (j *idleJudge) Result(now time.Duration) Result {
	verdict := j.ledger
	var overdue []Finding
	for _, w := range j.workers {
		for _, d := range w.debts {
			if w.overdue(d, now) {
				overdue = append(overdue, w.finding(d))
			}
		}
		if w.overstays(now) {
			verdict.unsure("The client went silent while it held a message, so the wire can't tell a slow handler from a hang. Run a driver.")
		}
		if w.starved(now) {
			verdict.unsure("The broker left a request unanswered for over %s, so the client's silence can't be judged.", units.Seconds(j.after))
		}
	}
	return verdict.result(
		when(j.served > 0, fmt.Sprintf("The client never left owed work waiting for %s.", units.Seconds(j.after))),
		"No work was owed, as far as the wire shows. Set up a backlog, or declare keeps-publishing or consumes-until-stopped.",
		overdue...)
}

package assertions

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// idle-hang checks that a client with work to do makes progress on it. It detects a hang early and
// says where it is. Whether the client recovers in the end is judged by recovers.
//
// It fails when a duty has gone without progress for too long on the client's idle clock. It passes
// when a client worked on a duty and none became overdue. It is inconclusive when the wire showed
// no duty, or when a client went silent while holding a message, which may be only a slow handler.
//
// A client's duties are to poll a queue that has a backlog (idle_queue.go), to fetch as a member of
// a group (idle_log.go), and whatever the scenario declares. They are checked just before each of
// the client's events, and when the result is asked for.

func init() {
	Register(Type{
		Name:    "idle-hang",
		Summary: "Fails when work is owed and the client makes no progress on it.",
		Needs:   wire.Operations,
		New:     func() Assertion { return &idleHang{} },
	})
}

type idleHang struct {
	After        time.Duration `yaml:"after" doc:"How long the client may make no progress. Left out or 0s, 45s, or 10s for a group member that sends nothing at all."`
	ReplyTimeout time.Duration `yaml:"reply_timeout" doc:"How long it may wait for a reply that a fault lost. Left out, the same as after if that is given, and otherwise 45s more than the client's own timeout, or than 60s, or than 120s over HTTP."`
}

// memberPatience is enough for a group member, which sends heartbeats every few seconds whatever else it does.
const memberPatience = 10 * time.Second

func (a *idleHang) Start() Judge {
	return &idleJudge{settings: *a, after: cmp.Or(a.After, usualPatience), queues: map[queueID]*backlog{}}
}

type idleJudge struct {
	ledger
	settings idleHang
	after    time.Duration
	queues   map[queueID]*backlog
	clients  []*idleClient
	// progressCount counts the times that a client worked on a duty.
	progressCount int

	keepsPublishing, consumesUntilStopped, neverPauses bool // what is declared
	// untilStopped says that the clients are drivers with no message count, so their duties
	// continue after they report done.
	untilStopped bool
}

type queueID struct{ proxy, entity string }

// maxClients is more than any run has. It bounds the memory that a damaged trace can use.
const maxClients = 1024

func (j *idleJudge) Observe(e *wire.Event) {
	switch e.Kind {
	case wire.Declared:
		j.keepsPublishing = j.keepsPublishing || declares(e, wire.KeepsPublishing)
		j.consumesUntilStopped = j.consumesUntilStopped || declares(e, wire.ConsumesUntilStopped)
		j.neverPauses = j.neverPauses || declares(e, wire.NeverPauses)
	case wire.Workload:
		j.untilStopped = e.Count == 0
	case wire.Setup, wire.Fed:
		j.addBacklog(e)
	case wire.Recovering:
		j.progressCount++ // recovers knows what work is left
	case wire.Gap, wire.Stopping:
		for _, c := range j.clients {
			c.observe(e)
		}
	default:
		if e.Client < 0 || e.Client >= maxClients {
			return
		}
		for len(j.clients) <= e.Client {
			j.clients = append(j.clients, newIdleClient(j, len(j.clients)))
		}
		j.clients[e.Client].observe(e)
	}
}

// replyTimeout is how long a client may wait for a reply that a fault lost. stated is the client's
// own timeout, or 0.
func (j *idleJudge) replyTimeout(e *wire.Event, stated time.Duration) time.Duration {
	return cmp.Or(j.settings.ReplyTimeout, j.settings.After, usualPatience+max(stated, defaultTimeout(e)))
}

func (j *idleJudge) Pending(since time.Duration) (last time.Duration) {
	for _, c := range j.clients {
		for d := range c.owedDuties {
			if due := c.dueTime(d); d.since <= since && due < wire.Forever {
				last = max(last, due)
			}
		}
	}
	return last
}

func (j *idleJudge) Result(now time.Duration) Result {
	verdict := j.ledger
	var overdue []Finding
	for _, c := range j.clients {
		if d := c.overdue(now); d != nil {
			overdue = append(overdue, c.finding(d))
		}
		if c.queues.silentPastLock(now) {
			verdict.unsure("The client went silent while it held a message, so the wire can't tell a slow handler from a hang. Add the assertion recovers.")
		}
	}
	passed := fmt.Sprintf("The client never left owed work waiting for %s.", units.Seconds(j.after))
	return verdict.result(when(j.progressCount > 0, passed),
		"No work was owed, as far as the wire shows. Set up a backlog, or declare keeps-publishing or consumes-until-stopped.", overdue...)
}

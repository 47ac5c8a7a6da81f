package verdicts

import (
	"slices"
	"strings"
)

const (
	produce = "produce"
	consume = "consume"
)

// flaw is one flaw of drivers/go/flawed.
type flaw struct {
	name string
	role string // the only role that can have it, if there is one; transform counts as consume
	// stops says that the client does no more work once it has acted.
	stops bool
	// exits says that it does so by ending its process.
	exits bool
	// needsReports says that an application with it is inconclusive at worst. The wire shows
	// a lost message or two equal bodies, and only a driver's reports show that they are its fault.
	needsReports bool
	// triggered says whether it would act, given what the sound twin saw. Nil is always.
	triggered func(twin notes) bool
}

var flaws = []*flaw{
	{name: "exits-0", stops: true, exits: true},
	{name: "says-done-early", stops: true, exits: true},
	{name: "closes-and-idles", stops: true},
	{name: "never-polls", stops: true, role: consume},
	{name: "only-heartbeats", stops: true},
	{name: "hangs-between-calls", stops: true},
	{name: "gives-up-at-second-error", stops: true, triggered: func(twin notes) bool { return len(twin.errors) >= 2 }},
	{name: "holds-a-message", role: consume, triggered: notes.metMessages},
	{name: "never-settles", role: consume, triggered: notes.metMessages},
	{name: "skips-a-message", role: consume, triggered: notes.metMessages},
	{name: "swallows-an-error", needsReports: true, triggered: func(twin notes) bool { return twin.failed("publish") || twin.failed("settle") }},
	{name: "repeats-a-publish", needsReports: true, role: produce},
}

// blindSpot is a kind of run in which a flaw acts and may rightly pass.
type blindSpot struct {
	// needsDriver says that a driver's reports do show it.
	needsDriver bool
	what, why   string
	covers      func(*run) bool
}

// blindSpots is the whole list of excuses. Any other pass of a flawed client is a wrong verdict.
var blindSpots = []blindSpot{
	{
		needsDriver: true,
		what:        "A producer that stops after a publish was stored",
		why:         "The wire does not say how much more it meant to send.",
		covers:      func(r *run) bool { return r.flaw.stops && r.role() == produce && !r.actsAfterFailure() },
	},
	{
		needsDriver: true,
		what:        "A Kafka producer that stops while its SDK goes on retrying",
		why:         "The retry is stored, which is all that the wire can ask of it.",
		covers:      func(r *run) bool { return r.flaw.stops && r.role() == produce && r.family == "kafka" },
	},
	{
		needsDriver: true,
		what:        "A consumer that exits with 0 once it has finished its backlog",
		why:         "A job that drains a queue does the same, unless the scenario declares `consumes-until-stopped`.",
		covers:      func(r *run) bool { return r.flaw.exits && r.finishedBacklog() },
	},
	{
		needsDriver: true,
		what:        "A consumer that swallows a failed settlement",
		why:         "The message comes back and is settled then, as for a consumer that logged the failure.",
		covers:      func(r *run) bool { return r.flaw.name == "swallows-an-error" && r.role() != produce },
	},
	{
		needsDriver: true,
		what:        "Repeating a publish that was confirmed",
		why:         "An application may mean to send two equal messages.",
		covers:      func(r *run) bool { return r.flaw.name == "repeats-a-publish" },
	},
	{
		what:   "Repeating a publish to a FIFO queue",
		why:    "The broker drops the copy, by its deduplication id.",
		covers: func(r *run) bool { return r.flaw.name == "repeats-a-publish" && strings.Contains(r.name, "fifo") },
	},
	{
		needsDriver: true,
		what:        "Swallowing the failure of a send that never reached the wire",
		why:         "Nothing shows that there was such a message.",
		covers:      func(r *run) bool { return r.flaw.name == "swallows-an-error" && r.name == "servicebus/attach-reset" },
	},
	{
		what:   "Skipping a message that another copy of the client then handles",
		why:    "The message is finished, as when a sound client lets a lock lapse.",
		covers: func(r *run) bool { return r.flaw.name == "skips-a-message" && r.Clients > 1 },
	},
	{
		what: "Swallowing the loss of a reply",
		why:  "The broker did the work, so the success that the client claims is true.",
		covers: func(r *run) bool {
			return r.flaw.name == "swallows-an-error" && slices.ContainsFunc(r.Faults, func(f entry) bool { return f.Side == "reply" })
		},
	},
	{
		what: "Swallowing a failed RabbitMQ ack",
		why:  "An ack has no reply, so even a sound client can't know that one arrived.",
		covers: func(r *run) bool {
			return r.flaw.name == "swallows-an-error" && r.role() == consume && r.family == "rabbitmq"
		},
	},
	{
		what: "Skipping a record of a log, or swallowing its failed commit",
		why:  "The next commit covers it, as it does for a sound client that commits in batches.",
		covers: func(r *run) bool {
			last := r.Clients <= 1 && !r.twin.notes.trouble // it acts at the last record, and no commit follows
			return r.isLog() && r.role() != produce && (!last || r.committedAll()) && (r.flaw.name == "skips-a-message" || r.flaw.name == "swallows-an-error")
		},
	},
	{
		what: "Repeating a publish, in a scenario without `no-duplicates`",
		why:  "Such a scenario asks only for at-least-once delivery, which allows it.",
		covers: func(r *run) bool {
			return r.flaw.name == "repeats-a-publish" && !r.requires("no-duplicates")
		},
	},
}

// hidden reports whether a blind spot covers a run of a flawed client.
func (r *run) hidden() bool {
	return slices.ContainsFunc(blindSpots, func(b blindSpot) bool { return (!b.needsDriver || !r.driver) && b.covers(r) })
}

// actsAfterFailure reports whether a producer's flaw acts while a failed publish
// is still to be sent again. Before the run, the twin's notes foretell it.
func (r *run) actsAfterFailure() bool {
	if r.Verdict == "" {
		return r.twin.notes.failed("publish")
	}
	return r.notes.acted == "after-failure"
}

func (r *run) requires(assertion string) bool {
	asked := r.Assertions
	if r.driver {
		asked = slices.Concat(asked, r.Driver.Assertions)
	}
	return slices.ContainsFunc(asked, func(a entry) bool { return a.Type == assertion && a.Level != "warn" })
}

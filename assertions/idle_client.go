package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// duty is work that a client is expected to do, such as polling a queue that has a backlog. A duty
// is "owed" while the client should be doing it and is not.
type duty struct {
	cause, advice string
	// what completes "The client made no progress, though ...".
	what func() string
	// owed reports whether the client should be doing the work now, and is not.
	owed func() bool
	// proof is an event which shows that the work is owed, if there is one.
	proof    uint64
	patience time.Duration

	// from is the idle clock's value when the wait began. since is the run time at which the wait
	// last restarted.
	from, since time.Duration
	// progress holds the last two events that made progress on it.
	progress [2]uint64
}

// idleClient is what idle-hang knows of one client.
type idleClient struct {
	judge *idleJudge
	index int
	clock idleClock
	// grace is the idle clock's value before which nothing is overdue. Errors and lost replies
	// extend it.
	grace time.Duration
	// timeout is the longest timeout that the client has stated for detecting a dead peer.
	timeout time.Duration

	duties                []*duty // all but those of queues
	publishing, consuming *duty
	queues                queueModel
	log                   logModel
	polls                 int             // in flight
	usedEntities          map[string]bool // the entities that it has published to or polled
	conns                 map[uint64]bool

	seenOnWire, spawned bool // it has sent a request; skewproxy started its process
	gone, done          bool // it has exited; its driver has finished its workload
	reported            bool // its current hang has already been reported
	// cutOff says that a fault closed one of its connections or links, and it has not polled since.
	cutOff bool

	lastFault, lastClose uint64
	lastRequest          Mark
	lastStuck            bool // its last request was on a connection that had stopped answering
}

func newIdleClient(j *idleJudge, index int) *idleClient {
	c := &idleClient{judge: j, index: index, usedEntities: map[string]bool{}, conns: map[uint64]bool{}}
	c.queues, c.log = newQueueModel(c), newLogModel(c)
	return c
}

func (c *idleClient) observe(e *wire.Event) {
	c.clock.advance(e)
	c.check(e.At)
	switch e.Kind {
	case wire.Gap, wire.Stopping:
		return
	case wire.Traffic:
		c.traffic(e)
	case wire.Stalled:
		c.allowForFault(e)
	case wire.Started:
		c.spawned, c.gone = !e.Embedded, false
		if c.seenOnWire { // it is started again
			c.extendGrace(c.judge.after)
		}
	case wire.Done:
		c.done = c.spawned && !c.judge.untilStopped
	case wire.Exited:
		c.exit(e)
	case wire.Due, wire.Met, wire.Audit, wire.Verified:
		return // these events concern the run, not this client's waits
	}
	c.polls, c.clock.waiting = e.Polls, waitsAfter(e)
}

// check fails an overdue duty, and restarts the wait of each duty that is not owed.
func (c *idleClient) check(now time.Duration) {
	if d := c.overdue(now); d != nil {
		c.judge.fail(c.finding(d))
		c.reported = true
	}
	for _, d := range c.duties {
		if !d.owed() {
			d.from, d.since = max(d.from, c.clock.elapsed), now
		}
	}
	if c.hasUnsettled() {
		c.queues.busyUntil = c.clock.elapsed
	}
}

// owedDuties yields the duties that the client owes now. Of its queues, that is the one which has waited longest.
func (c *idleClient) owedDuties(yield func(*duty) bool) {
	if c.gone || c.done {
		return
	}
	if d := c.queues.oldest(); d != nil && !yield(d) {
		return
	}
	for _, d := range c.duties {
		if d.owed() && !yield(d) {
			return
		}
	}
}

func (c *idleClient) overdue(now time.Duration) *duty {
	for d := range c.owedDuties {
		if !c.reported && now > c.dueTime(d) {
			return d
		}
	}
	return nil
}

// dueTime is when the duty's patience runs out, if nothing else happens.
func (c *idleClient) dueTime(d *duty) time.Duration {
	return c.clock.timeAt(max(d.from+d.patience, c.grace))
}

// addDuty adds a duty and starts its wait.
func (c *idleClient) addDuty(d *duty, e *wire.Event) *duty {
	d.from, d.since = c.clock.elapsed, e.At
	if d.patience == 0 {
		d.patience = c.judge.after
	}
	c.duties = append(c.duties, d)
	return d
}

// noteProgress records progress on d, which may be nil. Its wait restarts once wait has passed.
func (c *idleClient) noteProgress(d *duty, e *wire.Event, wait time.Duration) {
	if d != nil {
		d.from, d.since, d.progress = c.clock.elapsed+wait, e.At, [2]uint64{d.progress[1], e.Seq}
		c.reported = false
	}
}

// extendGrace makes sure that no duty is overdue for this long from now.
func (c *idleClient) extendGrace(patience time.Duration) {
	c.grace = max(c.grace, c.clock.elapsed+patience)
}

func (c *idleClient) hasUnsettled() bool { return c.queues.unsettled > 0 || c.log.processing() }

func (c *idleClient) polling() bool { return c.polls > 0 || c.queues.credits > 0 }

func (c *idleClient) traffic(e *wire.Event) {
	c.timeout = max(c.timeout, e.Timeout)
	if e.Side == wire.Request && e.Op != wire.Close {
		c.addDeclaredDuties(e)
		c.lastRequest, c.lastStuck = Mark{e.At, e.Native}, e.Stuck && e.Ordered
	}
	if e.Stuck && e.Ordered && e.Op != wire.Close {
		return // a retry on a connection that can get no more replies is not progress
	}
	if len(e.Faults) > 0 {
		c.lastFault = e.Seq
	}
	switch e.Op {
	case wire.Connect:
		c.conns[e.Conn] = true
	case wire.Publish:
		c.published(e)
	}
	if (e.Op == wire.Publish || e.Op == wire.Poll) && !e.Refused() && len(c.usedEntities) < maxClients {
		c.usedEntities[e.Entity] = true
	}
	c.queues.observe(e)
	if e.Log {
		c.log.observe(e)
	}
	if end := closing(e); end != nil {
		c.closed(end, e.Op == wire.Close)
	}
	c.allowForFault(e)
}

// addDeclaredDuties adds the duties that the scenario declares, at the client's first request.
func (c *idleClient) addDeclaredDuties(e *wire.Event) {
	c.seenOnWire = true
	if !c.spawned {
		c.gone = false
	}
	if c.publishing == nil && c.judge.keepsPublishing {
		c.publishing = c.addDuty(&duty{
			cause: "stopped-publishing", owed: func() bool { return true },
			what:   func() string { return "it is declared to keep publishing" },
			advice: "Look for a send that waits with no timeout, or a queue of requests that nothing wakes.",
		}, e)
	}
	if c.consuming == nil && (c.judge.consumesUntilStopped || c.judge.neverPauses) {
		c.consuming = c.addDuty(&duty{
			cause: "stopped-consuming", what: c.whyConsume,
			owed: func() bool {
				return (c.log.leftGroup == "" || c.judge.consumesUntilStopped) && !c.polling() && !c.hasUnsettled()
			},
			advice: "After an error, a closed link or a lost reply, subscribe and poll again.",
		}, e)
	}
}

func (c *idleClient) whyConsume() string {
	switch {
	case c.log.leftGroup != "":
		return fmt.Sprintf("it is declared to consume until it is stopped: it left group %s and did not come back", c.log.leftGroup)
	case c.judge.consumesUntilStopped:
		return "it is declared to consume until it is stopped, and it held no message"
	default:
		return "it is declared never to pause, and it held no message"
	}
}

func (c *idleClient) published(e *wire.Event) {
	if c.publishing != nil {
		c.judge.progressCount++
		c.noteProgress(c.publishing, e, 0)
	}
}

// consumed notes progress on consuming.
func (c *idleClient) consumed(e *wire.Event) {
	if c.consuming != nil && e.Is(wire.Poll, wire.Request) {
		c.judge.progressCount++
	}
	c.cutOff = c.cutOff && !e.Is(wire.Poll, wire.Request)
	c.noteProgress(c.consuming, e, pollThrottle(e))
}

// pollThrottle is how long one node has told the client not to poll it. It delays only the polls of
// that node.
func pollThrottle(e *wire.Event) time.Duration {
	if e.Op != wire.Poll || !e.Ordered || e.Action.Outage > 0 || e.Action.Signal != "" {
		return 0
	}
	return imposedWait(e)
}

// allowForFault gives the client the time that a fault or the broker has cost it.
func (c *idleClient) allowForFault(e *wire.Event) {
	switch {
	case leavesWaiting(e):
		c.extendGrace(brokerWait(e) + c.judge.replyTimeout(e, c.timeout))
	case e.Action.Signal != "":
		c.extendGrace(c.judge.replyTimeout(e, c.timeout))
	case e.Side == wire.Reply && e.Op != wire.Deliver && e.Op != wire.Close && (e.Refused() || !e.Reaches()) && !c.refusesOnlyUnusedEntities(e):
		c.extendGrace(c.judge.after) // a client that is being refused is trying, and not idle
	}
	c.clock.suspend(e, finiteWait(e)-pollThrottle(e))
}

// refusesOnlyUnusedEntities reports whether e refuses only entities that the client has never used,
// while it has used others. Such a refusal is no reason to stop working.
func (c *idleClient) refusesOnlyUnusedEntities(e *wire.Event) bool {
	for i := range e.Items {
		refusal, _ := e.RefusalOf(&e.Items[i])
		entity := e.EntityOf(&e.Items[i])
		if (refusal != wire.Accepted || !e.Reaches() && e.Action.Covers(i)) && (entity == "" || c.usedEntities[entity]) {
			return false
		}
	}
	return len(c.usedEntities) > 0 && len(e.Items) > 0
}

// closed handles a Close. final is false for a disconnect whose Close event is yet to come.
func (c *idleClient) closed(e *wire.Event, final bool) {
	if e.Side == wire.Reply && e.Scope != wire.ScopeGroup && (e.Ref == 0 || e.Forged) {
		c.lastClose, c.cutOff = e.Seq, true
		c.extendGrace(c.judge.after)
	}
	c.queues.closed(e)
	if e.Scope != wire.ScopeConnection || !final {
		return
	}
	delete(c.conns, e.Conn)
	if len(c.conns) == 0 && e.Side == wire.Request {
		c.log.group = ""
		// With no process to watch, a client that closes its last connection is assumed to have
		// exited. That does not apply if a fault cut it off first: then it has failed to recover.
		c.gone = c.gone || !c.spawned && !c.cutOff
	}
}

func (c *idleClient) exit(e *wire.Event) {
	c.gone = true
	if e.Supervised {
		c.log = newLogModel(c)
		c.duties = slices.DeleteFunc(c.duties, func(d *duty) bool { return d != c.publishing && d != c.consuming })
		return
	}
	if c.seenOnWire && !c.done && (c.judge.consumesUntilStopped || c.judge.neverPauses && c.judge.untilStopped) {
		c.judge.fail(Finding{
			Summary: fmt.Sprintf("Client %d exited, though it is declared to consume until it is stopped.", e.Client),
			Cause:   "stopped-consuming",
			Events:  evidence(c.lastFault, c.lastClose, e.Seq),
			Advice:  "Treat a transient error as a reason to subscribe again, and not to stop.",
		})
	}
}

func (c *idleClient) finding(d *duty) Finding {
	patience := units.Seconds(max(d.patience, c.grace-d.from))
	last := when(c.lastRequest.Text != "", fmt.Sprintf(" Its last request was %s, at %s.", c.lastRequest.Text, units.Seconds(c.lastRequest.At)))
	advice := d.advice
	if c.lastStuck {
		last += " That was on a connection that had stopped answering."
		advice = "When a request times out, close its connection: responses come in order, so no later one will."
	}
	return Finding{
		Summary: fmt.Sprintf("The client made no progress for %s, though %s.%s", patience, d.what(), last),
		Cause:   d.cause,
		Events:  evidence(d.proof, c.lastFault, c.lastClose, d.progress[0], d.progress[1]),
		Marks:   []Mark{{c.dueTime(d), "still nothing after " + patience}},
		Advice:  advice,
	}
}

package assertions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "call-returns",
		Summary: "Fails when a driver's call stays open and the client has stopped working on it.",
		Needs:   wire.Digests,
		Driven:  true,
		New:     func() Assertion { return &callReturns{} },
	})
}

// callReturns checks that a driver's calls do not hang. Each open call has a timer, which restarts
// at each attempt on the wire. It does not run while the client has a reason to wait: a delay, a
// throttle, an outage or a pause.
//
// It fails as soon as a timer runs out. It is inconclusive only if it reaches a tracking limit.
// Otherwise it passes, even with no call.
type callReturns struct {
	After time.Duration `yaml:"after" doc:"How long a call may stay open, past its own wait, with no new attempt on the wire. 0s allows for the common SDKs' default timeouts and back-offs, and for any longer timeout that the wire states."`
}

// The common SDKs wait up to a minute for a reply, and up to half a minute before they retry.
const (
	usualCallTimeout = 60 * time.Second
	usualCallBackOff = 35 * time.Second
)

func (c *callReturns) Start() Judge {
	return &callJudge{after: c.After, clients: map[int]*driverCalls{}}
}

type callJudge struct {
	ledger
	after    time.Duration
	clients  map[int]*driverCalls
	returned int
	// outageEnd is when the last outage ends.
	outageEnd time.Duration
	// nextCheck is the earliest time at which a call can be overdue.
	nextCheck time.Duration
}

func (j *callJudge) Observe(e *wire.Event) {
	if e.At > j.nextCheck {
		j.failOverdue(e.At)
	}
	if e.Action.Outage > 0 {
		j.outageEnd = max(j.outageEnd, e.At+e.Action.Outage)
	}
	c := j.clients[e.Client]
	if c == nil {
		c = newDriverCalls()
		j.clients[e.Client] = c
	}
	switch {
	case e.Kind == wire.Exited:
		delete(j.clients, e.Client)
	case e.Kind != wire.Call:
		if j.room(len(c.waits), "waiting requests") {
			c.observe(e)
		}
	case e.Side == wire.Reply:
		if c.end(e.Ref) {
			j.returned++
		}
	case e.Op == wire.Poll && e.Wait == 0:
		// With no time given, a poll may wait for as long as nothing comes.
	case j.room(len(c.calls), "calls"):
		c.start(e)
	}
}

// failOverdue fails the overdue calls. It runs before an event is applied, since the event could
// extend their deadlines.
func (j *callJudge) failOverdue(now time.Duration) {
	for _, f := range j.overdue(now) {
		j.fail(f)
	}
	j.nextCheck = now + cmp.Or(j.after, usualCallTimeout)
	for _, c := range j.clients {
		for seq, call := range c.calls {
			if deadline := j.deadline(c, call); now > deadline {
				c.end(seq)
			} else {
				j.nextCheck = min(j.nextCheck, deadline)
			}
		}
	}
}

// patience is how long one of c's calls may go without an attempt.
func (j *callJudge) patience(c *driverCalls, call *openCall) time.Duration {
	timeout := usualCallTimeout
	if call.op == wire.Settle {
		timeout = settleTimeout
	}
	return cmp.Or(j.after, max(timeout, c.timeout)+usualCallBackOff)
}

func (j *callJudge) deadline(c *driverCalls, call *openCall) time.Duration {
	return max(c.idleSince(call), call.started+call.wait, j.outageEnd) + j.patience(c, call)
}

func (j *callJudge) overdue(now time.Duration) (findings []Finding) {
	if now <= j.nextCheck {
		return nil
	}
	for _, client := range slices.Sorted(maps.Keys(j.clients)) {
		c := j.clients[client]
		for _, seq := range slices.Sorted(maps.Keys(c.calls)) {
			if call := c.calls[seq]; now > j.deadline(c, call) && len(findings) < maxFindings {
				findings = append(findings, j.hangFinding(c, call))
			}
		}
	}
	return findings
}

func (j *callJudge) hangFinding(c *driverCalls, call *openCall) Finding {
	deadline := j.deadline(c, call)
	return Finding{
		Cause: "call-hangs",
		Summary: fmt.Sprintf("The call %s, made at %s, did not return, and the client made no new attempt for %s.",
			call.name, units.Seconds(call.started), units.Seconds(j.patience(c, call))),
		Events: evidence(call.seq, cmp.Or(call.last.seq, c.attempts[call.op].seq), c.fault),
		Marks:  []Mark{{At: deadline, Text: call.name + " still open"}},
		Advice: "Put a time limit on every wait for the broker, and fail the calls in flight when their link or connection ends.",
	}
}

func (j *callJudge) Result(now time.Duration) Result {
	passed := "No call was overdue."
	if j.returned > 0 {
		passed = units.Count(j.returned, "call") + " returned."
	}
	return j.result(passed, "", j.overdue(now)...)
}

// Pending waits for each open call, but not for the next poll of a client that has
// been given messages since the last fault.
func (j *callJudge) Pending(since time.Duration) (last time.Duration) {
	for _, c := range j.clients {
		for _, call := range c.calls {
			if call.op == wire.Poll && min(call.seq, c.delivery) > c.fault && since <= call.started+call.wait {
				continue
			}
			if deadline := j.deadline(c, call); c.idleSince(call) <= since && deadline < wire.Forever/2 {
				last = max(last, deadline)
			}
		}
	}
	return last
}

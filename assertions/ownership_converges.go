package assertions

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "ownership-converges",
		Summary: "Fails when partitions don't come to an even, steady share among the consumers that compete for them.",
		Needs:   wire.Ownership,
		New: func() Assertion {
			return &ownershipConverges{Within: 90 * time.Second, Steady: 30 * time.Second, Chances: 3}
		},
	})
}

// ownershipConverges checks that competing consumers come to share the partitions evenly. It tracks
// each partition's owner from the claims that the store accepts, so a consumer whose claims are all
// refused has a share of 0. During a handover, a partition counts for the consumer that asked for
// it.
//
// It passes once the shares are even and have stayed unchanged for Steady. It fails when they have
// not become more even for Within. It is inconclusive when nothing was claimed, the consumers or
// the run ended too soon, faults left too few chances to claim, or the consumers don't all use one
// store through the proxy.
type ownershipConverges struct {
	Within  time.Duration `yaml:"within" doc:"How long the shares may go without getting more even. Make it longer than the time in which the clients' ownership expires."`
	Steady  time.Duration `yaml:"steady" doc:"How long even shares must stay unchanged."`
	Chances int           `yaml:"chances" doc:"While faults act, a failure also needs this many rounds in which a consumer could have taken a partition and did not. With 0 the shares alone are judged."`
}

// Validate refuses a deadline that no client could meet.
func (o *ownershipConverges) Validate() error {
	if o.Within == 0 {
		return errors.New("within: must be more than 0")
	}
	return nil
}

func (o *ownershipConverges) Start() Judge {
	return &ownershipJudge{rules: *o, run: runState{running: map[int]bool{}, heldBack: map[uint64]bool{}, lastFaultAt: -wire.Forever}}
}

// maxBalancingGroups bounds the consumer groups that are followed, since every event visits each.
const maxBalancingGroups = 1000

// runState is the state that all groups share: which clients are running, and when faults acted.
type runState struct {
	running map[int]bool // the clients that are known to be alive
	// untilStopped says that the clients consume until they are stopped, so releasing the last
	// partition does not mean leaving.
	untilStopped bool
	// A fault on any proxy, or a slow store, may stall a balancing loop. heldBack holds the events
	// that a fault is holding back, and lastFaultAt is when a fault or a slow store last had an
	// effect.
	heldBack    map[uint64]bool
	lastFaultAt time.Duration
	// slowReplies counts the store's consecutive slow replies.
	slowReplies int
}

func (s *runState) observe(e *wire.Event) {
	s.untilStopped = s.untilStopped || declares(e, wire.ConsumesUntilStopped)
	if e.Is(wire.List, wire.Reply) || e.Is(wire.Claim, wire.Reply) {
		s.noteStoreLatency(e)
	}
	switch {
	case e.Kind == wire.Started:
		s.running[e.Client] = true
	case e.Kind == wire.Exited:
		delete(s.running, e.Client)
	case e.Action.Kept():
		s.heldBack[e.Seq] = true
	case e.Kind == wire.Released:
		delete(s.heldBack, e.Ref)
		s.lastFaultAt = max(s.lastFaultAt, e.At)
	case e.Kind == wire.Stalled && e.Wait < wire.Forever:
		s.lastFaultAt = max(s.lastFaultAt, e.At+e.Wait)
	case e.Kind == wire.Stalled, e.Action.Verb != wire.Pass, e.Refusal == wire.Busy:
		s.lastFaultAt = max(s.lastFaultAt, e.At)
	}
}

const (
	// slowReply is a round trip so long that a consumer may have abandoned its balancing round.
	slowReply = time.Second
	// slowRepliesInARow is how many slow replies in a row count as a fault.
	slowRepliesInARow = 3
)

func (s *runState) noteStoreLatency(reply *wire.Event) {
	if !answeredSlowly(reply) {
		s.slowReplies = 0
		return
	}
	s.slowReplies++
	if s.slowReplies >= slowRepliesInARow {
		s.lastFaultAt = max(s.lastFaultAt, reply.At)
	}
}

// answeredSlowly reports whether a reply was slow with no fault delaying its request.
func answeredSlowly(reply *wire.Event) bool {
	request := reply.Origin
	return request != nil && !request.Action.Kept() && reply.At-request.At > slowReply
}

type ownershipJudge struct {
	ledger
	rules   ownershipConverges
	groups  []*balancingGroup
	hubs    []wire.Event // the set-ups that name partitions
	run     runState
	tracked int
}

func (j *ownershipJudge) Observe(e *wire.Event) {
	for _, c := range j.groups {
		if f, failed := c.overdue(e.At); failed {
			c.closed = true
			j.fail(f)
		}
		c.expire(e.At)
		c.noteConverged(e.At)
	}
	j.run.observe(e)
	switch e.Kind {
	case wire.Setup:
		j.hubs = append(j.hubs, wire.Event{Entity: e.Entity, Items: slices.Clone(e.Items)})
	case wire.Exited:
		for _, c := range j.groups {
			c.exit(e)
		}
	case wire.Traffic:
		j.traffic(e)
	}
}

func (j *ownershipJudge) traffic(e *wire.Event) {
	if e.Op != wire.Claim && e.Op != wire.List || e.Group == "" || e.Log || len(e.Items) == 0 {
		return
	}
	c := j.groupOf(e)
	if c == nil || c.closed || !j.room(j.tracked, "partitions and consumers") {
		return
	}
	before := c.size()
	c.observe(e)
	j.tracked += c.size() - before
}

// groupOf finds or adds the group that e belongs to. It returns nil past the tracking limit.
func (j *ownershipJudge) groupOf(e *wire.Event) *balancingGroup {
	key := balancingKey{e.Proxy, e.Entity, e.EntityOf(&e.Items[0]), e.Group}
	if i := slices.IndexFunc(j.groups, func(c *balancingGroup) bool { return c.balancingKey == key }); i >= 0 {
		return j.groups[i]
	}
	if !j.within(len(j.groups), maxBalancingGroups, "consumer groups") {
		return nil
	}
	c := newBalancingGroup(key, j.rules, &j.run)
	for _, hub := range j.hubs {
		if strings.EqualFold(hub.Entity, key.hub) {
			for _, item := range hub.Items {
				c.partition(item.Partition)
			}
		}
	}
	j.groups = append(j.groups, c)
	return c
}

func (j *ownershipJudge) Result(now time.Duration) Result {
	verdict := j.ledger
	var open []Finding
	var passed string
	for _, c := range j.groups {
		if f, failed := c.overdue(now); failed {
			open = append(open, f)
		} else if shares, doubt := c.outcome(now); doubt != "" {
			verdict.unsure("%s", doubt)
		} else if shares != "" {
			passed = fmt.Sprintf("The partitions of %s came to steady shares of %s.", c, shares)
		}
	}
	return verdict.result(passed, "No client claimed a partition. Give the consumers a checkpoint store that goes through the proxy, or name the table of owners under the proxy's ownership.", open...)
}

func (j *ownershipJudge) Pending(since time.Duration) time.Duration {
	var last time.Duration
	for _, c := range j.groups {
		if !c.converging() || c.restarted > since {
			continue
		}
		deadline := c.deadline(since)
		if c.even() {
			deadline = min(deadline, c.changed) + j.rules.Steady
		}
		last = max(last, deadline)
	}
	return last
}

// deadline is when the shares must have improved. Faults may have made every claim fail, so the
// wait counts from the last fault, but from no later than until. Faults stop extending it once the
// consumers have missed enough chances to claim.
func (c *balancingGroup) deadline(until time.Duration) time.Duration {
	from := c.improved
	switch {
	case c.missed >= c.rules.Chances:
	case len(c.run.heldBack) > 0:
		from = max(from, until)
	default:
		from = max(from, min(c.run.lastFaultAt, until))
	}
	return from + c.rules.Within
}

// overdue returns the group's failure, if its deadline has passed.
func (c *balancingGroup) overdue(now time.Duration) (Finding, bool) {
	deadline := c.deadline(wire.Forever)
	if !c.converging() || now < deadline || c.even() && c.changed < deadline {
		return Finding{}, false
	}
	f := c.diagnose()
	f.Marks = []Mark{{At: deadline, Text: "time is up, with shares of " + c.shares()}}
	return f, true
}

func (c *balancingGroup) diagnose() Finding {
	stuck := fmt.Sprintf("The partitions of %s stayed at shares of %s for %s", c, c.shares(), units.Seconds(c.rules.Within))
	smallest := c.withSmallestShare()
	switch {
	case c.even() || c.moves > len(c.partitions):
		return Finding{
			Cause:   "unsteady",
			Summary: fmt.Sprintf("The partitions of %s changed hands %d times in %s and never settled.", c, c.moves, units.Seconds(c.rules.Within)),
			Events:  evidence(c.lastMoves[:]...),
			Advice:  "Take a partition only from a consumer that has two more, and judge expiry by the store's clock.",
		}
	case c.excess == 0:
		return Finding{
			Cause:   "not-handed-over",
			Summary: fmt.Sprintf("In %s, %s had been asked for and did not change hands within %s.", c, units.Count(c.handovers, "partition"), units.Seconds(c.rules.Within)),
			Events:  evidence(c.lastMoves[:]...),
			Advice:  "Let go of a partition that another worker has asked for, and claim one as soon as it has been let go.",
		}
	case smallest.refusals > 0:
		return Finding{
			Cause:   "starved",
			Summary: fmt.Sprintf("%s: client %d lost %s to an ETag that had changed.", stuck, smallest.client, units.Count(smallest.refusals, "claim")),
			Events:  evidence(smallest.lastConflict[:]...),
			Advice:  "Claim the new partition first, while the listed ETag is fresh, and renew the others after it. After a refusal, list and try again.",
		}
	case c.unowned > 0:
		return Finding{
			Cause:   "unowned",
			Summary: fmt.Sprintf("%s, and %s had no live owner.", stuck, units.Count(c.unowned, "partition")),
			Events:  evidence(c.lastMoves[len(c.lastMoves)-1], smallest.lastSeq),
			Advice:  "Keep the balancing loop running after an error, and take over ownership that has expired.",
		}
	default:
		return Finding{
			Cause:   "uneven",
			Summary: fmt.Sprintf("%s: client %d did not claim its share.", stuck, smallest.client),
			Events:  evidence(c.lastMoves[len(c.lastMoves)-1], smallest.lastSeq),
			Advice:  "Keep the balancing loop running after an error, and take partitions from a consumer that has too many.",
		}
	}
}

// outcome returns the shares that the group converged on, or why it has no verdict.
func (c *balancingGroup) outcome(now time.Duration) (shares, doubt string) {
	switch {
	case c.closed:
		return "", c.doubt
	case c.steadyAt(now):
		return c.shares(), ""
	case !c.converging() && c.steadyShares != "":
		return c.steadyShares, ""
	case !c.converging():
		return "", fmt.Sprintf("The consumers of %s left before their shares were even and steady. Keep them running for longer.", c)
	case !c.even() && now >= c.improved+c.rules.Within:
		return "", fmt.Sprintf("The shares of %s stayed at %s, but the faults or a slow store left too few fair chances to even them (%d of %d). "+
			"Shorten the faults, or set chances: 0 to judge the shares alone.", c, c.shares(), c.missed, c.rules.Chances)
	default:
		return "", fmt.Sprintf("The run ended before the shares of %s, then %s, were even and steady. Give it a longer duration.", c, c.shares())
	}
}

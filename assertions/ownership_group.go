package assertions

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

type balancingKey struct{ proxy, store, hub, group string }

func (k balancingKey) String() string {
	if k.group == k.hub { // rows are grouped by their table
		return k.hub
	}
	return k.hub + " (" + k.group + ")"
}

// balancingGroup tracks the consumers that compete for one set of partitions: a consumer group on a
// hub, or workers on the rows of a table.
type balancingGroup struct {
	balancingKey
	rules ownershipConverges
	run   *runState

	partitions map[string]*ownedPartition
	consumers  []*groupConsumer // those that compete now
	owners     map[string]*groupConsumer
	// views holds the ETags from each client's last listing, until its next claim is answered.
	views map[int]map[string]string

	// excess is how many partitions must change owner for the shares to be even. best is its lowest
	// value since restartClock.
	excess, best, unowned        int
	restarted, changed, improved time.Duration
	converged                    bool
	// handovers counts the partitions that have been asked for and not yet taken.
	handovers int
	// nextExpiry is a time before which no ownership expires.
	nextExpiry time.Duration
	// steadyShares holds the shares that were last steady, unless a consumer has joined since.
	steadyShares string

	// What has happened since the shares last improved.
	moves, missed int
	lastMoves     [4]uint64

	namespace string // the namespace that the consumers give for the hub
	// doubt says why the group can't be judged. closed says that it is no longer judged.
	doubt  string
	closed bool
}

type ownedPartition struct {
	owner    *groupConsumer // or, during a handover, the consumer that has asked for it
	etag     string
	seq      uint64 // of the claim that gave it the ETag
	handover bool
	until    time.Duration // when its ownership expires, or 0 if the record does not say
}

func newBalancingGroup(key balancingKey, rules ownershipConverges, run *runState) *balancingGroup {
	return &balancingGroup{
		balancingKey: key, rules: rules, run: run,
		partitions: map[string]*ownedPartition{}, owners: map[string]*groupConsumer{},
		views: map[int]map[string]string{}, nextExpiry: wire.Forever,
	}
}

func (c *balancingGroup) size() int { return len(c.partitions) + len(c.owners) }

func (c *balancingGroup) partition(name string) *ownedPartition {
	if c.partitions[name] == nil {
		c.partitions[name] = &ownedPartition{}
	}
	return c.partitions[name]
}

func (c *balancingGroup) observe(e *wire.Event) {
	known := len(c.partitions)
	switch {
	case e.Is(wire.Claim, wire.Request) && e.Outcome == wire.Acquire:
		c.noteActive(e, c.consumer(e, writerName(e, &e.Items[0])))
		c.namespace = cmp.Or(c.namespace, e.Namespace)
		if c.namespace != e.Namespace {
			c.stopJudging("they keep their records under different namespaces. Give them one endpoint, with shared: true on the hub's proxy.")
		}
	case e.Is(wire.Claim, wire.Reply):
		for i := range e.Items {
			c.claimed(e, &e.Items[i], asWritten(e, i).Until)
		}
	case e.Is(wire.List, wire.Reply) && !e.Refused():
		c.listed(e)
	}
	if len(c.partitions) > known {
		c.restartClock(e.At)
	}
	c.removeConsumers(e.At, func(m *groupConsumer) bool { return c.vanished(m, e.At) })
	c.measure(e.At)
}

// writerName returns the name of the consumer that makes a claim.
func writerName(e *wire.Event, item *wire.Item) string { return cmp.Or(e.Member, item.Owner) }

// asWritten returns an item of a claim's reply as its request had it: with the ETag
// that it was conditional on, and the expiry by the writer's own clock.
func asWritten(reply *wire.Event, i int) *wire.Item {
	if reply.Origin != nil && i < len(reply.Origin.Items) {
		return &reply.Origin.Items[i]
	}
	return &reply.Items[i]
}

func (c *balancingGroup) stopJudging(why string) {
	c.doubt, c.closed = "The consumers of "+c.String()+" can't be judged: "+why, true
}

func (c *balancingGroup) listed(e *wire.Event) {
	m := c.latest(e.Client)
	if m == nil {
		m = &groupConsumer{}
	}
	c.noteActive(e, m)
	if c.couldTake(m, c.views[e.Client], false) {
		c.missed++ // it made no claim at all after its last listing
	}
	view := make(map[string]string, len(e.Items))
	for _, item := range e.Items {
		if item.Partition == "" {
			continue
		}
		view[item.Partition] = item.ETag
		p := c.partition(item.Partition)
		if p.etag == "" {
			p.etag = item.ETag
		} else if p.seq == 0 && p.etag != item.ETag && item.Owner != "" && c.owners[item.Owner] == nil {
			c.stopJudging("one of them does not go through the proxy.")
		}
	}
	c.views[e.Client], m.listing = view, e.Seq
	if !e.Reaches() || answeredSlowly(e) {
		delete(c.views, e.Client)
	}
}

func (c *balancingGroup) claimed(e *wire.Event, item *wire.Item, until time.Duration) {
	view := c.views[e.Client]
	delete(c.views, e.Client)
	if e.Forged {
		return
	}
	p, m := c.partition(item.Partition), c.owners[writerName(e, item)]
	refusal, _ := e.RefusalOf(item)
	tookChance := p.owner != m && (refusal == wire.Accepted || item.ETag == view[item.Partition] || view[item.Partition] == "")
	if m != nil && e.Outcome == wire.Acquire && !tookChance && c.couldTake(m, view, true) {
		c.missed++
	}
	switch {
	case refusal == wire.Accepted:
		p.etag, p.seq = item.ETag, e.Seq
		c.move(e, p, c.owners[cmp.Or(item.NextOwner, item.Owner)])
		c.setHandover(p, item.NextOwner != "" && item.NextOwner != item.Owner, e.At)
		if item.Owner == writerName(e, item) { // another's write repeats the expiry as its own clock shows it
			p.until, c.nextExpiry = until, min(c.nextExpiry, cmp.Or(until, wire.Forever))
		}
	case refusal == wire.Conflict && m != nil:
		m.refusals++
		m.lastConflict = [3]uint64{m.listing, p.seq, e.Seq}
	}
}

func (c *balancingGroup) setHandover(p *ownedPartition, open bool, now time.Duration) {
	if p.handover == open {
		return
	}
	p.handover, c.changed = open, now
	if open {
		c.handovers++
	} else {
		c.handovers--
	}
}

// expire takes partitions from the owners that have not renewed them in time.
func (c *balancingGroup) expire(now time.Duration) {
	if now <= c.nextExpiry {
		return
	}
	c.nextExpiry = wire.Forever
	for _, p := range c.partitions {
		switch {
		case p.until == 0 || p.owner == nil:
		case p.until >= now:
			c.nextExpiry = min(c.nextExpiry, p.until)
		default:
			if c.converged {
				c.restartClock(now)
			}
			p.owner.share--
			p.owner, p.until, c.changed = nil, 0, now
			c.setHandover(p, false, now)
		}
	}
	c.measure(now)
}

// couldTake reports whether view showed m a partition that it should claim. With fresh, the ETags
// that it saw for all such partitions must also still be current.
func (c *balancingGroup) couldTake(m *groupConsumer, view map[string]string, fresh bool) bool {
	if view == nil {
		return false
	}
	could := false
	for name, p := range c.partitions {
		if p.owner == nil || !p.owner.competing || p.owner.share > m.share+1 {
			if fresh && view[name] != p.etag {
				return false
			}
			could = true
		}
	}
	return could && m.share <= c.withSmallestShare().share
}

// move gives p to m, or to nobody. A consumer that gives up its last partition has left.
func (c *balancingGroup) move(e *wire.Event, p *ownedPartition, m *groupConsumer) {
	from := p.owner
	if from == m {
		return
	}
	if c.converged {
		c.restartClock(e.At)
	}
	p.owner, c.changed = m, e.At
	c.moves++
	c.lastMoves = [4]uint64(append(c.lastMoves[1:], e.Seq))
	if m != nil {
		m.share++
	}
	if from != nil {
		from.share--
		c.removeConsumers(e.At, func(x *groupConsumer) bool { return x == from && m == nil && from.share == 0 && !c.run.untilStopped })
	}
}

// restartClock restarts the wait for convergence. The next call of measure counts as an
// improvement.
func (c *balancingGroup) restartClock(now time.Duration) {
	c.converged, c.best, c.restarted, c.changed = false, math.MaxInt, now, now
}

// measure works out how uneven the shares are, and notes any improvement.
func (c *balancingGroup) measure(now time.Duration) {
	if len(c.consumers) == 0 {
		return
	}
	each, extra := len(c.partitions)/len(c.consumers), len(c.partitions)%len(c.consumers)
	before := c.excess
	c.excess, c.unowned = len(c.partitions), len(c.partitions)
	for _, m := range c.consumers {
		c.unowned -= m.share
		c.excess -= min(m.share, each)
		if m.share > each && extra > 0 {
			c.excess--
			extra--
		}
	}
	if c.excess < before {
		c.missed = 0
	}
	if c.excess < c.best {
		c.best, c.improved, c.moves, c.missed = c.excess, now, 0, 0
		for _, m := range c.consumers {
			m.refusals = 0
		}
	}
}

func (c *balancingGroup) converging() bool {
	return !c.closed && !c.converged && len(c.consumers) > 0 && len(c.partitions) > 0
}

// even reports whether the shares are even and no handover is pending.
func (c *balancingGroup) even() bool { return c.excess == 0 && c.handovers == 0 }

func (c *balancingGroup) steadyAt(now time.Duration) bool {
	return c.converging() && c.even() && now >= c.changed+c.rules.Steady
}

func (c *balancingGroup) noteConverged(now time.Duration) {
	if c.steadyAt(now) {
		c.converged, c.steadyShares = true, c.shares()
	}
}

func (c *balancingGroup) withSmallestShare() *groupConsumer {
	return slices.MinFunc(c.consumers, func(a, b *groupConsumer) int { return cmp.Compare(a.share, b.share) })
}

// shares writes each consumer's number of partitions, in the order of joining: 3:1.
func (c *balancingGroup) shares() string {
	counts := make([]string, len(c.consumers))
	for i, m := range c.consumers {
		counts[i] = strconv.Itoa(m.share)
	}
	return strings.Join(counts, ":")
}

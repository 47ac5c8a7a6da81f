package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// partitionJudge is single-owner for the partitions that a group assigns to its members.
//
// A member owns a partition from the reply that assigns it until a request of its
// own leaves it out, it leaves the group, or it is told that all is lost. That holds
// for eager, cooperative and broker-side rebalances alike. A member that was evicted
// and has not been told is not at fault. Once another member has been given the
// partition, the first one fails if it keeps fetching it for longer than the grace,
// or if the broker accepts a commit from it that moves the partition's offset.
type partitionJudge struct {
	ledger
	grace      time.Duration
	members    map[memberID]*groupMember
	partitions map[groupPartition]*assignedPartition
	stale      map[uint64][]staleCommit // by the request that awaits its reply
	handovers  int
}

type memberID struct{ proxy, group, member string }

type groupMember struct {
	owns   map[groupPartition]bool
	gaveUp map[groupPartition]*givenUp
}

// givenUp is a partition that a member knows it no longer has.
type givenUp struct {
	seq uint64
	// fetch is its first fetch since another member was given the partition.
	fetch    uint64
	fetchAt  time.Duration
	reported bool
}

type assignedPartition struct {
	owner *groupMember
	given uint64
	// offset is the last that the broker accepted, at the event commit.
	offset int64
	commit uint64
}

type staleCommit struct {
	groupPartition
	gaveUp *givenUp
}

func newPartitionJudge(grace time.Duration) *partitionJudge {
	return &partitionJudge{
		grace: grace, members: map[memberID]*groupMember{},
		partitions: map[groupPartition]*assignedPartition{}, stale: map[uint64][]staleCommit{},
	}
}

func (j *partitionJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind == wire.Released && e.Side == wire.Reply && e.Origin != nil && e.Origin.Assignment && e.Origin.Reaches():
		j.assigned(e.Origin)
	case e.Kind != wire.Traffic || e.Group == "":
	case e.Side == wire.Reply && e.Op == wire.Settle:
		j.committed(e)
	case e.Member == "":
	case e.Side == wire.Reply:
		if e.Assignment && e.Reaches() && !e.Action.Kept() {
			j.assigned(e)
		}
	case e.Assignment:
		j.giveUpAllExcept(e, e.Items)
	case e.Op == wire.Close && e.Scope == wire.ScopeGroup:
		j.giveUpAllExcept(e, nil)
	case e.Op == wire.Poll:
		j.fetch(e)
	case e.Op == wire.Settle:
		j.commit(e)
	}
}

func groupPartitionOf(e *wire.Event, item *wire.Item) groupPartition {
	return groupPartition{partitionOf(e, item), e.Group}
}

// assigned is for a reply that tells a member what it has.
func (j *partitionJudge) assigned(e *wire.Event) {
	if e.Refused() {
		j.giveUpAllExcept(e, nil)
		return
	}
	id := memberID{e.Proxy, e.Group, e.Member}
	m := j.members[id]
	if m == nil {
		if e.Member == "" || !j.room(len(j.members), "members") {
			return
		}
		m = &groupMember{owns: map[groupPartition]bool{}, gaveUp: map[groupPartition]*givenUp{}}
		j.members[id] = m
	}
	for i := range e.Items {
		j.give(m, groupPartitionOf(e, &e.Items[i]), e.Seq)
	}
}

func (j *partitionJudge) give(m *groupMember, key groupPartition, seq uint64) {
	p := j.partitions[key]
	if p == nil {
		if !j.room(len(j.partitions), "partitions") {
			return
		}
		p = &assignedPartition{owner: m}
		j.partitions[key] = p
	}
	m.owns[key] = true
	delete(m.gaveUp, key)
	if seq < p.given {
		return // a fault delayed this assignment past a newer one
	}
	if p.owner != m {
		j.handovers++
	}
	p.owner, p.given = m, seq
}

// giveUpAllExcept records that e's member has given up all its partitions except those in items.
func (j *partitionJudge) giveUpAllExcept(e *wire.Event, items []wire.Item) {
	m := j.members[memberID{e.Proxy, e.Group, e.Member}]
	if m == nil {
		return
	}
	retained := map[groupPartition]bool{}
	for i := range items {
		retained[groupPartitionOf(e, &items[i])] = true
	}
	for key := range m.owns {
		if !retained[key] {
			delete(m.owns, key)
			m.gaveUp[key] = &givenUp{seq: e.Seq}
		}
	}
}

// lost returns the record of e's member giving up a partition that another member now owns, or nil.
func (j *partitionJudge) lost(e *wire.Event, key groupPartition) *givenUp {
	m, p := j.members[memberID{e.Proxy, e.Group, e.Member}], j.partitions[key]
	if m == nil || p == nil || p.owner == m || !p.owner.owns[key] {
		return nil
	}
	return m.gaveUp[key]
}

func (j *partitionJudge) fetch(e *wire.Event) {
	for i := range e.Items {
		key := groupPartitionOf(e, &e.Items[i])
		switch g := j.lost(e, key); {
		case g == nil || g.reported:
		case g.fetch == 0:
			g.fetch, g.fetchAt = e.Seq, e.At
		case e.At-g.fetchAt > j.grace:
			g.reported = true
			j.fail(Finding{
				Summary: fmt.Sprintf("Client %d gave %s up, and went on fetching it for %s after another member of %s had it.",
					e.Client, e.Label(&e.Items[i]), units.Seconds(e.At-g.fetchAt), e.Group),
				Cause:  "two-consumers",
				Events: evidence(g.seq, j.partitions[key].given, g.fetch, e.Seq),
				Advice: "Stop fetching a partition before giving it up, and as soon as the group says that it is lost.",
			})
		}
	}
}

func (j *partitionJudge) commit(e *wire.Event) {
	for i := range e.Items {
		key := groupPartitionOf(e, &e.Items[i])
		if g := j.lost(e, key); g != nil && j.room(len(j.stale), "commits") {
			j.stale[e.Seq] = append(j.stale[e.Seq], staleCommit{key, g})
		}
	}
}

// committed handles the reply to a commit. A refused commit has done no harm.
func (j *partitionJudge) committed(e *wire.Event) {
	stale := j.stale[e.Ref]
	delete(j.stale, e.Ref)
	for i := range e.Items {
		item := &e.Items[i]
		key := groupPartitionOf(e, item)
		p := j.partitions[key]
		if refusal, _ := e.RefusalOf(item); p == nil || e.Forged || refusal != wire.Accepted {
			continue
		}
		for _, c := range stale {
			if c.groupPartition == key && p.commit != 0 && item.Offset != p.offset && !c.gaveUp.reported {
				c.gaveUp.reported = true
				j.fail(Finding{
					Summary: fmt.Sprintf("Client %d gave %s up, and committed it when another member of %s had it. That moved its offset from %d to %d.",
						e.Client, e.Label(item), e.Group, p.offset, item.Offset),
					Cause:  "commit-after-revocation",
					Events: evidence(c.gaveUp.seq, p.given, p.commit, e.Ref, e.Seq),
					Advice: "Commit a partition before giving it up, and then forget its offset.",
				})
			}
		}
		p.offset, p.commit = item.Offset, e.Seq
	}
}

func (j *partitionJudge) Result(time.Duration) Result {
	return j.result(when(j.handovers > 0, fmt.Sprintf("A partition went to another member %s, and its last owner let go each time.", units.Count(j.handovers, "time"))),
		"No partition went from one member of a group to another. Run two clients or more, and have one join or leave.")
}

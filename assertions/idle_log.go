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

// logModel tracks one client as a consumer of logs: its group, and the nodes that it fetches from.
//
// With nothing declared there is one duty: a member whose last fetches were empty must send some
// request. A paused or busy member does not fail, because it still sends heartbeats or has records
// to process. Under never-pauses it must also fetch every partition assigned to it.
type logModel struct {
	client           *idleClient
	group, leftGroup string
	unassigned       bool // its group has given it no partition
	lastHeartbeat    time.Duration
	nodes            []*logNode
	fetches          int
	// unfetched holds the partitions that it must fetch, and whose node is not known yet.
	unfetched                 map[string]bool
	membership, fetchAssigned *duty
	// moved holds the first refusal of each partition that it asks the wrong node for.
	moved map[string]refusedAt
}

// logNode is a broker that a log's consumer fetches from.
type logNode struct {
	name       string
	duty       *duty
	partitions map[string]bool
	answeredAt int              // how many fetches the client had sent when this node last answered one
	gotRecords bool             // the last fetch brought records
	unsettled  map[string]int64 // by partition, the offset that would commit the delivered records
}

type refusedAt struct {
	node string
	seq  uint64
	at   time.Duration
}

func newLogModel(c *idleClient) logModel {
	return logModel{client: c, unfetched: map[string]bool{}, moved: map[string]refusedAt{}}
}

// processing reports whether the client may be busy with the records of the node's last fetch.
func (n *logNode) processing() bool { return n.gotRecords && len(n.unsettled) > 0 }

func (l *logModel) processing() bool { return slices.ContainsFunc(l.nodes, (*logNode).processing) }

func partitionName(e *wire.Event, item *wire.Item) string {
	return e.EntityOf(item) + "/" + item.Partition
}

func (l *logModel) observe(e *wire.Event) {
	if e.Op == wire.List || e.Op == wire.Subscribe {
		clear(l.moved)
	}
	switch {
	case e.Side == wire.Request:
		l.request(e)
	case !e.Reaches():
	case e.Op == wire.Deliver:
		n := l.node(e)
		for i := range e.Items {
			n.gotRecords, n.unsettled[partitionName(e, &e.Items[i])] = true, e.Items[i].Offset+int64(max(1, e.Items[i].Count))
		}
	case e.Op == wire.Poll:
		l.answered(e)
		l.checkLeaders(e)
	case e.Op == wire.Publish:
		l.checkLeaders(e)
	case e.Op == wire.Subscribe && !e.Refused():
		l.assigned(e)
		l.client.consumed(e)
	}
}

func (l *logModel) request(e *wire.Event) {
	if e.Op != wire.Close {
		l.client.noteProgress(l.membership, e, 0)
	}
	switch {
	case e.Op == wire.Poll && e.Wait >= wire.Forever:
		l.node(e).gotRecords = false // new credit means that the last records are done; checkpoints are stored elsewhere
	case e.Op == wire.Poll:
		l.fetch(e)
	case e.Op == wire.Subscribe:
		l.forgetPartitions()
	case e.Op == wire.Heartbeat && e.Group != "":
		l.heartbeat(e)
	case e.Op == wire.Settle:
		l.commit(e)
	case e.Op == wire.Close && e.Scope == wire.ScopeGroup:
		l.group, l.leftGroup, l.client.lastClose = "", cmp.Or(e.Group, l.group), e.Seq
		l.forgetPartitions()
		l.dropUnsettledExcept(nil)
	}
}

func (l *logModel) fetch(e *wire.Event) {
	l.join(e)
	if e.Group != "" {
		l.client.judge.progressCount++
	}
	l.unassigned, l.fetches = false, l.fetches+1
	n := l.node(e)
	l.client.noteProgress(n.duty, e, e.Wait)
	if l.fetchAssigned != nil { // a partition can join only the next fetch
		l.fetchAssigned.patience = max(l.fetchAssigned.patience, l.client.judge.after+e.Wait)
	}
	for i := range e.Items {
		if partition := partitionName(e, &e.Items[i]); n.duty != nil && !n.partitions[partition] {
			for _, other := range l.nodes {
				delete(other.partitions, partition)
			}
			n.partitions[partition] = true
			delete(l.unfetched, partition)
		}
	}
}

func (l *logModel) answered(e *wire.Event) {
	n := l.node(e)
	n.gotRecords, n.answeredAt = e.Count > 0, l.fetches
	if e.Refused() {
		maps.Copy(l.unfetched, n.partitions) // they may have moved
		clear(n.partitions)
	}
	l.client.noteProgress(n.duty, e, pollThrottle(e))
	l.client.noteProgress(l.membership, e, pollThrottle(e))
}

// heartbeat records a heartbeat. A member is allowed at least two of its heartbeat intervals of
// silence.
func (l *logModel) heartbeat(e *wire.Event) {
	l.join(e)
	if l.lastHeartbeat > 0 {
		l.membership.patience = max(l.membership.patience, 2*min(e.At-l.lastHeartbeat, time.Minute))
	}
	l.lastHeartbeat = e.At
	if !l.client.judge.neverPauses || l.unassigned {
		l.client.consumed(e)
	}
}

func (l *logModel) commit(e *wire.Event) {
	for i := range e.Items {
		partition := partitionName(e, &e.Items[i])
		for _, n := range l.nodes {
			if e.Items[i].Offset >= n.unsettled[partition] {
				delete(n.unsettled, partition)
			}
		}
	}
}

func (l *logModel) join(e *wire.Event) {
	if e.Group == "" {
		return
	}
	l.group, l.leftGroup = e.Group, ""
	if l.membership != nil {
		return
	}
	l.membership = l.client.addDuty(&duty{
		cause: "member-silent", patience: cmp.Or(l.client.judge.settings.After, memberPatience),
		owed: func() bool {
			return l.group != "" && len(l.nodes) > 0 && !l.client.polling() && !slices.ContainsFunc(l.nodes, func(n *logNode) bool { return n.gotRecords })
		},
		what: func() string {
			return fmt.Sprintf("it is a member of group %s and owed a fetch: its last one brought it nothing, and nothing was in flight", l.group)
		},
		advice: "A request may be stuck in the client's own queue. After a throttle, make sure that a timer always sends what waits.",
	}, e)
}

func (l *logModel) node(e *wire.Event) *logNode {
	if i := slices.IndexFunc(l.nodes, func(n *logNode) bool { return n.name == e.Node }); i >= 0 {
		return l.nodes[i]
	}
	n := &logNode{name: e.Node, partitions: map[string]bool{}, unsettled: map[string]int64{}}
	l.nodes = append(l.nodes, n)
	if !l.client.judge.neverPauses {
		return n
	}
	n.duty = l.client.addDuty(&duty{
		cause: "broker-stalled",
		owed: func() bool {
			// A client that polls its nodes in turn polls none while it processes another node's
			// records.
			inRound := l.processing() && l.fetches-n.answeredAt < 2*len(l.nodes)
			return len(n.partitions) > 0 && !n.processing() && !inRound
		},
		what: func() string {
			return fmt.Sprintf("it is declared never to pause, and owed node %s a fetch of %s", n.name, units.Count(len(n.partitions), "partition"))
		},
		advice: "One broker's connection is stuck while the others go on. Look at that connection's queue of requests.",
	}, e)
	return n
}

// assigned follows the reply to a step of joining a group. Its items, if it has
// any, are the member's partitions from now on.
func (l *logModel) assigned(e *wire.Event) {
	l.forgetPartitions() // a fetch may have crossed the new assignment
	l.unassigned = len(e.Items) == 0
	if l.unassigned {
		return
	}
	own := map[string]bool{}
	for i := range e.Items {
		own[partitionName(e, &e.Items[i])] = true
	}
	l.dropUnsettledExcept(own)
	if !e.Ordered || !l.client.judge.neverPauses {
		return
	}
	l.unfetched = own
	if l.fetchAssigned != nil {
		return
	}
	l.fetchAssigned = l.client.addDuty(&duty{
		cause: "broker-stalled",
		owed:  func() bool { return len(l.unfetched) > 0 && l.fetches > 0 && !l.client.hasUnsettled() },
		what: func() string {
			return fmt.Sprintf("it is declared never to pause, and owed a fetch of %s", slices.Min(slices.Collect(maps.Keys(l.unfetched))))
		},
		advice: "One broker's connection is stuck while the others go on, or the client has lost track of a partition's leader.",
	}, e)
}

// forgetPartitions clears the assignment at a rebalance, which may give the client other
// partitions.
func (l *logModel) forgetPartitions() {
	clear(l.unfetched)
	for _, n := range l.nodes {
		clear(n.partitions)
	}
}

// dropUnsettledExcept forgets the uncommitted records of all other partitions.
func (l *logModel) dropUnsettledExcept(partitions map[string]bool) {
	for _, n := range l.nodes {
		maps.DeleteFunc(n.unsettled, func(partition string, _ int64) bool { return !partitions[partition] })
	}
}

// checkLeaders fails a client that keeps asking a node for a partition that has moved, and never
// looks up the new leader.
func (l *logModel) checkLeaders(e *wire.Event) {
	if e.Forged || len(l.moved) == 0 && !e.Refused() {
		return
	}
	j := l.client.judge
	for i := range e.Items {
		partition := partitionName(e, &e.Items[i])
		switch first, known := l.moved[partition]; {
		case e.Items[i].Refusal != wire.Moved:
			delete(l.moved, partition)
		case !known || first.node != e.Node:
			if j.room(len(l.moved), "partitions") {
				l.moved[partition] = refusedAt{e.Node, e.Seq, e.At}
			}
		case e.At-first.at > j.after && first.seq != 0:
			j.fail(Finding{
				Summary: fmt.Sprintf("For %s the client kept asking node %s for %s, which had moved, and never looked it up again.",
					units.Seconds(e.At-first.at), e.Node, partition),
				Cause:  "wrong-broker",
				Events: evidence(first.seq, e.Seq),
				Advice: "When a broker says that it no longer leads a partition, refresh the metadata before the next try.",
			})
			l.moved[partition] = refusedAt{node: e.Node}
		}
	}
}

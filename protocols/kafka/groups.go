package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// defaultSession is the broker's default session timeout. It stands in where the
// wire states none: for a KIP-848 member, and for the time that a SyncGroup may
// wait for the group's leader.
const defaultSession = 45 * time.Second

// groupKind says how a group's partitions are assigned.
type groupKind uint8

const (
	classicGroup groupKind = iota
	kip848Group
	nonConsumerGroup // its members share something other than partitions, as Kafka Connect's do
)

// eagerAssignors give up every partition on joining, whatever they list as owned.
var eagerAssignors = []string{"range", "roundrobin", "sticky"}

// membershipLost lists the errors which tell a member that it has no partitions any more.
var membershipLost = []int16{kerr.IllegalGeneration.Code, kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code, kerr.FencedMemberEpoch.Code}

// describeMembership describes a request that joins a group, stays in it, leaves it or commits in it.
func (c *connection) describeMembership(e *wire.Event, x *exchange, body kmsg.Request) {
	switch req := body.(type) {
	case *kmsg.JoinGroupRequest:
		c.describeJoin(e, x, req)
	case *kmsg.SyncGroupRequest:
		x.member, x.epoch, e.Wait = req.MemberID, int(req.Generation), defaultSession
	case *kmsg.HeartbeatRequest:
		x.member, x.epoch = req.MemberID, int(req.Generation)
	case *kmsg.LeaveGroupRequest:
		x.member = req.MemberID
		if len(req.Members) > 0 {
			x.member = req.Members[0].MemberID
		}
	case *kmsg.ConsumerGroupHeartbeatRequest:
		c.describeGroupHeartbeat(e, x, req)
	case *kmsg.OffsetCommitRequest:
		x.member, x.epoch = req.MemberID, max(int(req.Generation), 0)
	case *kmsg.TxnOffsetCommitRequest:
		x.member = req.MemberID
	default:
		return
	}
	x.groupKind = c.kindOf(x.group)
	if x.op != wire.Settle {
		c.noteMember(x)
	}
}

func (c *connection) describeJoin(e *wire.Event, x *exchange, req *kmsg.JoinGroupRequest) {
	x.member = req.MemberID
	e.Wait, e.Timeout = millis(max(req.RebalanceTimeoutMillis, req.SessionTimeoutMillis)), millis(req.SessionTimeoutMillis)
	if req.ProtocolType != "consumer" {
		c.setKind(x.group, nonConsumerGroup)
		return
	}
	c.setKind(x.group, classicGroup)
	var subscription kmsg.ConsumerMemberMetadata
	if len(req.Protocols) == 0 || !readAssignment(&subscription, req.Protocols[0].Metadata) {
		return
	}
	x.entity, e.Assignment = cmp.Or(subscription.Topics...), x.group != ""
	if !slices.ContainsFunc(req.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return slices.Contains(eagerAssignors, p.Name) }) {
		c.listOwned(x, &subscription)
	}
}

func (c *connection) describeGroupHeartbeat(e *wire.Event, x *exchange, req *kmsg.ConsumerGroupHeartbeatRequest) {
	c.setKind(x.group, kip848Group)
	x.member, x.epoch = req.MemberID, max(int(req.MemberEpoch), 0)
	switch {
	case req.MemberEpoch < 0:
		x.op = wire.Close
	case req.MemberEpoch == 0:
		x.op, x.entity = wire.Subscribe, cmp.Or(req.SubscribedTopicNames...)
		e.Timeout, e.Assignment = defaultSession, x.group != ""
	case req.Topics != nil: // null means unchanged
		e.Assignment = x.group != ""
		c.listOwned(x, req)
	}
}

// listOwned lists the partitions of a subscription or an assignment.
func (c *connection) listOwned(x *exchange, owned any) {
	for p := range shape.Partitions(owned) {
		if x.full() {
			return
		}
		x.items = append(x.items, x.item(c.topicOf(p), p.Index))
	}
}

// describeMemberReply records the member id, the epoch and the partitions that a response
// gives.
func (c *connection) describeMemberReply(e *wire.Event, x *exchange, body kmsg.Response) {
	if x.op != wire.Subscribe && x.op != wire.Heartbeat {
		return
	}
	x.items = x.items[:0] // those of the request were what the member owned
	switch resp := body.(type) {
	case *kmsg.JoinGroupResponse:
		x.member = cmp.Or(resp.MemberID, x.member)
		if resp.ErrorCode == 0 {
			e.Epoch = int(resp.Generation)
		}
	case *kmsg.SyncGroupResponse:
		var assignment kmsg.ConsumerMemberAssignment
		if resp.ErrorCode == 0 && x.groupKind == classicGroup && (len(resp.MemberAssignment) == 0 || readAssignment(&assignment, resp.MemberAssignment)) {
			e.Assignment = true
			c.listOwned(x, &assignment)
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		e.Epoch = max(int(resp.MemberEpoch), 0)
		if resp.MemberID != nil {
			x.member = cmp.Or(*resp.MemberID, x.member)
		}
		if resp.Assignment != nil && x.op == wire.Subscribe {
			e.Assignment = true
			c.listOwned(x, resp.Assignment)
		}
	}
	lost := slices.Contains(membershipLost, shape.Get[int16](shape.Root(body), "ErrorCode"))
	e.Assignment = (e.Assignment || lost && x.groupKind != nonConsumerGroup) && x.group != ""
	c.noteMember(x)
}

// observeAssignment shows an assignment that came with a heartbeat as a subscription of its own.
func (c *connection) observeAssignment(x *exchange, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	e := wire.Event{Assignment: x.group != "", Epoch: int(resp.MemberEpoch)}
	x.op, x.seq = wire.Subscribe, 0
	c.listOwned(x, resp.Assignment)
	x.describe(&e, wire.Reply)
	c.client.Observe(&e)
}

func (c *cluster) setKind(group string, kind groupKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	putBounded(c.groups, group, kind)
}

func (c *cluster) kindOf(group string) groupKind {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.groups[group]
}

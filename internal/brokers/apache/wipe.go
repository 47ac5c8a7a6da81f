package apache

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wipeTimeout is about what a new cluster costs, which is the alternative.
const wipeTimeout = 20 * time.Second

var errNotEmpty = errors.New("an earlier run's data is still there")

// wipe removes what a run left behind: open transactions, groups with their
// members and offsets, and topics. It goes on until it finds nothing.
func (a admin) wipe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, wipeTimeout)
	defer cancel()
	for _, step := range []func(context.Context) error{a.abortTransactions, a.deleteGroups, a.deleteTopics} {
		if err := retry(ctx, func() error { return step(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (a admin) abortTransactions(ctx context.Context) error {
	open, err := a.ListTransactions(ctx, nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"})
	if err != nil || len(open) == 0 {
		return err
	}
	for id := range open {
		err = cmp.Or(err, a.fence(ctx, id))
	}
	return cmp.Or(err, errNotEmpty)
}

// deleteGroups first removes the members. A client that was killed never left,
// and would keep its partitions from the next run's client until its session ended.
func (a admin) deleteGroups(ctx context.Context) error {
	groups, err := a.ListGroups(ctx)
	if err != nil || len(groups) == 0 {
		return err
	}
	for name, group := range groups {
		switch group.GroupType {
		case "classic":
			err = cmp.Or(err, a.emptyClassicGroup(ctx, name))
		case "consumer":
			err = cmp.Or(err, a.emptyConsumerGroup(ctx, name))
		}
	}
	_, deleting := a.DeleteGroups(ctx, groups.Groups()...)
	return cmp.Or(err, deleting, errNotEmpty)
}

func (a admin) emptyClassicGroup(ctx context.Context, group string) error {
	described, err := a.DescribeGroups(ctx, group)
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group = group
	for _, m := range described[group].Members {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: m.MemberID, InstanceID: m.InstanceID})
	}
	if len(req.Members) > 0 {
		_, err = req.RequestWith(ctx, a.raw)
	}
	return err
}

func (a admin) emptyConsumerGroup(ctx context.Context, group string) error {
	const leaving = -1
	described, err := a.DescribeConsumerGroups(ctx, group)
	for _, m := range described[group].Members {
		req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
		req.Group, req.MemberID, req.MemberEpoch, req.InstanceID = group, m.MemberID, leaving, m.InstanceID
		_, failed := req.RequestWith(ctx, a.raw)
		err = cmp.Or(err, failed)
	}
	return err
}

func (a admin) deleteTopics(ctx context.Context) error {
	topics, err := a.topics(ctx)
	if err != nil || len(topics) == 0 {
		return err
	}
	_, err = a.DeleteTopics(ctx, topics...)
	return cmp.Or(err, errNotEmpty)
}

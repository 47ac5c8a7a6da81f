package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const group = "habits"

func consume(ctx context.Context, d *contract.Driver, opts ...kgo.Opt) error {
	return withClient(d, func(client *kgo.Client) error {
		for ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { d.Handle(ctx, string(r.Value)) })
			_ = client.CommitUncommittedOffsets(ctx) // a later commit covers a failed one
		}
		return nil
	}, append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(d.Entity))...)
}

// startAtLatest is sound. Like most SDKs by default, it reads only what arrives after it has joined.
func startAtLatest(ctx context.Context, d *contract.Driver) error {
	return consume(ctx, d, kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()))
}

// warmUp is sound. It connects, is busy with its own start for 12 s, and then consumes.
func warmUp(ctx context.Context, d *contract.Driver) error {
	return withClient(d, func(client *kgo.Client) error {
		if err := client.Ping(ctx); err != nil {
			return err
		}
		contract.Sleep(ctx, 12*time.Second)
		return consume(ctx, d)
	})
}

// neverRejoin is flawed. Its poll loop hangs after one Fetch, while its heartbeats go on whatever they are told.
func neverRejoin(ctx context.Context, d *contract.Driver) error {
	return withClient(d, func(client *kgo.Client) error {
		joined, err := joinAlone(ctx, client, d.Entity)
		if err != nil {
			return err
		}
		err = withClient(d, func(reader *kgo.Client) error { return reader.PollFetches(ctx).Err() }, kgo.ConsumeTopics(d.Entity))
		for err == nil && contract.Sleep(ctx, 500*time.Millisecond) {
			_, err = (&kmsg.HeartbeatRequest{Group: group, MemberID: joined.MemberID, Generation: joined.Generation}).RequestWith(ctx, client)
		}
		return err
	})
}

// joinAlone becomes the group's only member, with partition 0 of a topic.
func joinAlone(ctx context.Context, client *kgo.Client, topic string) (joined *kmsg.JoinGroupResponse, err error) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{topic}}
	join := &kmsg.JoinGroupRequest{
		Group: group, ProtocolType: "consumer", SessionTimeoutMillis: 6000, RebalanceTimeoutMillis: 6000,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	for range 2 { // the first answer only gives it an id
		if joined, err = join.RequestWith(ctx, client); err != nil {
			return nil, err
		}
		join.MemberID = joined.MemberID
	}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic, Partitions: []int32{0}}}}
	_, err = (&kmsg.SyncGroupRequest{
		Group: group, MemberID: joined.MemberID, Generation: joined.Generation, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	}).RequestWith(ctx, client)
	return joined, err
}

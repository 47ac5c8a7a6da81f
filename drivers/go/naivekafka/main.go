// Command naivekafka is a Kafka client that works only while nothing goes wrong.
// It shows what the catalogue's scenarios catch. Its flaws are all common ones:
//
//   - It has no timeouts, and reads throttle_time_ms as unsigned seconds.
//   - Its consumer gives up at the first error, while the process lives on.
//   - Its producer overlooks every error in a response but a timeout. After that,
//     or a broken connection, it sends again without a producer id.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const group = "skewproxy"

func main() {
	contract.Main(contract.Spec{
		SDK: "naivekafka", Module: "github.com/twmb/franz-go/pkg/kmsg",
		Options: map[string]string{"idempotent": ""}, // accepted, and ignored
		Roles:   contract.Roles{"produce": produce, "consume": consume},
	})
}

func produce(ctx context.Context, d *contract.Driver) error {
	leader, err := leaderOf(ctx, d.Entity)
	if err != nil {
		return err
	}
	for id := range d.IDs(ctx) {
		req := &kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: d.Entity, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batchOf(id)}}},
		}}
		_ = d.Do(contract.Call{Op: "publish", Name: "send", ID: id}, func() error {
			resp, err := leader.ask(ctx, req)
			if err != nil || resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode == kerr.RequestTimedOut.Code {
				_, err = leader.ask(ctx, req)
			}
			return err
		})
	}
	return nil
}

func consume(ctx context.Context, d *contract.Driver) error {
	if err := (&member{Driver: d}).run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "the consumer has stopped:", err)
		<-ctx.Done()
	}
	return nil
}

// member is the only member of its group, and reads partition 0.
type member struct {
	*contract.Driver
	leader, coordinator *broker
	id                  string
	generation          int32
	offset              int64
}

func (m *member) run(ctx context.Context) (err error) {
	if m.leader, err = leaderOf(ctx, m.Entity); err != nil {
		return err
	}
	if m.coordinator, err = coordinatorOf(ctx, group); err != nil {
		return err
	}
	for err = m.join(ctx); err == nil && m.More(ctx, int(m.offset)); {
		if err = m.heartbeat(ctx); err == nil {
			err = m.fetch(ctx)
		}
	}
	return err
}

func (m *member) join(ctx context.Context) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.Entity}}
	resp, err := m.coordinator.ask(ctx, &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 6000, RebalanceTimeoutMillis: 6000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	})
	if err != nil {
		return err
	}
	joined := resp.(*kmsg.JoinGroupResponse)
	m.id, m.generation = joined.MemberID, joined.Generation
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: m.Entity, Partitions: []int32{0}}}}
	_, err = m.coordinator.ask(ctx, &kmsg.SyncGroupRequest{
		Version: 2, Group: group, Generation: m.generation, MemberID: m.id,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}},
	})
	return err
}

func (m *member) heartbeat(ctx context.Context) error {
	resp, err := m.coordinator.ask(ctx, &kmsg.HeartbeatRequest{Version: 2, Group: group, Generation: m.generation, MemberID: m.id})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.HeartbeatResponse).ErrorCode)
}

func (m *member) fetch(ctx context.Context) error {
	const maxWait = 300 * time.Millisecond
	resp, err := m.leader.ask(ctx, &kmsg.FetchRequest{
		Version: 8, ReplicaID: -1, MaxWaitMillis: int32(maxWait.Milliseconds()), MinBytes: 1, MaxBytes: 1 << 20, SessionEpoch: -1,
		Topics: []kmsg.FetchRequestTopic{
			{Topic: m.Entity, Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: m.offset, PartitionMaxBytes: 1 << 20}}},
		},
	})
	if err != nil {
		return err
	}
	answer := &resp.(*kmsg.FetchResponse).Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: m.offset}, answer, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil || next == m.offset {
		return fetched.Err
	}
	for _, record := range fetched.Records {
		m.Handle(ctx, string(record.Value))
	}
	m.offset = next
	return m.commit(ctx)
}

func (m *member) commit(ctx context.Context) error {
	resp, err := m.coordinator.ask(ctx, &kmsg.OffsetCommitRequest{
		Version: 5, Group: group, Generation: m.generation, MemberID: m.id,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: m.Entity, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: m.offset}}}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

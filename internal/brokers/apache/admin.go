package apache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetsTopic has one partition here, whose leader coordinates every group.
const offsetsTopic = "__consumer_offsets"

// admin changes a cluster. The controller answers before the nodes have heard of
// a change, so each method waits until they all have.
type admin struct {
	*kadm.Client
	raw   *kgo.Client
	nodes int
}

// retry calls try until it succeeds or ctx ends, and then returns its last real error.
func retry(ctx context.Context, try func() error) error {
	var last error
	for {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return cmp.Or(last, err)
		}
	}
}

// warmUp has Kafka make its internal topics now. Otherwise the first run alone
// would find no coordinator, and would differ from the later ones.
func (a admin) warmUp(ctx context.Context) error {
	const name = "skewproxy-warm-up"
	return retry(ctx, func() error {
		if m, err := a.BrokerMetadata(ctx); err != nil || len(m.Brokers) < a.nodes {
			return cmp.Or(err, errors.New("a node has not joined the cluster"))
		}
		if _, err := a.FetchOffsets(ctx, name); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		return a.fence(ctx, name)
	})
}

// fence aborts a transactional id's open transaction.
func (a admin) fence(ctx context.Context, transactionalID string) error {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &transactionalID, 1000
	resp, err := req.RequestWith(ctx, a.raw)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// replicas lists every node, with the leader first.
func (a admin) replicas(leader int32) (replicas []int32) {
	for i := range int32(a.nodes) {
		replicas = append(replicas, (leader+i)%int32(a.nodes))
	}
	return replicas
}

// createTopic makes a topic whose partitions are led by each node in turn.
func (a admin) createTopic(ctx context.Context, name string, partitions int) error {
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = name, -1, -1
	for p := range int32(partitions) {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: a.replicas(p)})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topic)
	resp, err := req.RequestWith(ctx, a.raw)
	if err != nil {
		return err
	}
	for _, made := range resp.Topics {
		if err := kerr.ErrorForCode(made.ErrorCode); err != nil {
			return err
		}
	}
	return a.awaitLeaders(ctx, name, func(partition int32) (int32, bool) { return partition % int32(a.nodes), true })
}

// leaders returns the leader of each of a topic's partitions, as one node sees it.
func (a admin) leaders(ctx context.Context, node int, topic string) (map[int32]int32, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := req.RequestWith(ctx, a.raw.Broker(node))
	if err != nil {
		return nil, err
	}
	leaders := map[int32]int32{}
	for _, t := range resp.Topics {
		err = cmp.Or(err, kerr.ErrorForCode(t.ErrorCode))
		for _, p := range t.Partitions {
			leaders[p.Partition] = p.Leader
		}
	}
	return leaders, err
}

// awaitLeaders waits until every node names the wanted leaders, and those serve their partitions.
func (a admin) awaitLeaders(ctx context.Context, topic string, want func(partition int32) (leader int32, matters bool)) error {
	return retry(ctx, func() error {
		for node := range a.nodes {
			leaders, err := a.leaders(ctx, node, topic)
			if err != nil {
				return err
			}
			for partition, leader := range leaders {
				if wanted, matters := want(partition); matters && leader != wanted {
					return fmt.Errorf("node %d does not lead partition %d", wanted, partition)
				}
			}
		}
		ends, err := a.ListEndOffsets(ctx, topic)
		return cmp.Or(err, ends.Error())
	})
}

// moveLeader hands a partition to the next node: it puts that node first among
// the replicas, and calls an election of the preferred leader.
func (a admin) moveLeader(ctx context.Context, topic string, partition int32) error {
	leaders, err := a.leaders(ctx, 0, topic)
	old, exists := leaders[partition]
	if err != nil || !exists {
		return err
	}
	replicas := a.replicas(old + 1)
	assigned, err := a.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {partition: replicas}})
	if err := cmp.Or(err, assigned.Error()); err != nil {
		return err
	}
	err = retry(ctx, func() error {
		elected, err := a.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {partition: {}}})
		if err = cmp.Or(err, elected[topic][partition].Err); errors.Is(err, kerr.ElectionNotNeeded) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.awaitLeaders(ctx, topic, func(p int32) (int32, bool) { return replicas[0], p == partition })
}

// topics lists the topics that clients or runs have made, as far as any node knows.
func (a admin) topics(ctx context.Context) (names []string, err error) {
	for node := range a.nodes {
		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, a.raw.Broker(node))
		if err != nil {
			return nil, err
		}
		for _, t := range resp.Topics {
			if !t.IsInternal && t.Topic != nil {
				names = append(names, *t.Topic)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

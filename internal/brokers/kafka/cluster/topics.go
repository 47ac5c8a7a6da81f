// Package cluster makes, feeds and reads back the topics of a local Kafka
// cluster. It speaks only the Kafka protocol, so it serves any broker.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// retryDelay is the pause before a broker that is not ready is asked again.
const retryDelay = 25 * time.Millisecond

// Topics is a brokers.Feeder and a brokers.Auditor. It keeps no connection
// between calls, and is safe for concurrent use.
type Topics struct {
	// Seeds are the host:port addresses of some brokers, without TLS or SASL.
	Seeds []string
	// Partitions is how many a new topic gets. With 0, the broker decides.
	Partitions int

	mu    sync.Mutex
	dealt map[string]int // how many messages each topic's partitions have been dealt
}

func (t *Topics) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts,
		kgo.SeedBrokers(t.Seeds...), kgo.ClientID("skewproxy"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(retryDelay), kgo.RetryBackoffFn(func(int) time.Duration { return retryDelay }),
	)...)
}

// Fill makes the setup's topic unless it exists, and deals its messages out to the partitions.
func (t *Topics) Fill(ctx context.Context, setup brokers.Setup) error {
	if setup.Session != "" {
		return errors.New("session: Kafka has no sessions")
	}
	return t.produce(ctx, setup.Entity, setup.Partitions, setup.Messages, setup.Message)
}

// Feed stores messages in a topic, which it makes if need be.
func (t *Topics) Feed(ctx context.Context, topic string, messages []brokers.Message) error {
	return t.produce(ctx, topic, 0, len(messages), func(i int) brokers.Message { return messages[i] })
}

// EnsureTopic makes a topic unless it exists, and returns once its partitions have leaders.
func (t *Topics) EnsureTopic(ctx context.Context, topic string) error {
	return t.Feed(ctx, topic, nil)
}

func (t *Topics) produce(ctx context.Context, topic string, partitions, count int, message func(int) brokers.Message) error {
	client, err := t.connect(
		kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	if partitions, err = ensure(ctx, client, topic, cmp.Or(partitions, t.Partitions, -1)); err != nil {
		return fmt.Errorf("make the topic %q: %w", topic, err)
	}
	first := kgo.AbortingFirstErrPromise(client)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		m := message(i)
		record := recordOf(m)
		if record.Partition, err = t.partitionFor(topic, m.Partition, partitions); err != nil {
			return err
		}
		client.Produce(ctx, record, first.Promise())
	}
	if err = client.Flush(ctx); err == nil {
		err = cmp.Or(first.Err(), ctx.Err())
	}
	if err != nil {
		return fmt.Errorf("put messages in the topic %q: %w", topic, err)
	}
	return nil
}

func recordOf(m brokers.Message) *kgo.Record {
	record := &kgo.Record{Value: append([]byte{}, m.Body...)} // a nil value would be a tombstone
	if m.Key != "" {
		record.Key = []byte(m.Key)
	}
	for name, value := range m.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	slices.SortFunc(record.Headers, func(a, b kgo.RecordHeader) int { return cmp.Compare(a.Key, b.Key) })
	return record
}

// partitionFor returns the partition that a message names, or else the next in turn.
func (t *Topics) partitionFor(topic, named string, partitions int) (int32, error) {
	if named != "" {
		index, err := strconv.Atoi(named)
		if err != nil || index < 0 || index >= partitions {
			return 0, fmt.Errorf("the topic %q has no partition %q; its partitions are 0 to %d", topic, named, partitions-1)
		}
		return int32(index), nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dealt == nil {
		t.dealt = map[string]int{}
	}
	t.dealt[topic]++
	return int32((t.dealt[topic] - 1) % partitions), nil
}

// ensure makes a topic unless it exists, waits for its leaders, and returns how many partitions it has.
func ensure(ctx context.Context, client *kgo.Client, topic string, partitions int) (int, error) {
	for created := false; ; {
		found, err := describe(ctx, client, topic)
		if errors.Is(err, kerr.UnknownTopicOrPartition) && !created {
			err, created = create(ctx, client, topic, partitions), true
			if err == nil {
				continue
			}
		}
		if !kerr.IsRetriable(err) {
			return found, err
		}
		if pause(ctx) != nil {
			return 0, errors.Join(err, ctx.Err())
		}
	}
}

// describe returns how many partitions a topic has. It is an error if one has no leader.
func describe(ctx context.Context, client *kgo.Client, topic string) (int, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 {
		return 0, kerr.UnknownTopicOrPartition
	}
	found := resp.Topics[0]
	if found.ErrorCode != 0 {
		return 0, kerr.ErrorForCode(found.ErrorCode)
	}
	leaderless := func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }
	if len(found.Partitions) == 0 || slices.ContainsFunc(found.Partitions, leaderless) {
		return 0, kerr.LeaderNotAvailable
	}
	return len(found.Partitions), nil
}

func create(ctx context.Context, client *kgo.Client, topic string, partitions int) error {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: int32(partitions), ReplicationFactor: -1}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, result := range resp.Topics {
		if result.ErrorCode != kerr.TopicAlreadyExists.Code {
			err = kerr.ErrorForCode(result.ErrorCode)
		}
	}
	return err
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(retryDelay):
	case <-ctx.Done():
	}
	return ctx.Err()
}

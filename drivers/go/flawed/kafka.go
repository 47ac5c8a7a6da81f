package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// kafka leaves retries to franz-go, since only those are idempotent. It learns
// of trouble from the SDK's hooks and log.
type kafka struct {
	*contract.Driver
	troubles   *troubles
	client     *kgo.Client
	assignment *assignment
	// pending is the outcome of a record that the SDK was still sending when Publish timed out.
	pending        chan error
	triedForbidden bool
}

func openKafka(d *contract.Driver, t *troubles) (broker, error) {
	if d.Role == "transform" {
		return &kafkaTransformer{kafka: kafka{Driver: d, troubles: t}}, nil
	}
	return &kafka{Driver: d, troubles: t, assignment: &assignment{partitions: map[int32]bool{}}}, nil
}

func (k *kafka) options(more ...kgo.Opt) []kgo.Opt {
	watcher := kafkaWatcher{k.troubles}
	return append(more,
		kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")...),
		kgo.RequestTimeoutOverhead(callTimeout), kgo.ProduceRequestTimeout(time.Second), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return backoff }),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.DisableClientMetrics(), kgo.WithHooks(watcher), kgo.WithLogger(watcher),
	)
}

func (k *kafka) groupOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup("skewproxy"), kgo.ConsumeTopics(k.Entity), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.SessionTimeout(6 * time.Second), kgo.RebalanceTimeout(6 * time.Second), kgo.HeartbeatInterval(500 * time.Millisecond),
	}
}

func (k *kafka) connect(opts ...kgo.Opt) (err error) {
	if k.client == nil {
		k.client, err = kgo.NewClient(k.options(opts...)...)
	}
	return err
}

func (k *kafka) Publish(ctx context.Context, body, _ string) error {
	var opts []kgo.Opt
	send := produceRecord
	if k.Options["transactional"] == "true" {
		opts, send = []kgo.Opt{transactionalID()}, produceInTransaction
	} else if k.Options["idempotent"] != "true" {
		opts = []kgo.Opt{kgo.DisableIdempotentWrite()}
	}
	if err := k.connect(opts...); err != nil {
		return err
	}
	if k.pending == nil {
		client, outcome := k.client, make(chan error, 1)
		k.pending = outcome
		go func() { outcome <- send(client, &kgo.Record{Topic: k.Entity, Value: []byte(body)}) }()
	}
	select {
	case err := <-k.pending:
		k.pending = nil
		if err != nil {
			k.Close() // a new producer also aborts the old one's transaction
		} else if topic := k.Options["forbidden"]; topic != "" && !k.triedForbidden {
			k.triedForbidden = true
			k.client.Produce(context.WithoutCancel(ctx), &kgo.Record{Topic: topic}, nil)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func produceRecord(client *kgo.Client, record *kgo.Record) error {
	return client.ProduceSync(context.Background(), record).FirstErr()
}

func (k *kafka) Receive(ctx context.Context) (*message, error) {
	owned := k.assignment
	if err := k.connect(append(k.groupOptions(), kgo.OnPartitionsAssigned(owned.set(true)), kgo.OnPartitionsRevoked(owned.set(false)), kgo.OnPartitionsLost(owned.set(false)))...); err != nil {
		return nil, err
	}
	return k.poll(ctx, func(ctx context.Context, record *kgo.Record) error {
		owned.mu.Lock()
		defer owned.mu.Unlock()
		if !owned.partitions[record.Partition] {
			return errLockLost
		}
		return k.client.CommitRecords(ctx, record)
	})
}

// assignment holds a member's partitions. None is given up while mu is held.
type assignment struct {
	mu         sync.Mutex
	partitions map[int32]bool
}

func (a *assignment) set(owned bool) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, partitions := range topics {
			for _, partition := range partitions {
				a.partitions[partition] = owned
			}
		}
	}
}

func (k *kafka) poll(ctx context.Context, commit func(context.Context, *kgo.Record) error) (*message, error) {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	fetches := k.client.PollRecords(ctx, 1)
	for record := range fetches.RecordsAll() {
		return &message{body: string(record.Value), complete: func(ctx context.Context) error { return commit(ctx, record) }}, nil
	}
	if ctx.Err() != nil {
		return nil, nil
	}
	return nil, fetches.Err()
}

func (k *kafka) Ping(ctx context.Context) error {
	if err := k.connect(); err != nil {
		return err
	}
	return k.client.Ping(ctx)
}

func (k *kafka) Close() {
	if k.client != nil {
		k.client.Close()
		k.client, k.pending = nil, nil
	}
}

// kafkaWatcher is franz-go's hooks and its logger. Only the log tells of an error
// code that the SDK retries.
type kafkaWatcher struct{ troubles *troubles }

func (w kafkaWatcher) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e2e kgo.BrokerE2E) {
	w.saw(e2e.Err())
}

func (w kafkaWatcher) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) {
	w.troubles.notice("throttle")
}

func (kafkaWatcher) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (w kafkaWatcher) Log(_ kgo.LogLevel, _ string, fields ...any) {
	for _, field := range fields {
		if err, ok := field.(error); ok {
			w.saw(err)
		}
	}
}

func (w kafkaWatcher) saw(err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		w.troubles.failed("sdk", err)
	}
}

// Package kafka is the local Kafka broker: kfake, in this process.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/kafka/cluster"
	"github.com/skewproxy/skewproxy/protocols"
)

// The limits on a local cluster.
const (
	maxNodes      = 64
	maxPartitions = 10_000
)

// Options are the settings of a local cluster.
type Options struct {
	Nodes         int  `yaml:"nodes" doc:"How many brokers the cluster has."`
	Partitions    int  `yaml:"partitions" doc:"How many partitions a topic gets when it appears on first use, or when its set-up does not say."`
	LogAppendTime bool `yaml:"log_append_time" doc:"Whether the broker stamps each record with its own time, which clock-skew can then shift."`
}

// NewOptions returns the defaults.
func NewOptions() brokers.Options { return &Options{Nodes: 1, Partitions: 1} }

// Validate keeps the cluster within its limits.
func (o *Options) Validate() error {
	if o.Nodes < 1 || o.Nodes > maxNodes {
		return fmt.Errorf("nodes: a local cluster has from 1 to %d nodes", maxNodes)
	}
	return checkPartitions(o.Partitions)
}

func checkPartitions(n int) error {
	if n < 1 || n > maxPartitions {
		return fmt.Errorf("partitions: a local topic has from 1 to %d partitions", maxPartitions)
	}
	return nil
}

// Start starts a cluster of the run's own.
func (o *Options) Start(context.Context, *brokers.Pool, int) (brokers.Broker, error) {
	fake, err := kfake.NewCluster(
		kfake.NumBrokers(o.Nodes), kfake.DefaultNumPartitions(o.Partitions), kfake.AllowAutoTopicCreation(),
		kfake.GroupMinSessionTimeout(time.Millisecond), kfake.GroupMaxSessionTimeout(time.Hour), kfake.ListenFn(o.listen),
	)
	if err != nil {
		return nil, fmt.Errorf("start the local Kafka cluster: %w", err)
	}
	fake.ControlKey(kmsg.Metadata.Int16(), createForOldClients)
	if o.LogAppendTime {
		fake.ControlKey(kmsg.Produce.Int16(), stampBatches)
	}
	topics := &cluster.Topics{Seeds: fake.ListenAddrs(), Partitions: o.Partitions}
	return &Cluster{Topics: topics, options: *o, fake: fake, addr: topics.Seeds[0]}, nil
}

// Cluster is a running local cluster. Its nodes are numbered from 0.
type Cluster struct {
	*cluster.Topics
	options Options
	addr    string

	mu     sync.Mutex // a call to a closed kfake never returns
	fake   *kfake.Cluster
	closed bool
}

// Upstream returns the first node's address.
func (c *Cluster) Upstream() protocols.Upstream {
	return protocols.Upstream{Addr: c.addr, URL: &url.URL{Host: c.addr}, Local: c}
}

// Fill makes a topic whose partitions are led by each node in turn, and deals the messages out to them.
func (c *Cluster) Fill(ctx context.Context, setup brokers.Setup) error {
	partitions := cmp.Or(setup.Partitions, c.options.Partitions)
	if err := checkPartitions(partitions); err != nil {
		return err
	}
	err := c.fake.CreateTopic(setup.Entity, int32(partitions), nil)
	for p := 0; p < partitions && err == nil; p++ {
		err = c.fake.MoveTopicPartition(setup.Entity, int32(p), int32(p%c.Nodes()))
	}
	if err != nil {
		return fmt.Errorf("make the topic %q: %w", setup.Entity, err)
	}
	return c.Topics.Fill(ctx, setup)
}

// Nodes returns how many brokers there are.
func (c *Cluster) Nodes() int { return c.options.Nodes }

// MoveLeader hands a partition to the next node, if it exists.
func (c *Cluster) MoveLeader(topic string, partition int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		next := (c.fake.LeaderFor(topic, partition) + 1) % int32(c.Nodes())
		_ = c.fake.MoveTopicPartition(topic, partition, next) // a request for no partition is refused anyway
	}
	return nil
}

// MoveCoordinator hands a group to another node. Other groups may move with it.
func (c *Cluster) MoveCoordinator(group string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.Nodes() == 1 {
		return nil
	}
	for old := c.fake.CoordinatorFor(group); c.fake.CoordinatorFor(group) == old; {
		c.fake.RehashCoordinators()
	}
	return nil
}

// Close stops the cluster.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.fake.Close()
	return nil
}

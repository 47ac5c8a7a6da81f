package apache

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"

	"github.com/skewproxy/skewproxy/internal/brokers"
	kafka "github.com/skewproxy/skewproxy/internal/brokers/kafka/cluster"
	"github.com/skewproxy/skewproxy/protocols"
)

// maxPartitions keeps a topic's files, several for each replica, within a process's usual limits.
const maxPartitions = 1000

// loan is a cluster for the time of one run. Its nodes are numbered from 0, as kfake's are.
type loan struct {
	*kafka.Topics
	lender  *lender
	cluster *cluster

	open context.Context // ends with the loan, and cuts a move short
	end  context.CancelFunc

	mu        sync.Mutex // held during a move
	givenBack bool
}

func newLoan(from *lender, c *cluster) *loan {
	l := &loan{Topics: &kafka.Topics{Seeds: []string{c.nodes[0].internalAddr}, Partitions: c.Partitions}, lender: from, cluster: c}
	l.open, l.end = context.WithCancel(context.Background())
	return l
}

// Upstream returns the first node's address.
func (l *loan) Upstream() protocols.Upstream {
	addr := l.cluster.nodes[0].clientAddr
	return protocols.Upstream{Addr: addr, URL: &url.URL{Host: addr}, Local: l}
}

// Fill makes a topic whose partitions are led by each node in turn, and deals the messages out to them.
func (l *loan) Fill(ctx context.Context, setup brokers.Setup) error {
	partitions := cmp.Or(setup.Partitions, l.Partitions)
	if partitions > maxPartitions {
		return fmt.Errorf("partitions: a topic on a local Apache Kafka has at most %d partitions", maxPartitions)
	}
	err := l.cluster.administer(ctx, func(ctx context.Context, a admin) error { return a.createTopic(ctx, setup.Entity, partitions) })
	if err != nil {
		return fmt.Errorf("make the topic %q: %w", setup.Entity, err)
	}
	return l.Topics.Fill(ctx, setup)
}

// Nodes returns how many brokers there are.
func (l *loan) Nodes() int { return l.cluster.Nodes }

// MoveLeader hands a partition to the next node, if it exists, and returns when every node knows.
func (l *loan) MoveLeader(topic string, partition int32) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.cluster.administer(l.open, func(ctx context.Context, a admin) error { return a.moveLeader(ctx, topic, partition) })
	if err != nil && l.open.Err() == nil {
		return fmt.Errorf("move partition %d of %q: %w", partition, topic, err)
	}
	return nil
}

// MoveCoordinator hands every group to the next node.
func (l *loan) MoveCoordinator(string) error { return l.MoveLeader(offsetsTopic, 0) }

// Close gives the cluster back.
func (l *loan) Close() error {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.givenBack {
		l.givenBack = true
		l.lender.giveBack(l.cluster)
	}
	return nil
}

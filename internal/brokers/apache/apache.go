// Package apache is the local Apache Kafka: the user's jars, run in KRaft mode.
//
// A cluster is slow to start, so the runs of a pool share it. Kafka has no
// namespaces, and clients choose their own topic and group names, so the runs
// take turns: each borrows the whole cluster, and it is wiped for the next.
package apache

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Start lends a run an empty cluster. It waits while another run has it.
func (c Config) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	l, _ := brokers.Shared(pool, "apache-kafka", func() (*lender, error) { return newLender(), nil })
	if err := l.awaitTurn(ctx, run); err != nil {
		return nil, err
	}
	cluster, err := l.borrow(ctx, c)
	if err != nil {
		l.giveBack(nil)
		return nil, err
	}
	return newLoan(l, cluster), nil
}

// lender keeps a pool's clusters, and lends them to one run at a time. A run with
// several Kafka proxies borrows a cluster for each. Since there is one turn for
// all the clusters, two such runs can't wait for each other.
type lender struct {
	mu       sync.Mutex
	run      int           // whose turn it is, while loans > 0
	loans    int           // that the run has or is getting
	turnEnds chan struct{} // closed when loans falls to 0
	idle     map[string][]*cluster
	failed   map[string]error // why a configuration did not start
}

func newLender() *lender { return &lender{idle: map[string][]*cluster{}, failed: map[string]error{}} }

// awaitTurn counts one more loan for run, as soon as no other run has one.
func (l *lender) awaitTurn(ctx context.Context, run int) error {
	for {
		l.mu.Lock()
		if l.loans == 0 {
			l.run, l.turnEnds = run, make(chan struct{})
		}
		if l.run == run {
			l.loans++
			l.mu.Unlock()
			return nil
		}
		turnEnds := l.turnEnds
		l.mu.Unlock()
		select {
		case <-turnEnds:
		case <-ctx.Done():
			return fmt.Errorf("wait for Apache Kafka, which another run is using: %w", ctx.Err())
		}
	}
}

// borrow returns an idle cluster, wiped. If there is none, or it can't be wiped, it starts one.
func (l *lender) borrow(ctx context.Context, config Config) (*cluster, error) {
	key := config.key()
	c, err := l.takeIdle(key)
	if err != nil {
		return nil, err
	}
	if c != nil {
		if c.administer(ctx, func(ctx context.Context, a admin) error { return a.wipe(ctx) }) == nil {
			return c, nil
		}
		if err := c.close(); err != nil {
			return nil, err
		}
	}
	if c, err = startCluster(ctx, config); err != nil && ctx.Err() == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.failed[key] = err
	}
	return c, err
}

func (l *lender) takeIdle(key string) (*cluster, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	idle := l.idle[key]
	if len(idle) == 0 {
		return nil, l.failed[key]
	}
	l.idle[key] = idle[1:]
	return idle[0], nil
}

// giveBack ends a loan. c is nil if the run never got its cluster.
func (l *lender) giveBack(c *cluster) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c != nil {
		l.idle[c.key()] = append(l.idle[c.key()], c)
	}
	if l.loans--; l.loans == 0 {
		close(l.turnEnds)
	}
}

// Close ends the clusters. They have all been given back by then.
func (l *lender) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, clusters := range l.idle {
		for _, c := range clusters {
			err = errors.Join(err, c.close())
		}
	}
	return err
}

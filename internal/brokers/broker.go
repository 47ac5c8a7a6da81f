// Package brokers says what a local broker must do. Each is a package below this one.
package brokers

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/skewproxy/skewproxy/protocols"
)

// Options is a pointer to a struct of the keys under a proxy's broker, tagged
// like a fault's settings.
type Options interface {
	// Start returns a broker on loopback whose data no other run sees. One that
	// is costly to start keeps its process in the pool. run is the same for all
	// the proxies of a run, and different for each run of the pool.
	Start(ctx context.Context, pool *Pool, run int) (Broker, error)
}

// Broker is a running local broker.
type Broker interface {
	Upstream() protocols.Upstream
	// Fill makes an entity and its messages, past the faults.
	Fill(ctx context.Context, setup Setup) error
	io.Closer
}

// Setup is an entity to make before the clients start.
type Setup struct {
	Proxy      string `yaml:"proxy" doc:"The proxy whose broker gets the entity. Left out, every local broker does."`
	Entity     string `yaml:"entity" doc:"The queue, topic, hub or container. Left out, skewproxy."`
	Messages   int    `yaml:"messages" doc:"How many messages to put in it. Their bodies are m1, m2 and so on."`
	Partitions int    `yaml:"partitions" doc:"How many partitions it has. This makes a Service Bus entity an event hub."`
	Session    string `yaml:"session" doc:"The session or message group that the messages belong to."`
}

// Body returns the body of the setup's message at index i.
func Body(i int) []byte { return []byte("m" + strconv.Itoa(i+1)) }

// Pool holds the broker processes that runs share. The zero Pool is ready.
type Pool struct {
	mu      sync.Mutex
	runs    int
	entries map[string]*entry
}

type entry struct {
	once  sync.Once
	value io.Closer
	err   error
}

// NextRun returns a number, from 0, that no other run of the pool has.
func (p *Pool) NextRun() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs++
	return p.runs - 1
}

// Shared returns the pool's value for key, and calls start the first time.
func Shared[T io.Closer](p *Pool, key string, start func() (T, error)) (T, error) {
	p.mu.Lock()
	if p.entries == nil {
		p.entries = map[string]*entry{}
	}
	if p.entries[key] == nil {
		p.entries[key] = &entry{}
	}
	e := p.entries[key]
	p.mu.Unlock()
	e.once.Do(func() { e.value, e.err = start() })
	value, _ := e.value.(T)
	return value, e.err
}

// Close ends everything in the pool. Call it when no run is using it.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, e := range p.entries {
		if e.err == nil {
			errs = append(errs, e.value.Close())
		}
	}
	p.entries = nil
	return errors.Join(errs...)
}

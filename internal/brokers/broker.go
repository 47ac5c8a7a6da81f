// Package brokers says what a local broker must do. Each is a package below this one.
package brokers

import (
	"context"
	"errors"
	"io"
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

// Feeder is a broker that takes more messages while clients use it.
type Feeder interface {
	// Feed puts messages where the consumers of entity get them, past the faults,
	// and returns once they are stored. entity is the name that a consumer's events
	// give. Where there are partitions, messages that name none are dealt out to them in turn.
	Feed(ctx context.Context, entity string, messages []Message) error
}

// Auditor is a broker that can be read back.
type Auditor interface {
	// Audit calls visit with each message that entity holds, in the order of each
	// partition, and leaves it there. Of a transaction it gives only what is
	// committed. entity is the name that a publish's events give. It returns
	// ErrNoAudit when that is not one place whose messages can all be read.
	Audit(ctx context.Context, entity string, visit func(Stored)) error
}

// ErrNoAudit says that an entity can't be read back.
var ErrNoAudit = errors.New("it can't be read back")

// Stored is a message that an audit found.
type Stored struct {
	// Partition and Offset are as a publish's events give them.
	Partition string
	Offset    int64
	// Body and Key are the very bytes that the protocol's relay digests for an
	// item's Digest and Key. Key is nil when the message has none.
	Body, Key []byte
}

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

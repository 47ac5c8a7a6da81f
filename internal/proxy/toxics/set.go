package toxics

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
)

// MaxToxics bounds the toxics of one proxy.
const MaxToxics = 1000

// The errors of a Set.
var (
	ErrExists   = errors.New("toxic already exists")
	ErrNotFound = errors.New("toxic not found")
)

// Set is the toxics of one proxy, and the connections that they apply to. It is
// safe for concurrent use, and no method waits for a connection.
//
// Locks are taken in the order Set.mu, conn.mu, lane.mu.
type Set struct {
	seed  uint64
	bytes [stream.NumDirections]atomic.Uint64

	mu       sync.Mutex
	entries  []*entry
	conns    map[*conn]struct{}
	added    int
	accepted uint64
}

// entry is a toxic in a set.
type entry struct {
	name    string
	order   int
	seed    uint64
	toxic   Toxic
	matched int
	fired   atomic.Int64
}

// NewSet returns an empty set. The seed decides which connections a toxicity picks.
func NewSet(seed uint64) *Set {
	return &Set{seed: seed, conns: map[*conn]struct{}{}}
}

// Add puts a toxic after the others, on live connections too.
func (s *Set) Add(name string, settings Settings) error {
	toxic := settings.Toxic()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(name) != nil {
		return ErrExists
	}
	if len(s.entries) == MaxToxics {
		return fmt.Errorf("a proxy has a limit of %d toxics", MaxToxics)
	}
	if err := toxic.Check(); err != nil {
		return err
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	s.added++
	e := &entry{name: name, order: s.added, seed: s.seed ^ hash.Sum64(), toxic: toxic}
	s.entries = append(s.entries, e)
	for c := range s.conns {
		e.meet(c)
	}
	return nil
}

// Update changes a toxic, and keeps its place and its counts.
func (s *Set) Update(name string, settings Settings) error {
	toxic := settings.Toxic()
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(name)
	if e == nil {
		return ErrNotFound
	}
	if err := toxic.Check(); err != nil {
		return err
	}
	e.toxic = toxic
	for c := range s.conns {
		e.apply(c)
	}
	return nil
}

// Remove ends a toxic and lets go what it holds. As in Toxiproxy, removing a
// timeout closes the connections that it applied to, since they have lost data.
func (s *Set) Remove(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(name)
	if e == nil {
		return ErrNotFound
	}
	s.entries = slices.DeleteFunc(s.entries, func(other *entry) bool { return other == e })
	for c := range s.conns {
		c.lanes[e.toxic.Direction].set(e, nil)
	}
	return nil
}

// Counts says how many connections a toxic has met, and how many it acted on.
func (s *Set) Counts(name string) (matched, fired int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.find(name); e != nil {
		return e.matched, int(e.fired.Load())
	}
	return 0, 0
}

// Bytes says how much has been read from clients and written to them.
func (s *Set) Bytes() (read, written uint64) {
	return s.bytes[stream.Upstream].Load(), s.bytes[stream.Downstream].Load()
}

// Wrap puts the set's toxics, present and future, on a client's socket. The
// result also has CloseWrite. Its Close does not wait: like the kernel, it sends
// what was written before it closes the socket. stalled is told, from any
// goroutine, for how long a toxic may hold up data that has just reached it.
// What its toxics queue counts toward account, which may be nil.
func (s *Set) Wrap(socket *net.TCPConn, account *budget.Account, stalled func(wait time.Duration)) net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accepted++
	c := newConn(s, s.accepted, socket, account, stalled)
	s.conns[c] = struct{}{}
	for _, e := range s.entries {
		e.meet(c)
	}
	return c
}

// Drop closes every connection at once, with whatever toxics still hold. Call it
// when the proxy stops. The set remains usable.
func (s *Set) Drop() {
	s.mu.Lock()
	conns := s.conns
	s.conns = map[*conn]struct{}{}
	s.mu.Unlock()
	for c := range conns {
		_ = c.abort(net.ErrClosed)
	}
}

func (s *Set) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *Set) find(name string) *entry {
	if i := slices.IndexFunc(s.entries, func(e *entry) bool { return e.name == name }); i >= 0 {
		return s.entries[i]
	}
	return nil
}

func (e *entry) meet(c *conn) {
	e.matched++
	e.apply(c)
}

// apply draws for the connection. The draw depends only on the seed, the toxic's
// name and the connection's number, so an update does not shuffle the victims.
func (e *entry) apply(c *conn) {
	_, idle := e.toxic.Attributes.(*toxi.NoopToxic)
	picked := !idle && rand.New(rand.NewPCG(e.seed, c.number)).Float64() < e.toxic.Toxicity
	for direction, l := range c.lanes {
		if picked && stream.Direction(direction) == e.toxic.Direction {
			l.set(e, e.toxic.Attributes)
		} else {
			l.set(e, nil)
		}
	}
}

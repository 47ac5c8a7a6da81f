package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// The limits on a cluster's state. Past maxBrokers, a response that names a new broker ends
// its connection. Past maxRemembered, a table evicts an entry.
const (
	maxBrokers    = 1024
	maxRemembered = 100_000
)

// unreachableDomain is the suffix of the host name of a broker that an edit made up. The
// listener for such a broker resets every connection.
const unreachableDomain = ".gone.invalid"

// mover is a local broker that can move partition leaders and group coordinators.
type mover interface {
	Nodes() int
	MoveLeader(topic string, partition int32) error
	MoveCoordinator(group string) error
}

// cluster is the relay of one client. It holds the state that the client's connections share.
type cluster struct {
	settings
	hop          protocols.Hop
	host         string       // that the brokers are advertised at
	mover        mover        // nil when nothing can move
	topicCreator topicCreator // nil unless the broker is local

	mu                  sync.Mutex
	brokers             map[string]broker   // by the address that they advertise
	topics              map[[16]byte]string // by ID
	existing            map[string]bool     // the topics that a local broker is known to have had
	missing             map[missingKey]missingTopic
	clients             map[string]clientInfo // by client id
	groups              map[string]groupKind
	sessions            map[sessionKey][]fetchPosition
	pendingEnforcements map[coordinatorKey]kmsg.Request
}

type broker struct {
	node string
	port int32 // of its listener
}

func newCluster(hop protocols.Hop, s settings) (*cluster, error) {
	host, _, err := net.SplitHostPort(hop.Addr())
	if err != nil {
		return nil, fmt.Errorf("read the proxy's address: %w", err)
	}
	c := &cluster{
		settings: s, hop: hop, host: cmp.Or(strings.Trim(s.Advertise, "[]"), host),
		brokers: map[string]broker{}, topics: map[[16]byte]string{}, existing: map[string]bool{}, missing: map[missingKey]missingTopic{},
		clients: map[string]clientInfo{}, groups: map[string]groupKind{}, sessions: map[sessionKey][]fetchPosition{}, pendingEnforcements: map[coordinatorKey]kmsg.Request{},
	}
	c.topicCreator, _ = hop.Upstream().Local.(topicCreator)
	if m, ok := hop.Upstream().Local.(mover); ok && m.Nodes() > 1 {
		c.mover = m
	}
	return c, nil
}

// Env gives the bootstrap address.
func (c *cluster) Env() map[string]string {
	return map[string]string{"KAFKA_BOOTSTRAP_SERVERS": c.hop.Addr()}
}

// Serve relays one connection to one broker.
func (c *cluster) Serve(ctx context.Context, client protocols.Conn) error {
	if strings.HasSuffix(client.Target(), unreachableDomain+":1") {
		client.Cut(wire.ByReset)
		return nil
	}
	upstream, err := client.Dial(ctx)
	if err != nil {
		return err
	}
	return newConnection(c, client, upstream).run(ctx)
}

// advertise puts a listener of the proxy in place of each broker that a response names.
func (c *cluster) advertise(resp kmsg.Response) (changed bool, err error) {
	for n := range shape.Nodes(resp) {
		host, port := shape.Field[string](n, "Host"), shape.Field[int32](n, "Port")
		if host == nil || port == nil || *host == "" || *port <= 0 {
			continue
		}
		node := shape.Get[int32](n, "NodeID")
		if *port, err = c.listenFor(node, net.JoinHostPort(*host, strconv.Itoa(int(*port)))); err != nil {
			return false, fmt.Errorf("no listener for broker %d: %w", node, err)
		}
		*host, changed = c.host, true
	}
	return changed, nil
}

// listenFor returns the port that leads to a broker, and opens it the first time.
func (c *cluster) listenFor(node int32, target string) (int32, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, open := c.brokers[target]
	if !open {
		if len(c.brokers) >= maxBrokers {
			return 0, fmt.Errorf("the cluster is over the limit of %d brokers", maxBrokers)
		}
		var err error
		if b.port, err = c.listen(target); err != nil {
			return 0, err
		}
	}
	b.node = strconv.Itoa(int(node))
	c.brokers[target] = b
	return b.port, nil
}

func (c *cluster) listen(target string) (int32, error) {
	var failure error
	for port := c.Ports.first; port <= c.Ports.last; port++ {
		addr, err := c.hop.Listen(":"+strconv.FormatUint(port, 10), target)
		failure = err
		if err == nil {
			bound, err := strconv.ParseUint(addr[strings.LastIndexByte(addr, ':')+1:], 10, 16)
			return int32(bound), err
		}
	}
	if c.Ports.first != 0 {
		failure = fmt.Errorf("no port is free in %d..%d; give ports one for each broker and client: %w", c.Ports.first, c.Ports.last, failure)
	}
	return 0, failure
}

// NodeAt returns the id of the broker at an address, or "" until a response has named it.
func (c *cluster) NodeAt(target string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.brokers[target].node
}

// topicOf returns the name of a partition's topic, or its ID as Kafka's tools write it.
func (c *cluster) topicOf(p shape.Partition) string {
	if p.ID == [16]byte{} {
		return p.Topic
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if name, ok := c.topics[p.ID]; ok {
		return name
	}
	id := p.ID
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// putBounded adds an entry to a table. If the table is full, it first evicts an arbitrary one.
func putBounded[K comparable, V any](table map[K]V, key K, value V) {
	if _, replaces := table[key]; !replaces && len(table) >= maxRemembered {
		for other := range table {
			delete(table, other)
			break
		}
	}
	table[key] = value
}

// Package protocols defines what a protocol must do: decode bytes into events, and carry out
// the actions that the faults return. Each protocol is a package below this one.
package protocols

import (
	"context"
	"net"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/wire"
)

// Protocol describes one protocol.
type Protocol struct {
	Name    string
	Summary string
	Support wire.Support
	// Port and TLSPort complete an upstream that names no port.
	Port, TLSPort int
	// CheckCode says why a fault's error code can't be sent, or returns nil.
	CheckCode func(code string) error
	// CheckMatch says why no operation with one of these native names could have
	// such an entity and partition on that side, or returns nil. It may be nil.
	CheckMatch func(natives []string, side wire.Side, entity, partition string) error
	// CheckEdit says why an edit can't be made, or returns nil. natives are the
	// operations that its fault names, if any. It is nil when nothing has CanChange.
	CheckEdit func(natives []string, edit wire.Edit) error
	// Codes lists the transient errors that a healthy broker may answer to an operation. It
	// may be nil.
	Codes func(op wire.Op, native string) []string
	// New returns the protocol's settings, with their defaults.
	New func() Settings
}

// Settings is a pointer to a struct of the keys that a protocol adds to a proxy
// in a scenario. Its fields are tagged like a fault's.
type Settings interface {
	// Open makes the relay for one client's listeners.
	Open(Hop) (Relay, error)
}

// Relay serves the connections of one client. It may also be an io.Closer.
type Relay interface {
	// Serve relays one connection until it is over or ctx ends. The connection
	// and those it dialled are closed afterwards. An error is logged, so it must
	// name its cause and quote no credential or body.
	Serve(ctx context.Context, conn Conn) error
	// Env returns the environment variables that point an SDK at this relay.
	Env() map[string]string
}

// Cluster is a Relay whose connections lead to several brokers.
type Cluster interface {
	// NodeAt returns the Node of the broker at a Conn's Target, or "" if that is not yet known.
	NodeAt(target string) string
}

// Hop is the proxy that a relay runs in. It is safe for concurrent use.
type Hop interface {
	// Addr is the host:port of the client's first listener, and TLS whether its
	// listeners speak TLS.
	Addr() string
	TLS() bool
	Upstream() Upstream
	// Entity is the scenario's queue, topic or hub.
	Entity() string
	// Listen opens another listener for this client, whose connections come to
	// the same relay and lead to target. An empty host stands for that of
	// the first listener. It returns the address that it bound.
	Listen(addr, target string) (string, error)
	// Needs lists what the assertions need now. It is cheap, and may change.
	Needs() wire.Feature
	// Digest returns a hash that events use in place of a body, a token or a receipt. Equal
	// bytes give equal digests within a run, however they are split. The bytes can't be
	// recovered from it.
	Digest(parts ...[]byte) string
	// Now is the time since the start of the run.
	Now() time.Duration
	Clock() Clock
	Log() *zerolog.Logger
}

// Upstream is the broker behind a proxy.
type Upstream struct {
	Addr string // host:port
	TLS  bool
	// URL holds what else is known: a scheme, credentials, a path. It is never
	// nil, and must not be logged.
	URL *url.URL
	// Local is the broker itself when skewproxy started it, and otherwise nil. A
	// protocol may ask it for more through an interface of its own.
	Local any
}

// Conn is a client's connection, with TLS already terminated. The proxy observes its Connect
// and its final Close. Its own methods are safe for concurrent use.
type Conn interface {
	Stream
	// Target is the host:port that this connection leads to.
	Target() string
	// Dial connects to Target, with TLS if the upstream has it.
	Dial(ctx context.Context) (Stream, error)
	// Observe records e and sets its Seq, At, origin and Action. It never waits.
	// Call it as soon as the event is read, and before passing the event on.
	// An event that comes with the verb Drop is lost anyway: no fault runs on it.
	Observe(e *wire.Event)
	// Cut carries out a Disconnect. What was written before it still goes out.
	// After a cut by silence, keep reading until a read fails.
	Cut(how wire.How)
	// Blind records that the rest of the connection is relayed without being decoded, which
	// makes the verdicts that depend on it inconclusive.
	Blind(reason string)
}

// Stream is a connection whose sending half can be closed alone.
type Stream interface {
	net.Conn
	CloseWrite() error
}

// Clock relates a broker's clock to run time. For a local broker it is exact.
type Clock interface {
	// Learn notes that the broker's clock read stamp at some run time between
	// from and to. Where nothing bounds it from below, from is -wire.Forever.
	Learn(stamp time.Time, from, to time.Duration)
	// Until turns an expiry on the broker's clock into an item's Until and Slack.
	Until(stamp time.Time) (until, slack time.Duration)
}

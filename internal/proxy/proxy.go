// Package proxy owns the sockets: it listens for clients, takes toxics and TLS
// off their connections, and hands each to its protocol's relay.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// MaxConns is how many connections one proxy holds at a time.
const MaxConns = 20_000

// Run is what a proxy needs of the engine.
type Run interface {
	Observe(*wire.Event)
	Now() time.Duration
	NextConn() uint64
	Needs() wire.Feature
	Digest(parts ...[]byte) string
}

// Config describes a proxy.
type Config struct {
	Name     string
	Settings protocols.Settings
	Entity   string
	// Listen is the first client's address, or "" for a free loopback port. With
	// a fixed port, each further client has the next one.
	Listen  string
	Clients int
	// Shared gives every client the first one's listener.
	Shared bool
	// TLS is the listeners' configuration, or nil for plain listeners.
	TLS *tls.Config

	Upstream protocols.Upstream
	// Answers says that the protocol's broker always answers a client's first bytes.
	Answers bool
	// Roots verify the upstream's certificate; nil stands for the system's.
	Roots *x509.CertPool

	// Budget bounds the memory of its connections; nil stands for the process's.
	Budget *budget.Budget

	Toxics *toxics.Set
	Log    zerolog.Logger
}

// Proxy is a running proxy. To change its addresses, close it and start another
// with the same toxics.
type Proxy struct {
	Config
	run   Run
	clock protocols.Clock
	hops  []*hop

	ctx     context.Context
	cancel  context.CancelFunc
	conns   atomic.Int64
	crashed atomic.Bool // a relay has panicked
	outages outages
	workers sync.WaitGroup
	mu      sync.Mutex // held while a listener is added, and while the proxy is cancelled
}

// Start opens a proxy's listeners.
func Start(config Config, run Run) (*Proxy, error) {
	config.Log = config.Log.With().Str("proxy", config.Name).Logger()
	config.Budget = cmp.Or(config.Budget, budget.Process)
	if config.Toxics == nil {
		config.Toxics = toxics.NewSet(0)
	}
	p := &Proxy{Config: config, run: run, clock: newClock(config.Name, config.Upstream.Local != nil, run)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for client := range max(1, config.Clients) {
		if client > 0 && config.Shared {
			break
		}
		if err := p.open(client); err != nil {
			p.Close()
			return nil, fmt.Errorf("proxy %s: %w", config.Name, err)
		}
	}
	return p, nil
}

func (p *Proxy) open(client int) error {
	listener, err := net.Listen("tcp", listenAddr(p.Listen, client))
	if err != nil {
		return err
	}
	h := &hop{proxy: p, client: client, addr: listener.Addr().String()}
	if h.relay, err = p.Settings.Open(h); err != nil {
		_ = listener.Close()
		return err
	}
	p.hops = append(p.hops, h)
	return h.accept(listener, p.Upstream.Addr)
}

func listenAddr(first string, client int) string {
	first = cmp.Or(first, "127.0.0.1:0")
	host, port, _ := net.SplitHostPort(first)
	if n, _ := strconv.Atoi(port); n > 0 {
		return net.JoinHostPort(host, strconv.Itoa(n+client))
	}
	return first
}

// Bound returns the address that a client's listener is bound to.
func (p *Proxy) Bound(client int) string { return p.hop(client).addr }

// Addr returns the address for a client to dial.
func (p *Proxy) Addr(client int) string { return p.hop(client).Addr() }

// Env returns the protocol's variables for a client.
func (p *Proxy) Env(client int) map[string]string { return p.hop(client).relay.Env() }

// Conns counts the open connections that are known to be a client's.
func (p *Proxy) Conns(client int) int {
	if p.Shared && p.Clients > 1 {
		return 0
	}
	return int(p.hops[client].conns.Load())
}

func (p *Proxy) hop(client int) *hop { return p.hops[min(client, len(p.hops)-1)] }

// Close ends the listeners and every connection, and waits for them.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.Toxics.Drop()
	if !p.awaitWorkers() {
		return
	}
	for _, h := range p.hops {
		if closer, ok := h.relay.(io.Closer); ok {
			_ = closer.Close() // its connections are already gone
		}
	}
}

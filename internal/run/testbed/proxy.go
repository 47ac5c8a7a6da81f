package testbed

import (
	"context"
	"fmt"
	"hash/fnv"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// Proxy is one of a testbed's proxies.
type Proxy struct {
	Spec   scenario.Proxy
	Toxics *toxics.Set
	// Running is nil while the proxy is not listening.
	Running *proxy.Proxy
	broker  brokers.Broker // nil for a remote upstream
}

// prepare starts a proxy's local broker, if it has one.
func (s *Testbed) prepare(ctx context.Context, spec scenario.Proxy) (*Proxy, error) {
	name := fnv.New64a()
	name.Write([]byte(spec.Name))
	p := &Proxy{Spec: spec, Toxics: toxics.NewSet(s.options.Seed ^ name.Sum64())}
	if spec.Upstream != "" {
		return p, nil
	}
	if spec.Broker == nil {
		return nil, fmt.Errorf("proxy %s: %s has no local broker; name one with upstream or --upstream HOST:PORT", spec.Name, spec.Protocol)
	}
	var err error
	if p.broker, err = spec.Broker.Start(ctx, s.options.Pool, s.run); err != nil {
		return nil, fmt.Errorf("proxy %s: %w", spec.Name, err)
	}
	return p, nil
}

func (s *Testbed) listen(p *Proxy) (err error) {
	config := proxy.Config{
		Name: p.Spec.Name, Settings: p.Spec.Settings, Entity: s.Scenario.Entity, Listen: p.Spec.Listen,
		Clients: s.Scenario.Clients, Shared: p.Spec.Shared,
		Upstream: p.Spec.Remote, Roots: p.Spec.Roots, Toxics: p.Toxics, Log: s.options.Log,
		Answers: p.Spec.Entry.Support.Features.Has(wire.Operations),
	}
	if p.broker != nil {
		if config.Upstream = p.broker.Upstream(); config.Upstream.Local == nil {
			config.Upstream.Local = p.broker
		}
	}
	if p.Spec.TLS {
		if err := s.makeAuthority(); err != nil {
			return err
		}
		config.TLS = s.ca.Server()
	}
	p.Running, err = proxy.Start(config, s.Engine)
	return err
}

func (p *Proxy) close() error {
	if p.Running != nil {
		p.Running.Close()
	}
	broker := p.broker
	if p.broker = nil; broker == nil {
		return nil
	}
	return broker.Close()
}

// Reach checks that every remote upstream takes a connection.
func (s *Testbed) Reach(ctx context.Context) error {
	for _, p := range s.Proxies() {
		if p.Spec.Upstream != "" {
			if err := p.Running.Reach(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Conns counts a client's open connections.
func (s *Testbed) Conns(client int) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.proxies {
		if p.Running != nil {
			n += p.Running.Conns(client)
		}
	}
	return n
}

// brokerOf returns the local broker of the proxy with a name, or nil.
func (s *Testbed) brokerOf(name string) brokers.Broker {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.proxies {
		if p.Spec.Name == name {
			return p.broker
		}
	}
	return nil
}

// Package relaytest runs a relay in the real proxy, with a test's own decisions in
// place of the faults.
package relaytest

import (
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// Proxy is a proxy under test. It closes with the test.
type Proxy struct {
	Addr string
	Env  map[string]string

	*engine.Engine
	t       testing.TB
	support wire.Support
	decide  func(*wire.Event)

	mu      sync.Mutex
	events  []wire.Event
	checker contract.Checker
	// releases are those that the engine adds to the event being observed.
	releases []wire.Event
	log      []byte
}

// Start runs a protocol in front of upstream. decide may set the Action of each
// operation; for a Delay the gate is supplied. It is called for one event at a
// time, and may be nil. The test fails if an event breaks the event contract, or
// claims an ability that the protocol does not declare.
func Start(t testing.TB, protocol protocols.Protocol, upstream protocols.Upstream, decide func(*wire.Event), tweaks ...func(*proxy.Config)) *Proxy {
	t.Helper()
	if upstream.URL == nil {
		upstream.URL = &url.URL{Host: upstream.Addr}
	}
	p := &Proxy{Engine: engine.New(report.About{}, new(trace.Window)), t: t, support: protocol.Support, decide: decide}
	p.Listen(func(e *wire.Event) {
		if e.Kind == wire.Released {
			p.releases = append(p.releases, *e)
		}
	})
	config := proxy.Config{Name: "p", Settings: protocol.New(), Entity: "orders", Upstream: upstream, Log: zerolog.New(logWriter{p})}
	for _, tweak := range tweaks {
		tweak(&config)
	}
	running, err := proxy.Start(config, p)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(running.Close)
	p.Addr, p.Env = running.Addr(0), running.Env(0)
	return p
}

// Needs asks the protocol for everything.
func (*Proxy) Needs() wire.Feature { return ^wire.Feature(0) }

// Observe numbers e, and lets the test decide on it.
func (p *Proxy) Observe(e *wire.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Engine.Observe(e)
	if e.Kind == wire.Traffic && e.Action.Verb != wire.Drop && p.decide != nil {
		p.decide(e)
	}
	if e.Action.Delay > 0 && e.Action.Gate == nil {
		gate := make(chan struct{})
		time.AfterFunc(e.Action.Delay, func() { close(gate) })
		e.Action.Gate = gate
	}
	if declared := p.support.Abilities(e.Op, e.Side); !declared.Has(e.Can) {
		p.t.Errorf("%s %s (%s) can do %013b, and the protocol declares %013b", e.Op, e.Side, e.Native, e.Can, declared)
	}
	for _, e := range append([]wire.Event{*e}, p.releases...) {
		if err := p.checker.Check(&e); err != nil {
			p.t.Errorf("the event contract is broken: %v", err)
		}
		e.Items = slices.Clone(e.Items)
		p.events = append(p.events, e)
	}
	p.releases = nil
}

// Events returns the events so far.
func (p *Proxy) Events() []wire.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

// Await returns the first event that wanted accepts, waiting for it if need be.
func (p *Proxy) Await(wanted func(*wire.Event) bool) wire.Event {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		for _, e := range p.Events() {
			if wanted(&e) {
				return e
			}
		}
	}
	p.t.Fatalf("the event never came; the log says: %s", p.Log())
	return wire.Event{}
}

// Log returns what the proxy has logged.
func (p *Proxy) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.log)
}

type logWriter struct{ p *Proxy }

func (w logWriter) Write(line []byte) (int, error) {
	w.p.mu.Lock()
	defer w.p.mu.Unlock()
	w.p.log = append(w.p.log, line...)
	return len(line), nil
}

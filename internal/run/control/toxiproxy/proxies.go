package toxiproxy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
)

// Host runs the proxies.
type Host interface {
	// Check says why a protocol can't be used. The empty one is plain TCP.
	Check(protocol string) error
	// Create makes a proxy that is not yet listening.
	Create(Proxy) (Hop, error)
}

// Hop is a proxy that a Host runs.
type Hop interface {
	// Start listens, and returns the address that it bound.
	Start(listen, upstream string) (string, error)
	// Stop closes the listener and the connections, and keeps the toxics.
	Stop()
	// Delete stops the proxy for good.
	Delete()
	Toxics() *toxics.Set
}

// Proxy is a proxy's settings.
type Proxy struct {
	Name     string `json:"name"`
	Listen   string `json:"listen"`
	Upstream string `json:"upstream"`
	Enabled  bool   `json:"enabled"`
	Protocol string `json:"protocol,omitempty"`
}

type record struct {
	Proxy
	Logger struct{} // Toxiproxy shows its own by accident
	Toxics []*toxic `json:"toxics"` // upstream ones first
	hop    Hop
}

func newRecord(p Proxy, hop Hop) *record {
	p.Enabled = false
	return &record{Proxy: p, Toxics: []*toxic{}, hop: hop}
}

func (p *record) setEnabled(enabled bool) error {
	switch {
	case enabled && !p.Enabled:
		addr, err := p.hop.Start(p.Listen, p.Upstream)
		if unbound, ok := errors.AsType[*net.OpError](err); ok {
			return unbound
		} else if err != nil {
			return badBody(err)
		}
		p.Listen = addr
	case p.Enabled && !enabled:
		p.hop.Stop()
	}
	p.Enabled = enabled
	return nil
}

// Adopt shows a proxy that is already listening.
func (a *API) Adopt(p Proxy, hop Hop) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.proxies[p.Name] = newRecord(p, hop)
	a.proxies[p.Name].Enabled = true
}

// Reset enables every proxy and removes its toxics.
func (a *API) Reset() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reset()
}

func (a *API) reset() error {
	for _, p := range a.sorted() {
		if err := p.setEnabled(true); err != nil {
			return err
		}
		p.clearToxics()
	}
	return nil
}

func (a *API) sorted() []*record {
	return slices.SortedFunc(maps.Values(a.proxies), func(a, b *record) int { return cmp.Compare(a.Name, b.Name) })
}

// check looks for what a new proxy needs. where ends the name of a missing field.
func (a *API) check(p Proxy, where string) error {
	switch {
	case p.Name == "":
		return fmt.Errorf("%w: name%s", errMissingField, where)
	case p.Upstream == "":
		return fmt.Errorf("%w: upstream%s", errMissingField, where)
	}
	return badBody(a.host.Check(p.Protocol))
}

func (a *API) createProxy(c call) (any, error) {
	input := Proxy{Enabled: true}
	if err := decode(c.body, &input); err != nil {
		return nil, err
	}
	if err := a.check(input, ""); err != nil {
		return nil, err
	}
	if a.proxies[input.Name] != nil {
		return nil, errProxyExists
	}
	return a.add(input)
}

func (a *API) add(input Proxy) (*record, error) {
	hop, err := a.host.Create(input)
	if err != nil {
		return nil, badBody(err)
	}
	p := newRecord(input, hop)
	if err := p.setEnabled(input.Enabled); err != nil {
		hop.Delete()
		return nil, err
	}
	a.proxies[p.Name] = p
	return p, nil
}

func (a *API) updateProxy(c call) (any, error) {
	p, input := c.proxy, c.proxy.Proxy
	if err := decode(c.body, &input); err != nil {
		return nil, err
	}
	if input.Protocol != p.Protocol {
		return nil, badBody(errors.New("protocol: it can't be changed; delete the proxy and create it again"))
	}
	if input.Listen != p.Listen || input.Upstream != p.Upstream {
		_ = p.setEnabled(false)
		p.Listen, p.Upstream = input.Listen, input.Upstream
	}
	return p, p.setEnabled(input.Enabled)
}

func (a *API) remove(p *record) {
	p.hop.Delete()
	delete(a.proxies, p.Name)
}

// Status is a proxy, with what its toxics have done.
type Status struct {
	Proxy
	Toxics []Tally `json:"toxics"`
	// Read and Written count the bytes from and to clients.
	Read    uint64 `json:"bytes_read"`
	Written uint64 `json:"bytes_written"`
}

// Tally says how many connections a toxic has met, and how many it acted on.
type Tally struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Matched int    `json:"matched"`
	Fired   int    `json:"fired"`
}

// Statuses lists the proxies, by name.
func (a *API) Statuses() []Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := []Status{}
	for _, p := range a.sorted() {
		s := Status{Proxy: p.Proxy, Toxics: []Tally{}}
		s.Protocol = cmp.Or(s.Protocol, "tcp")
		s.Read, s.Written = p.hop.Toxics().Bytes()
		for _, t := range p.Toxics {
			matched, fired := p.hop.Toxics().Counts(key(t))
			s.Toxics = append(s.Toxics, Tally{t.Name, t.Type, matched, fired})
		}
		all = append(all, s)
	}
	return all
}

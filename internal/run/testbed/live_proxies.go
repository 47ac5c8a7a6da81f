package testbed

import (
	"context"
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/internal/scenario"
)

// MaxProxies bounds the proxies of a live testbed.
const MaxProxies = 10_000

// AddProxy adds a proxy that has an upstream and is not yet listening. It gets
// the toxics that name no other proxy.
func (l *Live) AddProxy(spec scenario.Proxy) (*Proxy, error) {
	defer l.lockAll()()
	if len(l.proxies) >= MaxProxies {
		return nil, fmt.Errorf("the limit of %d proxies is reached; delete one", MaxProxies)
	}
	p, err := l.prepare(context.Background(), spec)
	if err != nil {
		return nil, err
	}
	for _, f := range l.toxics {
		if f.Match.Proxy == "" || f.Match.Proxy == spec.Name {
			if err := p.Toxics.Add(f.Name, f.Toxic); err != nil {
				return nil, err
			}
		}
	}
	l.proxies = append(l.proxies, p)
	return p, nil
}

// StartProxy makes a stopped proxy listen as spec says, and returns the address that it bound.
func (l *Live) StartProxy(p *Proxy, spec scenario.Proxy) (string, error) {
	defer l.lockAll()()
	p.Spec = spec
	if err := l.listen(p); err != nil {
		return "", err
	}
	return p.Running.Bound(0), nil
}

// StopProxy closes a proxy's listeners and connections. Its toxics and its broker stay.
func (l *Live) StopProxy(p *Proxy) {
	defer l.lockAll()()
	if p.Running != nil {
		p.Running.Close()
		p.Running = nil
	}
}

// RemoveProxy ends a proxy and its local broker.
func (l *Live) RemoveProxy(p *Proxy) {
	defer l.lockAll()()
	l.proxies = slices.DeleteFunc(l.proxies, func(other *Proxy) bool { return other == p })
	if err := p.close(); err != nil {
		l.options.Log.Warn().Err(err).Msg("could not stop a local broker")
	}
}

func (l *Live) lockAll() (unlock func()) {
	l.changing.Lock()
	l.mu.Lock()
	return func() {
		l.mu.Unlock()
		l.changing.Unlock()
	}
}

package control

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/internal/run/control/toxiproxy"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/protocols"
)

// host runs the proxies of Toxiproxy's API on a testbed.
type host struct {
	live        *testbed.Live
	defaultHost string
}

// adopt returns Toxiproxy's API, with the scenario's proxies already in it.
func adopt(live *testbed.Live, defaultHost string) *toxiproxy.API {
	h := host{live, cmp.Or(defaultHost, "127.0.0.1")}
	api := toxiproxy.New(h)
	for _, p := range live.Proxies() {
		shown := toxiproxy.Proxy{Name: p.Spec.Name, Protocol: p.Spec.Protocol, Listen: p.Running.Bound(0), Upstream: p.Running.Upstream.Addr}
		api.Adopt(shown, &hop{host: h, proxy: p, spec: p.Spec, upstream: shown.Upstream})
	}
	return api
}

func (host) Check(protocol string) error {
	_, err := registry.Choose(cmp.Or(protocol, "tcp"))
	return err
}

func (h host) Create(input toxiproxy.Proxy) (toxiproxy.Hop, error) {
	entry, err := registry.Choose(cmp.Or(input.Protocol, "tcp"))
	if err != nil {
		return nil, err
	}
	spec := scenario.Proxy{Name: input.Name, Protocol: entry.Name, Entry: entry, Settings: entry.New()}
	if err := setUpstream(&spec, input.Upstream); err != nil {
		return nil, err
	}
	p, err := h.live.AddProxy(spec)
	return &hop{host: h, proxy: p, spec: spec, upstream: input.Upstream}, err
}

// setUpstream takes any text for plain TCP, since Toxiproxy finds a bad address only when it dials.
func setUpstream(spec *scenario.Proxy, upstream string) error {
	if spec.Protocol == "tcp" && !strings.Contains(upstream, "://") {
		spec.Upstream, spec.Remote = upstream, protocols.Upstream{Addr: upstream, URL: &url.URL{Host: upstream}}
		return nil
	}
	if err := spec.SetUpstream(upstream); err != nil {
		return fmt.Errorf("upstream: %w", err)
	}
	return nil
}

type hop struct {
	host
	proxy *testbed.Proxy
	// spec holds the first upstream in full, and upstream is how the API shows it.
	spec     scenario.Proxy
	upstream string
}

func (h *hop) Start(listen, upstream string) (string, error) {
	spec := h.spec
	if spec.Listen = cmp.Or(listen, ":0"); strings.HasPrefix(spec.Listen, ":") {
		spec.Listen = net.JoinHostPort(h.defaultHost, spec.Listen[1:])
	}
	if upstream != h.upstream {
		if spec.Upstream == "" {
			return "", errors.New("upstream: this proxy has a local broker; delete it and create it again")
		}
		if err := setUpstream(&spec, upstream); err != nil {
			return "", err
		}
	}
	return h.live.StartProxy(h.proxy, spec)
}

func (h *hop) Stop() { h.live.StopProxy(h.proxy) }

func (h *hop) Delete() { h.live.RemoveProxy(h.proxy) }

func (h *hop) Toxics() *toxics.Set { return h.proxy.Toxics }

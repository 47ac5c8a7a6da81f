package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Overrides is what the command line changes in a scenario.
type Overrides struct {
	Set map[string]string
	// Upstream and Listen hold [PROXY=]ADDR.
	Upstream, Listen []string
	TLS              bool
	Duration         time.Duration
	FailFast         bool
	// Broker picks the kind of local broker, where a protocol has several.
	Broker string
}

func (o Overrides) apply(proxies []Proxy) error {
	for i := range proxies {
		proxies[i].TLS = proxies[i].TLS || o.TLS
	}
	if err := assign("--upstream", o.Upstream, proxies, (*Proxy).SetUpstream); err != nil {
		return err
	}
	if err := o.checkBroker(proxies); err != nil {
		return fmt.Errorf("--broker: %w", err)
	}
	return assign("--listen", o.Listen, proxies, (*Proxy).SetListen)
}

// checkBroker refuses a kind of broker that would have no effect.
func (o Overrides) checkBroker(proxies []Proxy) error {
	if o.Broker == "" {
		return nil
	}
	protocols := registry.BrokerKinds()
	kinds := slices.Sorted(maps.Keys(protocols))
	kind, ok := settings.Choose(o.Broker, kinds)
	if !ok {
		return fmt.Errorf("there is no broker %q; %s", o.Broker, settings.Suggest(o.Broker, kinds))
	}
	speaks := func(p Proxy) bool { return p.Protocol == protocols[kind] }
	switch {
	case !slices.ContainsFunc(proxies, speaks):
		return fmt.Errorf("%s is a broker for %s, and no proxy has that protocol; leave the flag out", kind, protocols[kind])
	case !slices.ContainsFunc(proxies, func(p Proxy) bool { return speaks(p) && p.Broker != nil }):
		return fmt.Errorf("%s is a local broker, and an upstream takes its place; give only one of them", kind)
	}
	return nil
}

func assign(flag string, values []string, proxies []Proxy, set func(*Proxy, string) error) error {
	var names []string
	for _, p := range proxies {
		names = append(names, p.Name)
	}
	for _, value := range values {
		name, addr, named := strings.Cut(value, "=")
		if !named || !proxyName.MatchString(name) {
			if len(proxies) > 1 {
				return fmt.Errorf("%s: say which proxy, as in %s %s=ADDR; the scenario has %s", flag, flag, names[0], strings.Join(names, ", "))
			}
			name, addr = names[0], value
		}
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("%s: there is no proxy %q; %s", flag, name, settings.Suggest(name, names))
		}
		if addr == "" {
			return fmt.Errorf("%s: the address is empty; write host:port", flag)
		}
		if err := set(&proxies[i], addr); err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
}

// Flags returns the flags that ask for the same changes.
func (o Overrides) Flags() []string {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(o.Set)) {
		flags = append(flags, "--set", name+"="+o.Set[name])
	}
	for _, addr := range o.Upstream {
		flags = append(flags, "--upstream", addr)
	}
	for _, addr := range o.Listen {
		flags = append(flags, "--listen", addr)
	}
	if o.Broker != "" {
		flags = append(flags, "--broker", o.Broker)
	}
	if o.TLS {
		flags = append(flags, "--tls")
	}
	if o.Duration > 0 {
		flags = append(flags, "--duration", o.Duration.String())
	}
	if o.FailFast {
		flags = append(flags, "--fail-fast")
	}
	return flags
}

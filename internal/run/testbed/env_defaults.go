package testbed

import "github.com/skewproxy/skewproxy/protocols"

// envDefaulter is the settings of a protocol whose SDKs also need the endpoints of
// services that have no proxy. proxied lists the protocols that have one.
type envDefaulter interface {
	DefaultEnv(upstream protocols.Upstream, proxied []string) map[string]string
}

// addDefaults completes env, which holds what every relay gave. The caller holds s.mu.
func (s *Testbed) addDefaults(env map[string]string) {
	var proxied []string
	for _, p := range s.proxies {
		proxied = append(proxied, p.Spec.Protocol)
	}
	for _, p := range s.proxies {
		settings, ok := p.Spec.Settings.(envDefaulter)
		if !ok || p.Running == nil {
			continue
		}
		upstream := p.Spec.Remote
		if p.broker != nil {
			upstream = p.broker.Upstream()
		}
		for name, value := range settings.DefaultEnv(upstream, proxied) {
			env[name] = mergeValues(env[name], value)
		}
	}
}

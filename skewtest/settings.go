package skewtest

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/internal/proxy/certs"
)

// Settings lead one client to the proxies.
type Settings struct {
	env map[string]string
	tls *tls.Config
}

// Addr returns the host:port of the first proxy.
func (s Settings) Addr() string { return s.env["SKEWPROXY_ADDR"] }

// Entity returns the scenario's queue, topic or hub.
func (s Settings) Entity() string { return s.env["SKEWPROXY_ENTITY"] }

// Env returns a variable that `skewproxy run` would give its command, such as
// KAFKA_BOOTSTRAP_SERVERS, or "" if there is none.
func (s Settings) Env(name string) string { return s.env[name] }

// Environ returns all the variables as NAME=VALUE, for a child process.
func (s Settings) Environ() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		pairs = append(pairs, name+"="+s.env[name])
	}
	return pairs
}

// TLSConfig returns a configuration that trusts the proxies, or nil if none speaks TLS.
func (s Settings) TLSConfig() *tls.Config { return s.tls.Clone() }

// Client returns the settings of one of the scenario's clients, from 0.
func (r *Run) Client(index int) Settings {
	r.t.Helper()
	if index < 0 || index >= len(r.clients) {
		r.must(fmt.Errorf("there is no client %d; the scenario has clients: %d", index, len(r.clients)))
	}
	return r.clients[index]
}

func (r *Run) readSettings() error {
	for client := range r.live.Scenario.Clients {
		env, err := r.live.Env(client)
		if err != nil {
			return err
		}
		s := Settings{env: env}
		if file := env["SKEWPROXY_CA_FILE"]; file != "" {
			s.tls = new(tls.Config)
			if s.tls.RootCAs, err = certs.Trust(file); err != nil {
				return err
			}
		}
		r.clients = append(r.clients, s)
	}
	r.Settings = r.clients[0]
	return nil
}

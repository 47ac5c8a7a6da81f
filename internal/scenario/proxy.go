package scenario

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/proxy/certs"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/protocols"
)

// Proxy is one of a scenario's proxies. Its protocol's settings add keys to these.
type Proxy struct {
	Protocol   string         `yaml:"protocol" required:"true" doc:"What the client and the broker speak."`
	Upstream   string         `yaml:"upstream" doc:"The broker, as host:port or a URL whose scheme says whether it has TLS. Left out, skewproxy starts a local one."`
	UpstreamCA string         `yaml:"upstream_ca" doc:"A PEM file of authorities that the upstream's certificate may come from, beside the system's."`
	Listen     string         `yaml:"listen" doc:"Where the proxy listens, as host:port or a loopback port. Left out, a free loopback port."`
	TLS        bool           `yaml:"tls" doc:"Speak TLS to the client, with a certificate from the run's own CA."`
	Shared     bool           `yaml:"shared" doc:"Give every copy of the command the same listener. Its traffic counts as client 0's."`
	BrokerKeys settings.Value `yaml:"broker" doc:"The options of the local broker. For Kafka, kfake or apache alone stands for its type."`

	Name     string
	Entry    registry.Entry
	Settings protocols.Settings
	// Broker is the local broker's options, or nil when Remote is the upstream.
	Broker brokers.Options
	Remote protocols.Upstream
	Roots  *x509.CertPool
}

var proxyName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

func (s *Scenario) parseProxies(o Overrides) error {
	entries, err := s.Keys.Proxies.Entries()
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return s.Keys.Proxies.Errorf("there is no proxy; add one, such as bus: {protocol: servicebus}")
	}
	for _, e := range entries {
		if !proxyName.MatchString(e.Name) {
			return e.Key.Errorf("a proxy's name holds only letters, digits, dashes, dots and underscores")
		}
		if i := slices.IndexFunc(s.Proxies, func(p Proxy) bool { return p.Variable() == variable(e.Name) }); i >= 0 {
			return e.Key.Errorf("this proxy and %s would share %s; rename one", s.Proxies[i].Name, variable(e.Name))
		}
		p, err := parseProxy(e.Name, e.Value, o.Broker)
		if err != nil {
			return err
		}
		s.Proxies = append(s.Proxies, p)
	}
	if err := o.apply(s.Proxies); err != nil {
		return err
	}
	for i := range s.Proxies {
		if s.Proxies[i].Roots, err = certs.Trust(s.Proxies[i].UpstreamCA); err != nil {
			return entries[i].Value.At("upstream_ca").Errorf("%s", err)
		}
	}
	return nil
}

// ParseProxy reads a proxy. It reads no file, so Roots stays nil.
func ParseProxy(name string, v settings.Value) (Proxy, error) { return parseProxy(name, v, "") }

// parseProxy puts brokerKind, unless it is empty, in place of the kind of local broker that v names.
func parseProxy(name string, v settings.Value, brokerKind string) (Proxy, error) {
	protocol, v, err := settings.Pick(v, "protocol", "protocol", registry.NamesAndAliases(), func(name string) string { return name })
	if err != nil {
		return Proxy{}, err
	}
	entry, _ := registry.Choose(protocol) // Pick has checked the name
	p := Proxy{Name: name, Entry: entry, Settings: entry.New()}
	if err := v.Decode(&p, p.Settings); err != nil {
		return p, err
	}
	p.Protocol = entry.Name
	if entry.Broker != nil {
		p.Broker = entry.Broker()
		err = p.decodeBroker(brokerKind)
	} else if !p.BrokerKeys.Absent() {
		err = p.BrokerKeys.Errorf("%s has no local broker; name an upstream", entry.Name)
	}
	if err != nil {
		return p, err
	}
	if err := p.SetListen(p.Listen); err != nil {
		return p, v.At("listen").Errorf("%s", err)
	}
	if err := p.SetUpstream(p.Upstream); err != nil {
		return p, v.At("upstream").Errorf("%s", err)
	}
	return p, nil
}

// decodeBroker reads the local broker's options. Where a protocol has several
// kinds of broker, a name alone stands for the key type.
func (p *Proxy) decodeBroker(kind string) (err error) {
	keys := p.BrokerKeys
	choice, several := p.Broker.(registry.BrokerChoice)
	if !several {
		return keys.Decode(p.Broker)
	}
	if !keys.Absent() && keys.Node.Kind == yaml.ScalarNode {
		if _, keys, err = settings.Pick(keys, "type", "broker", choice.Kinds(), func(kind string) string { return kind }); err != nil {
			return err
		}
	}
	if kind, ok := settings.Choose(kind, choice.Kinds()); ok {
		choice.Override(kind)
	}
	return keys.Decode(p.Broker)
}

// Variable is the name of the variable that holds the proxy's address.
func (p Proxy) Variable() string { return variable(p.Name) }

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

func variable(proxy string) string {
	return "SKEWPROXY_" + notInVariable.ReplaceAllString(strings.ToUpper(proxy), "_") + "_ADDR"
}

// SetListen takes host:port, or a port alone, which is on loopback.
func (p *Proxy) SetListen(addr string) error {
	if addr == "" {
		return nil
	}
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if _, invalid := strconv.ParseUint(port, 10, 16); err != nil || invalid != nil {
		return fmt.Errorf("%q is not an address to listen on; write one like 127.0.0.1:5672", strings.TrimPrefix(addr, ":"))
	}
	p.Listen = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	return nil
}

var (
	plainSchemes  = []string{"tcp", "amqp", "http", "ws", "kafka", "plaintext"}
	secureSchemes = []string{"tls", "ssl", "amqps", "https", "wss", "sb"}
)

// SetUpstream takes host:port or a URL, in place of the local broker. Its errors
// don't repeat the address, which may hold a password.
func (p *Proxy) SetUpstream(addr string) error {
	if addr == "" {
		return nil
	}
	text := addr
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsAny(u.Host, ",;=") {
		return errors.New("this is not one address; write host:port, or a URL such as amqps://host:5671")
	}
	secure := slices.Contains(secureSchemes, u.Scheme)
	if !secure && u.Scheme != "" && !slices.Contains(plainSchemes, u.Scheme) {
		return fmt.Errorf("unknown scheme %q; %s", u.Scheme, settings.Suggest(u.Scheme, slices.Concat(plainSchemes, secureSchemes)))
	}
	port := cmp.Or(u.Port(), strconv.Itoa(p.defaultPort(u.Scheme, secure)))
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("it needs a port from 1 to 65535; write host:port")
	}
	p.Upstream, p.Broker = addr, nil
	p.Remote = protocols.Upstream{Addr: net.JoinHostPort(u.Hostname(), port), TLS: secure, URL: u}
	return nil
}

func (p *Proxy) defaultPort(scheme string, secure bool) int {
	switch {
	case scheme == "http" || scheme == "ws":
		return 80
	case scheme == "https" || scheme == "wss":
		return 443
	case secure:
		return p.Entry.TLSPort
	default:
		return p.Entry.Port
	}
}

package azurestorage

import (
	"net"
	"os"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/protocols"
)

// The account that every storage emulator has, and its published key.
const (
	emulatorAccount = "devstoreaccount1"
	emulatorKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

const connectionVariable = "AZURE_STORAGE_CONNECTION_STRING"

// emulatorPorts are where an emulator listens unless it is told otherwise.
var emulatorPorts = map[string]string{Blob: "10000", Queue: "10001", Table: "10002"}

// Env returns the connection string, with this service's endpoint only. Each
// proxy adds its own, and OtherEndpoints gives the rest.
func (s *Service) Env() map[string]string {
	scheme := schemeOf(s.Hop.TLS())
	endpoint := scheme + "://" + s.Hop.Addr()
	if s.host == "" {
		endpoint += "/" + s.account
	}
	return map[string]string{
		connectionVariable: "DefaultEndpointsProtocol=" + scheme + ";" + s.credential() + ";" + s.kind + "Endpoint=" + endpoint + ";",
	}
}

func schemeOf(tls bool) string {
	if tls {
		return "https"
	}
	return "http"
}

// credential is what the client signs with: the upstream URL's key or SAS, or
// else those of the user's own connection string, or else the emulator's key.
func (s *Service) credential() string {
	upstream, named := s.Hop.Upstream().URL, "AccountName="+s.account+";AccountKey="
	if key, ok := upstream.User.Password(); ok {
		return named + key
	}
	if upstream.Query().Has("sig") {
		return "SharedAccessSignature=" + upstream.RawQuery
	}
	switch own := ownConnectionString(); {
	case own["AccountName"] == s.account && own["AccountKey"] != "":
		return named + own["AccountKey"]
	case own["SharedAccessSignature"] != "" && strings.Contains(own[s.kind+"Endpoint"], s.account):
		return "SharedAccessSignature=" + own["SharedAccessSignature"]
	default:
		return named + emulatorKey
	}
}

// ownConnectionString returns the keys of the connection string in our own environment.
func ownConnectionString() map[string]string {
	own := map[string]string{}
	for part := range strings.SplitSeq(os.Getenv(connectionVariable), ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		own[key] = value
	}
	return own
}

// OtherEndpoints returns a connection string's endpoints for the services that are
// not among the proxied protocols. They lead past the proxy, to the account of
// upstream, which is a service of the given kind. Some SDKs refuse a string that
// lacks an endpoint, and others send that service's requests to Azure.
func OtherEndpoints(kind string, upstream protocols.Upstream, proxied []string) map[string]string {
	var endpoints string
	for _, other := range []string{Blob, Queue, Table} {
		if !slices.Contains(proxied, "azure-"+strings.ToLower(other)) {
			endpoints += other + "Endpoint=" + directEndpoint(other, kind, upstream) + ";"
		}
	}
	return map[string]string{connectionVariable: endpoints}
}

// directEndpoint finds the service other of upstream's account. Where nothing says
// where that is, it gives a host that can't exist, whose name explains the error.
func directEndpoint(other, kind string, upstream protocols.Upstream) string {
	if local, ok := upstream.Local.(interface{ Endpoint(service string) string }); ok {
		return local.Endpoint(other)
	}
	account, host := accountOf(kind, upstream)
	name, port, _ := net.SplitHostPort(upstream.Addr)
	scheme, own := schemeOf(upstream.TLS)+"://", ownConnectionString()
	switch {
	case own["AccountName"] == account && own[other+"Endpoint"] != "":
		return own[other+"Endpoint"]
	case host != "":
		return scheme + strings.Replace(host, "."+strings.ToLower(kind)+".", "."+strings.ToLower(other)+".", 1)
	case port == emulatorPorts[kind]:
		return scheme + net.JoinHostPort(name, emulatorPorts[other]) + "/" + account
	default:
		return scheme + "no-azure-" + strings.ToLower(other) + "-proxy.invalid/" + account
	}
}

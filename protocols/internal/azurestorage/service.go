// Package azurestorage holds what Azure Storage's queue and blob services share:
// accounts and connection strings, error answers, and times.
package azurestorage

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// The account that every storage emulator has, and its published key.
const (
	emulatorAccount = "devstoreaccount1"
	emulatorKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

const connectionVariable = "AZURE_STORAGE_CONNECTION_STRING"

// Service is all of an httprelay.Service but Decode, and a relay's Env. A protocol embeds it.
type Service struct {
	Errors
	Hop protocols.Hop

	kind    string
	account string
	host    string // the upstream's, when that names the account; the path does otherwise
}

// New returns the service of a kind, Queue or Blob, with errors beyond the common ones.
func New(hop protocols.Hop, kind string, errors Errors) Service {
	s := Service{Errors: errors, Hop: hop, kind: kind}
	upstream := hop.Upstream()
	host, port, _ := net.SplitHostPort(upstream.Addr)
	s.account, _, _ = strings.Cut(strings.TrimPrefix(upstream.URL.Path, "/"), "/")
	if label, rest, _ := strings.Cut(host, "."); s.account == "" && strings.Contains("."+rest, "."+strings.ToLower(kind)+".") {
		s.account, s.host = label, upstream.Addr
		if port == "80" || port == "443" {
			s.host = host
		}
	}
	s.account = cmp.Or(s.account, upstream.URL.User.Username(), emulatorAccount)
	return s
}

// Resource splits a request's path into the queue or container, and what is below it.
func (s *Service) Resource(req *httprelay.Request) (entity, below string) {
	path := strings.TrimPrefix(req.URL.Path, "/")
	if s.host == "" {
		_, path, _ = strings.Cut(path, "/")
	}
	entity, below, _ = strings.Cut(path, "/")
	return entity, below
}

// Env returns the connection string, with this service's endpoint only.
func (s *Service) Env() map[string]string {
	scheme := "http"
	if s.Hop.TLS() {
		scheme = "https"
	}
	endpoint := scheme + "://" + s.Hop.Addr()
	if s.host == "" {
		endpoint += "/" + s.account
	}
	return map[string]string{
		connectionVariable: "DefaultEndpointsProtocol=" + scheme + ";" + s.credential() + ";" + s.kind + "Endpoint=" + endpoint + ";",
	}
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
	own := map[string]string{}
	for part := range strings.SplitSeq(os.Getenv(connectionVariable), ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		own[key] = value
	}
	switch {
	case own["AccountName"] == s.account && own["AccountKey"] != "":
		return named + own["AccountKey"]
	case own["SharedAccessSignature"] != "" && strings.Contains(own[s.kind+"Endpoint"], s.account):
		return "SharedAccessSignature=" + own["SharedAccessSignature"]
	default:
		return named + emulatorKey
	}
}

// Forward sets the Host that Azure finds the account by. No signature covers it.
func (s *Service) Forward(req *httprelay.Request) error {
	if s.host != "" {
		req.SetHeader("Host", s.host)
	}
	return nil
}

// Received learns the upstream's clock from a response's Date, which is cut to the second.
func (s *Service) Received(resp *httprelay.Response) {
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		s.Hop.Clock().Learn(date, resp.Sent-time.Second, resp.Received)
	}
}

// Time is what the upstream's clock reads now, as far as that is known.
func (s *Service) Time() time.Time {
	now := time.Now()
	until, slack := s.Hop.Clock().Until(now)
	if slack > time.Hour {
		return now
	}
	return now.Add(s.Hop.Now() - until - slack/2)
}

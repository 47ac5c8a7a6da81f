// Package azurestorage holds what Azure Storage's blob, queue and table services share:
// accounts and connection strings, error answers, and times.
package azurestorage

import (
	"cmp"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// The kinds of service, as a connection string names them.
const (
	Blob  = "Blob"
	Queue = "Queue"
	Table = "Table"
)

// NoETag is the ETag of a claim that succeeds only if its record does not exist yet.
// A claim with an empty ETag has no condition.
const NoETag = "none"

// Service implements every method of httprelay.Service except Decode, and a relay's Env. A
// protocol embeds it.
type Service struct {
	Errors
	Hop protocols.Hop

	kind    string
	account string
	host    string // the upstream's, when that names the account; the path does otherwise
}

// New returns the service of a kind, with errors beyond the common ones.
func New(hop protocols.Hop, kind string, errors Errors) Service {
	account, host := accountOf(kind, hop.Upstream())
	return Service{Errors: errors, Hop: hop, kind: kind, account: account, host: host}
}

// accountOf returns an upstream's account, and its host if that is what names the account.
func accountOf(kind string, upstream protocols.Upstream) (account, host string) {
	name, port, _ := net.SplitHostPort(upstream.Addr)
	account, _, _ = strings.Cut(strings.TrimPrefix(upstream.URL.Path, "/"), "/")
	if label, rest, _ := strings.Cut(name, "."); account == "" && strings.Contains("."+rest, "."+strings.ToLower(kind)+".") {
		account, host = label, upstream.Addr
		if port == "80" || port == "443" {
			host = name
		}
	}
	return cmp.Or(account, upstream.URL.User.Username(), emulatorAccount), host
}

// Resource splits a request's path into the queue, container or table, and what is below it.
func (s *Service) Resource(req *httprelay.Request) (entity, below string) {
	path := strings.TrimPrefix(req.URL.Path, "/")
	if s.host == "" {
		_, path, _ = strings.Cut(path, "/")
	}
	entity, below, _ = strings.Cut(path, "/")
	return entity, below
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

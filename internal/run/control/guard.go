package control

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

const (
	healthPath  = "/v1/health"
	bodyTimeout = 15 * time.Second
)

// Listen opens the control port. Unless exposed allows it, it refuses an address
// off loopback, before it binds it. An address with no host is on loopback.
func Listen(addr string, exposed bool) (net.Listener, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	if resolved.IP == nil {
		resolved.IP = net.IPv4(127, 0, 0, 1)
	}
	if !resolved.IP.IsLoopback() && !exposed {
		return nil, fmt.Errorf("%s is off loopback, where anyone who reaches it could open proxies; set SKEWPROXY_TOKEN, or waive that with --no-token", addr)
	}
	return net.ListenTCP("tcp", resolved)
}

// admit checks who calls, and reads the whole body, so that no slow caller holds a lock.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) error {
	if crossSite(r) {
		return refusal(http.StatusForbidden, "a browser's cross-site request is not allowed")
	}
	if s.options.Token != "" && r.URL.Path != healthPath && !presents(r, s.options.Token) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal(http.StatusUnauthorized, "the token is missing or wrong; send Authorization: Bearer TOKEN")
	}
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, settings.MaxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal(http.StatusRequestEntityTooLarge, "body: it is over the limit of 1 MiB")
	} else if err != nil {
		return fmt.Errorf("body: %w", err)
	}
	_ = conn.SetReadDeadline(time.Time{})
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// crossSite reports whether a web page made the request. We serve no page, so any
// page is another site. One whose name was pointed at us looks like our own site,
// and shows only by that name. Toxiproxy's routes refuse every browser anyway.
func crossSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || site != "" && site != "none" {
		return true
	}
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return isOurs(r) && strings.HasPrefix(r.UserAgent(), "Mozilla/") && host != "localhost" && net.ParseIP(strings.Trim(host, "[]")) == nil
}

// presents also takes the token as a password, which Toxiproxy's Go client and
// CLI send when it stands in their URL.
func presents(r *http.Request, token string) bool {
	_, given, basic := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(rest)
	}
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
)

const dialTimeout = 10 * time.Second

// Reach checks that the upstream takes a connection, and that its certificate verifies.
func (p *Proxy) Reach(ctx context.Context) error {
	upstream, err := p.dial(ctx, p.Upstream.Addr)
	if err != nil {
		return fmt.Errorf("proxy %s: %w", p.Name, err)
	}
	_ = upstream.Close() // it was reached all the same
	return nil
}

func (p *Proxy) dial(ctx context.Context, target string) (protocols.Stream, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if p.Upstream.TLS {
		// The name to send and to verify is the target's host.
		dial = (&tls.Dialer{NetDialer: dialer, Config: &tls.Config{RootCAs: p.Roots}}).DialContext
	}
	upstream, err := dial(ctx, "tcp", target)
	if unverified := new(tls.CertificateVerificationError); errors.As(err, &unverified) {
		return nil, fmt.Errorf("can't trust the upstream %s: %w; name its CA with upstream_ca", target, err)
	}
	if err != nil {
		return nil, fmt.Errorf("can't reach the upstream %s: %w", target, err)
	}
	return upstream.(protocols.Stream), nil
}

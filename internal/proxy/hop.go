package proxy

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// acceptPause follows a failure to accept, such as running out of file descriptors.
const acceptPause = 100 * time.Millisecond

// hop is one client's side of a proxy.
type hop struct {
	proxy  *Proxy
	client int
	addr   string
	relay  protocols.Relay
	conns  atomic.Int64
}

// Addr gives loopback for a listener on every interface.
func (h *hop) Addr() string {
	if host, port, _ := net.SplitHostPort(h.addr); net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return h.addr
}

func (h *hop) TLS() bool                     { return h.proxy.TLS != nil }
func (h *hop) Upstream() protocols.Upstream  { return h.proxy.Upstream }
func (h *hop) Entity() string                { return h.proxy.Entity }
func (h *hop) Needs() wire.Feature           { return h.proxy.run.Needs() }
func (h *hop) Digest(parts ...[]byte) string { return h.proxy.run.Digest(parts...) }
func (h *hop) Now() time.Duration            { return h.proxy.run.Now() }
func (h *hop) Clock() protocols.Clock        { return h.proxy.clock }
func (h *hop) Log() *zerolog.Logger          { return &h.proxy.Log }

// Listen takes an address with no host to be on the host of the first listener.
func (h *hop) Listen(addr, target string) (string, error) {
	if host, port, _ := net.SplitHostPort(addr); host == "" {
		first, _, _ := net.SplitHostPort(h.addr)
		addr = net.JoinHostPort(first, port)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), h.accept(listener, target)
}

// accept serves a listener until the proxy closes.
func (h *hop) accept(listener net.Listener, target string) error {
	p := h.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		_ = listener.Close()
		return net.ErrClosed
	}
	p.workers.Go(func() {
		<-p.ctx.Done()
		_ = listener.Close()
	})
	p.workers.Go(func() {
		for {
			socket, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				p.Log.Warn().Err(err).Msg("can't accept a connection")
				time.Sleep(acceptPause)
			default:
				h.admit(p.ctx, socket.(*net.TCPConn), target)
			}
		}
	})
	return nil
}

func (h *hop) admit(ctx context.Context, socket *net.TCPConn, target string) {
	p := h.proxy
	if p.conns.Add(1) > MaxConns {
		p.conns.Add(-1)
		p.Log.Warn().Msgf("refused a connection over the limit of %d", MaxConns)
		_ = socket.Close()
		return
	}
	h.conns.Add(1)
	p.workers.Go(func() {
		defer p.conns.Add(-1)
		defer h.conns.Add(-1)
		newConn(h, socket, target).serve(ctx)
	})
}

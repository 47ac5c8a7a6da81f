package proxy_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/certs"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/tcp"
	"github.com/skewproxy/skewproxy/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shouter answers in capitals, once the client has closed its sending half.
func shouter(t *testing.T, addr string, config *tls.Config) net.Listener {
	listener := must(net.Listen("tcp", addr))
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			heard, _ := io.ReadAll(conn)
			_, _ = conn.Write(bytes.ToUpper(heard))
			conn.Close()
		}
	}()
	return listener
}

func shout(conn net.Conn) (string, error) {
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	_ = conn.(protocols.Stream).CloseWrite()
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func authority() (*tls.Config, *x509.CertPool) {
	ca, roots := must(certs.New()), x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())
	return ca.Server(), roots
}

func isClose(e *wire.Event) bool { return e.Op == wire.Close }

func TestTLSOnEitherSideKeepsHalfClose(t *testing.T) {
	for _, front := range []bool{false, true} {
		for _, back := range []bool{false, true} {
			var ours, theirs *tls.Config
			var ourRoots, theirRoots *x509.CertPool
			if front {
				ours, ourRoots = authority()
			}
			if back {
				theirs, theirRoots = authority()
			}
			upstream := protocols.Upstream{Addr: shouter(t, "127.0.0.1:0", theirs).Addr().String(), TLS: back}
			p := relaytest.Start(t, tcp.Protocol, upstream, nil, func(c *proxy.Config) { c.TLS, c.Roots = ours, theirRoots })
			conn := must(net.Dial("tcp", p.Addr))
			if front {
				conn = tls.Client(conn, &tls.Config{RootCAs: ourRoots, ServerName: "localhost"})
			}
			if answer, err := shout(conn); answer != "HELLO" || err != nil || p.Await(isClose).Side != wire.Request {
				t.Errorf("TLS to the client %t, to the upstream %t: %q, %v, %+v", front, back, answer, err, p.Events())
			}
		}
	}
}

func TestTheUpstreamIsNamedAndVerified(t *testing.T) {
	config, _ := authority()
	asked := make(chan string, 1)
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { asked <- hello.ServerName; return nil, nil }
	_, port, _ := net.SplitHostPort(shouter(t, "127.0.0.1:0", config).Addr().String())
	p := relaytest.Start(t, tcp.Protocol, protocols.Upstream{Addr: "localhost:" + port, TLS: true}, nil)
	answer, _ := shout(must(net.Dial("tcp", p.Addr)))
	if p.Await(isClose); answer != "" || <-asked != "localhost" || !strings.Contains(p.Log(), "can't trust the upstream") {
		t.Errorf("got %q, and the log %s", answer, p.Log())
	}
}

func TestPlainTextToATLSListenerIsNamed(t *testing.T) {
	config, _ := authority()
	p := relaytest.Start(t, tcp.Protocol, protocols.Upstream{Addr: shouter(t, "127.0.0.1:0", nil).Addr().String()}, nil, func(c *proxy.Config) { c.TLS = config })
	_, _ = shout(must(net.Dial("tcp", p.Addr)))
	if p.Await(isClose); !strings.Contains(p.Log(), "plain text to a TLS listener") {
		t.Errorf("the log says %s", p.Log())
	}
}

func TestAnUpstreamThatDiesAndRestarts(t *testing.T) {
	first := shouter(t, fmt.Sprint("127.0.0.1:", must(brokers.FreePorts(1))[0]), nil)
	addr := first.Addr().String()
	p := relaytest.Start(t, tcp.Protocol, protocols.Upstream{Addr: addr}, nil)
	first.Close()
	_, _ = shout(must(net.Dial("tcp", p.Addr)))
	if closed := p.Await(isClose); closed.Side != wire.Reply || !closed.Refused() || !strings.Contains(p.Log(), "can't reach the upstream "+addr) {
		t.Errorf("got %+v, and the log %s", closed, p.Log())
	}
	shouter(t, addr, nil)
	if answer, err := shout(must(net.Dial("tcp", p.Addr))); answer != "HELLO" {
		t.Errorf("after the restart: %q, %v", answer, err)
	}
}

func TestWaysToDisconnect(t *testing.T) {
	for how, want := range map[wire.How]error{wire.ByReset: syscall.ECONNRESET, wire.ByClose: io.EOF, wire.BySilence: os.ErrDeadlineExceeded} {
		p := relaytest.Start(t, tcp.Protocol, protocols.Upstream{Addr: shouter(t, "127.0.0.1:0", nil).Addr().String()}, func(e *wire.Event) {
			if e.Op == wire.Connect {
				e.Action = wire.Action{Verb: wire.Disconnect, How: how}
			}
		})
		conn, err := net.Dial("tcp", p.Addr)
		if err == nil {
			if how == wire.BySilence {
				_ = conn.SetDeadline(time.Now().Add(100 * time.Millisecond))
			}
			_, err = conn.Read(make([]byte, 1))
			conn.Close()
		}
		if !errors.Is(err, want) || !p.Await(isClose).Forged {
			t.Errorf("%s: got %v, want %v", how, err, want)
		}
	}
}

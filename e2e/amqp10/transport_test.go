package amqp10

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const transportScenario = `
params: {entity: skewproxy}
proxies:
  broker: {protocol: amqp10, upstream: "%s", %s}
faults: [{type: duplicate, match: {op: deliver, every: 2}}]
assertions: [{type: finishes}]
`

func TestTransports(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ near, far, webSocket bool }{
		"client-tls":           {near: true},
		"upstream-tls":         {far: true},
		"websocket":            {webSocket: true},
		"websocket-tls-on-all": {near: true, far: true, webSocket: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachClient(t, func(t *testing.T, rabbit harness.Rabbit, queue string, client []string) {
				upstream, keys, flags := "amqp://guest:guest@"+rabbit.Addr, "", []string{"--set", "entity=" + queue}
				if c.far {
					addr, ca := secure(t, rabbit.Addr)
					upstream, keys = "amqps://guest:guest@"+addr, "upstream_ca: "+ca
				}
				if client = append(client, "10"); c.webSocket {
					client = append(client, "websocket")
				}
				if c.near {
					flags = append(flags, "--tls")
				}
				scenario := harness.File(t, "transport.yaml", fmt.Sprintf(transportScenario, upstream, keys))
				harness.Run(t, scenario, client, flags...).Passes(t)
			})
		})
	}
}

func TestAnUpstreamThatIsNotTrustedIsRefused(t *testing.T) {
	t.Parallel()
	addr, _ := secure(t, harness.FreeAddr(t))
	r := harness.Exec(t, "run", harness.File(t, "transport.yaml", fmt.Sprintf(transportScenario, "amqps://"+addr, "")), "--", "true")
	if r.Exits(t, 2); !strings.Contains(r.Output, "upstream_ca") {
		t.Errorf("the cure is not named:\n%s", r.Output)
	}
}

// secure puts TLS in front of target, for clients that ask for localhost by name.
// It returns its address and the file of its certificate.
func secure(t *testing.T, target string) (addr, ca string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	l, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName != "localhost" {
			return nil, fmt.Errorf("asked for %q", hello.ServerName)
		}
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			go splice(near.(*tls.Conn), target)
		}
	}()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return fmt.Sprint("localhost:", l.Addr().(*net.TCPAddr).Port), harness.File(t, "ca.pem", string(certificate))
}

func splice(near *tls.Conn, target string) {
	defer near.Close()
	if near.Handshake() != nil {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

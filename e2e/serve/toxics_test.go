package serve

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// talk is one exchange on a connection, and what the client saw of it.
type talk struct {
	answer       []byte
	reads        int
	took, linger time.Duration // until the answer was whole or cut, and from then until the end
	err          error         // what cut the answer short
}

// exchange sends a request, reads an answer that starts with its length, hangs up
// its own half, and waits for the other.
func exchange(t *testing.T, conn net.Conn, request []byte) (k talk) {
	start, buf := time.Now(), make([]byte, 1<<16)
	_, err := conn.Write(request)
	must(t, err)
	for k.err == nil && (len(k.answer) < 4 || len(k.answer) < 4+int(binary.BigEndian.Uint32(k.answer))) {
		var n int
		n, k.err = conn.Read(buf)
		k.answer, k.reads = append(k.answer, buf[:n]...), k.reads+1
	}
	if k.took = time.Since(start); k.err == nil {
		must(t, conn.(interface{ CloseWrite() error }).CloseWrite())
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		_, err := io.Copy(io.Discard, conn)
		must(t, err)
		k.linger = time.Since(start) - k.took
	}
	return k
}

const effect = 300 * time.Millisecond

var sevenToxics = map[string]struct {
	attributes string
	shows      func(talk) bool
}{
	"latency":    {`{"latency": 300}`, func(k talk) bool { return k.err == nil && k.took >= effect }},
	"bandwidth":  {`{"rate": 1}`, func(k talk) bool { return k.err == nil && k.took >= time.Duration(len(k.answer))*900*time.Microsecond }},
	"slow_close": {`{"delay": 300}`, func(k talk) bool { return k.err == nil && k.linger >= effect }},
	"timeout":    {`{"timeout": 3000}`, func(k talk) bool { return len(k.answer) == 0 && ended(k) && k.took >= 3*time.Second }},
	"reset_peer": {`{"timeout": 300}`, func(k talk) bool {
		return len(k.answer) == 0 && errors.Is(k.err, syscall.ECONNRESET) && k.took >= effect
	}},
	"slicer":     {`{"average_size": 100, "delay": 100000}`, func(k talk) bool { return k.err == nil && (k.reads > 1 || k.took >= effect) }},
	"limit_data": {`{"bytes": 10}`, func(k talk) bool { return len(k.answer) <= 10 && ended(k) }},
}

func ended(k talk) bool { return errors.Is(k.err, io.EOF) || errors.Is(k.err, io.ErrUnexpectedEOF) }

// throttledRequest asks for enough unknown topics to draw an answer of some size.
func throttledRequest() ([]byte, *kmsg.MetadataResponse) {
	req := kmsg.NewPtrMetadataRequest()
	req.Version = 8
	for i := range 4 {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: kmsg.StringPtr(strings.Repeat("t", 100+i))})
	}
	return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1), req.ResponseKind().(*kmsg.MetadataResponse)
}

func TestTheSevenToxics(t *testing.T) {
	t.Parallel()
	const kafka = "proxies: {p: {protocol: kafka, tls: %t}}\nfaults: [{type: throttle, time: 7ms, match: {native: Metadata}}]"
	for name, scenario := range map[string]string{
		"plain":               fmt.Sprintf("proxies: {p: {protocol: tcp, upstream: %q}}", echo(t)),
		"throttled kafka":     fmt.Sprintf(kafka, false),
		"throttled kafka tls": fmt.Sprintf(kafka, true),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, harness.File(t, "scenario.yaml", scenario))
			request, response := throttledRequest()
			for kind, toxic := range sevenToxics {
				conn := s.connect(t)
				s.Call(t, "POST", "/proxies/p/toxics", fmt.Sprintf(`{"type": %q, "attributes": %s}`, kind, toxic.attributes))
				k := exchange(t, conn, request)
				if !toxic.shows(k) {
					t.Errorf("%s: %d bytes in %d reads and %s, closed %s later: %v", kind, len(k.answer), k.reads, k.took, k.linger, k.err)
				}
				if counts := s.Call(t, "GET", "/v1/proxies", ""); strings.Contains(counts, `"fired":0`) {
					t.Errorf("%s: %s", kind, counts)
				}
				if name != "plain" {
					contains(t, s.Call(t, "GET", "/v1/faults/throttle", ""), `"fired":1,`)
					if k.err == nil && (response.ReadFrom(k.answer[8:]) != nil || response.ThrottleMillis != 7) {
						t.Errorf("%s: the throttle is %d", kind, response.ThrottleMillis)
					}
				}
				s.Call(t, "POST", "/v1/reset", "")
			}
		})
	}
}

// connect returns a connection that the proxy has accepted, with TLS if it speaks it.
func (s *server) connect(t *testing.T) net.Conn {
	conn := dial(t, s.Env["SKEWPROXY_ADDR"])
	s.Call(t, "POST", "/v1/wait", "{op: connect}")
	if s.Env["SKEWPROXY_CA_FILE"] == "" {
		return conn
	}
	ca, err := os.ReadFile(s.Env["SKEWPROXY_CA_FILE"])
	must(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AppendCertsFromPEM(ca)
	secure := tls.Client(conn, config)
	must(t, secure.Handshake())
	return secure
}

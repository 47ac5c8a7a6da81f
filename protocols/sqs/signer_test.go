package sqs

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=NAMED/(\d+/eu-north-1/sqs/aws4_request), SignedHeaders=(\S*host\S*), Signature=(\w+)$`)

// signatureHolds checks Signature Version 4 from its specification, with no code of the signer's.
func signatureHolds(r *http.Request, body []byte) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil || r.Header.Get("X-Amz-Security-Token") != "named-token" {
		return false
	}
	r.Header.Set("Host", r.Host)
	var headers strings.Builder
	for name := range strings.SplitSeq(parts[2], ";") {
		fmt.Fprintf(&headers, "%s:%s\n", name, r.Header.Get(name))
	}
	query := strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")
	canonical := fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, r.URL.EscapedPath(), query, &headers, parts[2], sha256.Sum256(body))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), parts[1], sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4named-secret")
	for _, step := range append(strings.Split(parts[1], "/"), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == parts[3]
}

// strict starts a proxy to a TLS server that echoes requests, and refuses those whose signature is wrong.
func strict(t *testing.T, s *settings, u *url.URL, decide func(*wire.Event)) *relaytest.Proxy {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if !signatureHolds(r, body) || r.Host != r.Context().Value(http.LocalAddrContextKey).(fmt.Stringer).String() {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	s.Region = "eu-north-1"
	return relaytest.Start(t, Protocol, protocols.Upstream{Addr: server.Listener.Addr().String(), TLS: true, URL: u}, decide, func(c *proxy.Config) {
		c.Settings, c.Roots = s, x509.NewCertPool()
		c.Roots.AddCert(server.Certificate())
	})
}

func TestRequestsAreSignedAgain(t *testing.T) {
	t.Setenv("KEY", "NAMED")
	t.Setenv("SECRET", "named-secret")
	t.Setenv("TOKEN", "named-token")
	hurry := func(e *wire.Event) { e.Action.Hurry = e.Can.Has(wire.CanHurry) }
	for name, p := range map[string]*relaytest.Proxy{
		"variables": strict(t, &settings{Credentials: &credentials{"KEY", "SECRET", "TOKEN"}}, nil, hurry),
		"the URL":   strict(t, &settings{}, must(url.Parse("https://NAMED:named-secret@h?session_token=named-token")), hurry),
	} {
		for _, c := range [][3]string{
			{"SendMessage", `{"QueueUrl": "http://proxy/1/orders", "MessageBody": "é http://proxy/"}`, `"é http://proxy/","QueueUrl":"https://127.0.0.1:`},
			{"ReceiveMessage", `{"WaitTimeSeconds": 20}`, `"WaitTimeSeconds":0`},
			{"", "Action=SendMessage&MessageBody=a+b", "a+b"},
			{"GET", "MessageBody=a+b%2F%C3%A9&Action=SendMessage", ""},
			{"Frobnicate", "anything", "anything"},
		} {
			if got := send(p.Addr, c[0], c[1]); !strings.HasPrefix(got, "200 ") || !strings.Contains(got, c[2]) {
				t.Errorf("with keys from %s, %q gave %s", name, c, got)
			}
		}
		if said := fmt.Sprint(p.Env, p.Events(), p.Log()); strings.Contains(strings.ToLower(said), "named") {
			t.Errorf("the keys from %s show in %s", name, said)
		}
	}
}

func TestCredentialsThatAreNotNamedAreNotUsed(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "NAMED")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "named-secret")
	t.Setenv("AWS_SESSION_TOKEN", "named-token")
	if got := send(strict(t, &settings{}, nil, nil).Addr, "ListQueues", "{}"); !strings.HasPrefix(got, "403") {
		t.Errorf("got %s", got)
	}
	aws := protocols.Upstream{Addr: "sqs.eu-west-2.amazonaws.com:443", URL: &url.URL{}} // only its name is read
	for want, named := range map[string]*credentials{
		"must be signed again":       nil,
		"credentials.secret_key_env": {AccessKey: "AWS_ACCESS_KEY_ID", SecretKey: "SKEWPROXY_UNSET"},
	} {
		if _, err := newSigner(aws, named, regionOf(aws.Addr)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

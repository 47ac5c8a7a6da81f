package azurestorage

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

type hopTo struct {
	protocols.Hop
	addr string
}

func (h hopTo) Upstream() protocols.Upstream {
	return protocols.Upstream{Addr: h.addr, URL: &url.URL{}}
}

func TestTheAccountStandsInThePathOrInTheHost(t *testing.T) {
	for _, c := range []struct{ upstream, path, host string }{
		{"127.0.0.1:10001", "/account/orders/a b", "proxy"},
		{"azurite.test:10001", "/account/orders/a b", "proxy"},
		{"account.queue.example.test:443", "/orders/a b", "account.queue.example.test"},
		{"account.privatelink.queue.example.test:8443", "/orders/a b", "account.privatelink.queue.example.test:8443"},
	} {
		s := New(hopTo{addr: c.upstream}, "Queue", nil)
		req := httprelay.NewRequest(http.MethodGet, &url.URL{Path: c.path})
		req.SetHeader("Host", "proxy")
		entity, below := s.Resource(req)
		if err := s.Forward(req); err != nil || entity != "orders" || below != "a b" || req.Header.Get("Host") != c.host {
			t.Errorf("%s: got %q, %q and the host %q (%v)", c.upstream, entity, below, req.Header.Get("Host"), err)
		}
	}
}

type emulator struct{}

func (emulator) Endpoint(service string) string { return "local-" + service }

func TestServicesWithoutAProxyLeadToTheSameAccount(t *testing.T) {
	t.Setenv(connectionVariable, "AccountName=own;TableEndpoint=http://127.0.0.1:7/own")
	for _, c := range []struct {
		upstream string
		local    any
		want     string
	}{
		{"http://127.0.0.1:5/a", emulator{}, "local-Table"},
		{"http://127.0.0.1:5/own", nil, "http://127.0.0.1:7/own"},
		{"https://a.queue.example.test:443", nil, "https://a.table.example.test"},
		{"http://127.0.0.1:10001", nil, "http://127.0.0.1:10002/devstoreaccount1"},
		{"http://127.0.0.1:5/a", nil, "http://no-azure-table-proxy.invalid/a"},
	} {
		u, _ := url.Parse(c.upstream)
		upstream := protocols.Upstream{Addr: u.Host, TLS: u.Scheme == "https", URL: u, Local: c.local}
		got := OtherEndpoints(Queue, upstream, []string{"azure-queue", "azure-blob"})[connectionVariable]
		if got != "TableEndpoint="+c.want+";" {
			t.Errorf("%s gave %s, want only the table's endpoint, %s", c.upstream, got, c.want)
		}
	}
}

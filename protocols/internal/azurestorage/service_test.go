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

package amqp10_test

import (
	"net/url"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/brokers/servicebus"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

func TestTheURLKeepsTheUpstreamsLoginAndPath(t *testing.T) {
	upstream := &url.URL{Scheme: "amqps", User: url.UserPassword("u", "p@"), Host: "127.0.0.1:1", Path: "/shop"}
	p := relaytest.Start(t, amqp10.Protocol, protocols.Upstream{URL: upstream}, nil)
	if got, want := p.Env["AMQP_URL"], "amqp://u:p%40@"+p.Addr+"/shop"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAQueueIsNamedWithoutItsPrefix(t *testing.T) {
	broker, err := servicebus.Defaults().Start(t.Context(), nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	p := relaytest.Start(t, amqp10.Protocol, broker.Upstream(), nil)
	conn, err := amqp.Dial(t.Context(), p.Env["AMQP_URL"], nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = session.NewReceiver(t.Context(), "/queues/new%20orders", nil) // the broker's answer is of no concern
	if e := p.Await(func(e *wire.Event) bool { return e.Op == wire.Subscribe }); e.Entity != "new orders" {
		t.Errorf("the entity is %q", e.Entity)
	}
}

package servicebus_test

import (
	"crypto/tls"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/servicebus"
	"github.com/skewproxy/skewproxy/wire"
)

// remote returns a broker whose clock is hours ahead: the local one, behind a relay that says so.
func remote(t *testing.T, setup brokers.Setup) protocols.Upstream {
	t.Parallel()
	return protocols.Upstream{Addr: relaytest.Start(t, servicebus.Protocol, startBroker(t, setup), skew).Addr}
}

func (b *bench) knowsTheLock(e wire.Event) {
	b.t.Helper()
	near(b.t, "lock", e.Items[0].Until-e.At, lock)
	near(b.t, "slack", e.Items[0].Slack, 0)
	near(b.t, "estimate", b.Await(func(e *wire.Event) bool { return e.Kind == wire.Clock && e.Within < lock }).Ahead, behind)
}

func TestARemoteClockIsLearntFromAPublish(t *testing.T) {
	b := connect(t, remote(t, brokers.Setup{}), nil)
	check(t, b.sender().SendMessage(b.ctx, &azservicebus.Message{MessageID: new("an id that is long enough to be unique")}, nil))
	b.receive(b.receiver())
	b.knowsTheLock(b.first(wire.Deliver, wire.Reply))
}

func TestARemoteClockIsLearntFromTheDeclaredLock(t *testing.T) {
	b := connect(t, remote(t, brokers.Setup{Messages: 1}), nil, func(c *proxy.Config) {
		check(t, must(settings.Parse([]byte("lock: 1m"))).Decode(c.Settings))
	})
	r := b.receiver()
	check(t, r.RenewMessageLock(b.ctx, b.receive(r), nil))
	b.knowsTheLock(b.first(wire.Renew, wire.Reply))
}

func TestAWebSocketUpstream(t *testing.T) {
	upstream := remote(t, brokers.Setup{Messages: 1})
	upstream.URL = &url.URL{Scheme: "ws", Host: upstream.Addr, Path: "/$servicebus/websocket"}
	b := connect(t, upstream, nil)
	check(t, b.sender().SendMessage(b.ctx, &azservicebus.Message{Body: []byte(strings.Repeat("a", 200_000))}, nil))
	equal(t, "bytes stored", len(b.stored()), 200_002)
}

func TestConnectionStrings(t *testing.T) {
	const (
		dummy    = "Endpoint=sb://localhost:PORT;SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE"
		own      = "Endpoint=sb://localhost:PORT;SharedAccessKeyName=k;SharedAccessKey=v="
		plain    = ";UseDevelopmentEmulator=true"
		emulator = "Endpoint=sb://localhost;SharedAccessKeyName=k;SharedAccessKey=v=" + plain + ";"
		azure    = "Endpoint=sb://namespace.invalid/;SharedAccessKeyName=k;SharedAccessKey=v="
	)
	for name, c := range map[string]struct {
		local, tls      bool
		user            *url.Userinfo
		variable, given string
	}{
		"local":                  {local: true, variable: azure, given: dummy + plain},
		"local with TLS":         {local: true, tls: true, given: dummy},
		"remote":                 {given: dummy + plain},
		"a key in the upstream":  {user: url.UserPassword("k", "v="), given: own + plain},
		"an emulator's own key":  {variable: emulator, tls: true, given: own},
		"a real namespace's own": {variable: azure},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("SERVICEBUS_CONNECTION_STRING", c.variable)
			t.Setenv("EVENTHUB_CONNECTION_STRING", c.variable)
			upstream := protocols.Upstream{URL: &url.URL{User: c.user}}
			if c.local {
				upstream.Local = true
			}
			p := relaytest.Start(t, servicebus.Protocol, upstream, nil, func(config *proxy.Config) {
				if c.tls {
					config.TLS = &tls.Config{}
				}
			})
			_, port, _ := net.SplitHostPort(p.Addr)
			for _, variable := range []string{"SERVICEBUS_CONNECTION_STRING", "EVENTHUB_CONNECTION_STRING"} {
				equal(t, variable, p.Env[variable], strings.Replace(c.given, "PORT", port, 1))
			}
		})
	}
}

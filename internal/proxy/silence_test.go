package proxy_test

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// asker sends the broker one request, and gives up on it after a few seconds.
type asker struct{ request wire.Event }

func (a asker) Open(protocols.Hop) (protocols.Relay, error) { return a, nil }
func (asker) Env() map[string]string                        { return nil }

func (a asker) Serve(ctx context.Context, conn protocols.Conn) error {
	broker, err := conn.Dial(ctx)
	if err != nil {
		return err
	}
	conn.Observe(&a.request)
	_, err = io.WriteString(broker, "?")
	time.Sleep(2600 * time.Millisecond)
	return err
}

func TestABrokerThatKeepsAPollIsNotSilent(t *testing.T) {
	for op, silent := range map[wire.Op]bool{wire.Publish: true, wire.Poll: false} {
		t.Run(op.String(), func(t *testing.T) {
			t.Parallel()
			protocol := protocols.Protocol{Name: "asker", New: func() protocols.Settings { return asker{wire.Event{Op: op, Side: wire.Request}} }}
			upstream := protocols.Upstream{Addr: shouter(t, "127.0.0.1:0", nil).Addr().String()}
			p := relaytest.Start(t, protocol, upstream, nil, func(c *proxy.Config) { c.Answers = true })
			defer must(net.Dial("tcp", p.Addr)).Close()
			p.Await(isClose)
			if slices.ContainsFunc(p.Events(), func(e wire.Event) bool { return e.Kind == wire.Unanswered }) != silent {
				t.Errorf("the events are %+v", p.Events())
			}
		})
	}
}

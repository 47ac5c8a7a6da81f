// Package tcp relays bytes without decoding them. It emits no events and carries out no
// actions itself. The proxy observes each connection's Connect and Close, and applies the
// toxics.
package tcp

import (
	"context"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
)

// Protocol is plain TCP. Its only operations are connect and close.
var Protocol = protocols.Protocol{
	Name:    "tcp",
	Summary: "Any TCP traffic, not decoded. Takes toxics, and faults on connect.",
	New:     func() protocols.Settings { return &relay{} },
}

type relay struct{}

func (r *relay) Open(protocols.Hop) (protocols.Relay, error) { return r, nil }

func (*relay) Env() map[string]string { return nil }

func (*relay) Serve(ctx context.Context, client protocols.Conn) error {
	broker, err := client.Dial(ctx)
	if err != nil {
		return err
	}
	return pipe.Both(ctx, client, broker,
		func(context.Context) error { return pipe.New(client, broker).PassRest() },
		func(context.Context) error { return pipe.New(broker, client).PassRest() })
}

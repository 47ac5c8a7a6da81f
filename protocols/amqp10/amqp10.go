// Package amqp10 relays AMQP 1.0 to any broker.
//
// Package amqprelay does the work. It decodes the frames, emits events such as Publish,
// Deliver and Settle, and carries out faults by holding back, dropping, copying, editing or
// forging frames. This package adds the connection URL, the default errors and RabbitMQ's
// queue addresses. Plain AMQP has no timed locks, so its events have none.
package amqp10

import (
	"net/url"
	"strings"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
)

// Protocol is AMQP 1.0, plain or over WebSocket.
var Protocol = protocols.Protocol{
	Name:      "amqp10",
	Summary:   "AMQP 1.0 to any broker, such as RabbitMQ 4, plain or over WebSocket.",
	Support:   amqprelay.Support(),
	Port:      5672,
	TLSPort:   5671,
	CheckCode: amqprelay.CheckCode,
	CheckEdit: amqprelay.Annotations(nil).CheckEdit,
	New:       func() protocols.Settings { return &settings{} },
}

type settings struct{}

func (*settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	return &relay{amqprelay.Relay{
		Hop: hop, Dialect: dialect{}, Busy: "amqp:resource-limit-exceeded", Detached: "amqp:link:detach-forced",
	}}, nil
}

type relay struct{ amqprelay.Relay }

// Env gives the upstream's URL and credentials, with the proxy's address as the host.
func (r *relay) Env() map[string]string {
	upstream := r.Hop.Upstream().URL
	u := url.URL{Scheme: "amqp", User: upstream.User, Host: r.Hop.Addr()}
	if strings.HasPrefix(upstream.Scheme, "amqp") {
		u.Path, u.RawPath, u.RawQuery = upstream.Path, upstream.RawPath, upstream.RawQuery
	}
	if r.Hop.TLS() {
		u.Scheme = "amqps"
	}
	return map[string]string{"AMQP_URL": u.String()}
}

type dialect struct{ amqprelay.Plain }

// Resolve names a RabbitMQ queue as its other protocols do.
func (d dialect) Resolve(address string) amqprelay.Node {
	if escaped, ok := strings.CutPrefix(address, "/queues/"); ok {
		if queue, err := url.PathUnescape(escaped); err == nil {
			address = queue
		}
	}
	return d.Plain.Resolve(address)
}

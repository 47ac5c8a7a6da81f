package proxy

import (
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// outages knows which of a proxy's brokers a fault has taken away, and the
// connections that would go with them.
type outages struct {
	mu    sync.Mutex
	conns map[*conn]bool
	// latest holds the outage of each node, by its address. That of the whole broker is under "".
	latest map[string]outage
}

type outage struct {
	until time.Duration
	how   wire.How // connections are ended
}

// admit adds a connection, and reports whether its broker is away, and if so how that ends connections.
func (o *outages) admit(c *conn, now time.Duration) (how wire.How, away bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.conns == nil {
		o.conns, o.latest = map[*conn]bool{}, map[string]outage{}
	}
	o.conns[c] = true
	for _, node := range [...]string{"", c.target} {
		if latest := o.latest[node]; now < latest.until {
			return latest.how, true
		}
	}
	return 0, false
}

func (o *outages) forget(c *conn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.conns, c)
}

// begin starts the outage that e on cause asks for. The relay cuts cause itself.
func (o *outages) begin(cause *conn, e *wire.Event) {
	var node string
	if e.Action.OneNode {
		node = cause.target
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest[node] = outage{max(o.latest[node].until, e.At+e.Action.Outage), e.Action.How}
	for c := range o.conns {
		if c != cause && (node == "" || c.target == node) {
			c.abort(e.Action.How)
		}
	}
}

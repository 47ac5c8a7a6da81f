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
	// until is when each outage ends, by the address of its node. That of the whole broker is under "".
	until map[string]time.Duration
}

// admit adds a connection, and reports whether its broker is there.
func (o *outages) admit(c *conn, now time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.conns == nil {
		o.conns, o.until = map[*conn]bool{}, map[string]time.Duration{}
	}
	o.conns[c] = true
	return now >= max(o.until[""], o.until[c.target])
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
	o.until[node] = max(o.until[node], e.At+e.Action.Outage)
	for c := range o.conns {
		if c != cause && (node == "" || c.target == node) {
			c.abort()
		}
	}
}

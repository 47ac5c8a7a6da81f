package proxy

import (
	"runtime/debug"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// crashGrace is how long a closing proxy waits for its connections after a panic,
// which may have left a lock held that they wait for.
const crashGrace = 2 * time.Second

// Crash ends a connection whose relay has panicked. Call it on the goroutine that did.
func (c *conn) Crash(bug any) {
	c.hop.proxy.crashed.Store(true)
	c.hop.Log().Error().Uint64("conn", c.id).Msgf("a bug in skewproxy ended this connection: %v\n%s", bug, debug.Stack())
	c.abandon("skewproxy has a bug in this protocol, and its log has the details")
}

// refuseMemory ends a connection that the budget has no room for.
func (c *conn) refuseMemory(cause error) {
	if !c.abandoned.Load() {
		c.hop.Log().Warn().Uint64("conn", c.id).Msg("ending this connection: " + cause.Error())
		c.abandon(cause.Error())
	}
}

// abandon ends the connection for a reason of skewproxy's own. The event comes
// first, so that the client is not blamed for what follows.
func (c *conn) abandon(reason string) {
	if c.abandoned.Swap(true) {
		return
	}
	c.record(&wire.Event{Kind: wire.Blind, Refusal: wire.Failed, Note: reason})
	c.abort(wire.ByReset)
}

// awaitWorkers waits for the listeners and the connections to end, and reports whether they did.
func (p *Proxy) awaitWorkers() bool {
	ended := make(chan struct{})
	go func() {
		p.workers.Wait()
		close(ended)
	}()
	for {
		select {
		case <-ended:
			return true
		case <-time.After(crashGrace):
			if p.crashed.Load() {
				return false
			}
		}
	}
}

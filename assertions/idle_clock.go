package assertions

import (
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

const (
	// usualPatience is above the back-off of the common SDKs after an error, and
	// above the 30s to which they slow their polling.
	usualPatience = 45 * time.Second
	// usualTimeout is the longest default request timeout of the common SDKs, and
	// statelessTimeout the same where a request is tied to no link or session.
	usualTimeout     = time.Minute
	statelessTimeout = 2 * time.Minute
	// settleTimeout is longer, as Azure's Java SDKs look for overdue settlements only once a minute.
	settleTimeout = 2 * usualTimeout
)

// idleClock measures the time in which a client was free to work. It stops while the client waits
// for something that is sure to come: a reply from the broker, an event that a fault holds back, or
// the end of a throttle or an outage.
type idleClock struct {
	elapsed, asOf time.Duration // the clock's value, and the run time at which it had that value
	waiting       bool
	stoppedUntil  time.Duration // it is stopped until this run time, even if not waiting
}

func (c *idleClock) elapsedAt(now time.Duration) time.Duration {
	if c.waiting {
		return c.elapsed
	}
	return c.elapsed + max(0, now-max(c.asOf, c.stoppedUntil))
}

// timeAt returns the run time at which the clock will reach elapsed, if nothing else happens.
func (c *idleClock) timeAt(elapsed time.Duration) time.Duration {
	if c.waiting && elapsed >= c.elapsed {
		return wire.Forever
	}
	return min(max(c.asOf, c.stoppedUntil)+elapsed-c.elapsed, wire.Forever)
}

// advance brings the clock up to the time of e. It skips time in which skewproxy did not run, or
// was still feeding messages.
func (c *idleClock) advance(e *wire.Event) {
	if e.Kind == wire.Gap || e.Kind == wire.Fed {
		c.elapsed, c.asOf = c.elapsedAt(e.At-e.Wait), e.At
		return
	}
	c.elapsed, c.asOf = c.elapsedAt(e.At), e.At
}

// suspend stops the clock for a wait that e imposes.
func (c *idleClock) suspend(e *wire.Event, wait time.Duration) {
	if wait > 0 {
		c.stoppedUntil = max(c.stoppedUntil, e.At+wait)
	}
}

// waitsAfter reports whether e's client is waiting for a reply or a release.
func waitsAfter(e *wire.Event) bool { return e.Holds > 0 || e.Awaits > 0 }

// finiteWait is like imposedWait, but returns 0 for an endless stall, since the client must time
// out on that.
func finiteWait(e *wire.Event) time.Duration {
	if e.Kind == wire.Stalled && e.Wait >= wire.Forever {
		return 0
	}
	return imposedWait(e)
}

// disturbs reports whether a fault did more to e than shift its times.
func disturbs(e *wire.Event) bool {
	return len(e.Faults) > 0 && (e.Action.Verb != wire.Pass || e.Action.Kept() || e.Action.Signal != "")
}

// leavesWaiting reports whether, after e, the client may wait for something that never comes.
func leavesWaiting(e *wire.Event) bool {
	switch {
	case e.Kind == wire.Stalled:
		return e.Wait >= wire.Forever
	case e.Stuck:
		return false
	case e.Action.Verb == wire.Drop:
		return e.Ordered && !e.OneWay || !e.Ordered && e.Op != wire.Deliver
	case e.Action.Verb == wire.Disconnect || e.Action.Verb == wire.Detach:
		// Some SDKs leave a call on a link that has ended to its own timeout.
		unanswered := e.Side == wire.Request && !e.OneWay || e.Ref != 0
		return e.Action.How == wire.BySilence || e.Tied && unanswered
	default:
		return false
	}
}

// defaultTimeout is how long a client may wait for the reply that was lost with e, if it has stated no limit.
func defaultTimeout(e *wire.Event) time.Duration {
	switch {
	case e.Ordered:
		return usualTimeout
	case !e.Tied:
		return statelessTimeout
	case e.Op == wire.Settle:
		return settleTimeout
	default:
		return usualTimeout
	}
}

// brokerWait is how long the broker may keep a request open before answering. e is the request or
// its reply.
func brokerWait(e *wire.Event) time.Duration {
	if e.Origin != nil {
		e = e.Origin
	}
	if e.Kind != wire.Traffic || e.Wait >= wire.Forever {
		return 0
	}
	return e.Wait
}

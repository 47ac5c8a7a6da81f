package assertions

import (
	"cmp"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// patience tracks how long the clients, taken together, may go without progress. The wait restarts
// with each finished piece of work and with each fault. It is extended by what a fault may cost a
// correct client: a timeout, or the time until a lock lapses.
type patience struct {
	base time.Duration
	// allowsDefaults says that the common SDKs' default timeouts are allowed for. stated is the
	// longest timeout seen on the wire.
	allowsDefaults bool
	stated         time.Duration
	// handler is the time to process one message: a driver's setting, or the longest seen for an
	// application.
	handler time.Duration
	driven  bool
	// startUp is how long the first process took from spawnedAt to its first work.
	spawnedAt, startUp time.Duration

	clock    idleClock
	waiting  map[int]int // for each waiting client, how many of its events are held back
	heldBack int
	// gaps is the time in which skewproxy did not run or was feeding messages, since the last fault
	// that ends.
	gaps time.Duration

	// from is the clock's value when the wait last restarted. until is the earliest value at which
	// it can end.
	from, until time.Duration
	// startedAt is the run time of the last restart, ignoring those caused by endless faults.
	startedAt    time.Duration
	lastProgress uint64
	// processing says that a client may be working on a message.
	processing bool
	// lockEnd is the latest expiry of the locks that may keep a message from a correct client.
	// anyLockEnd is the latest expiry of any lock.
	lockEnd, anyLockEnd time.Duration
	// giveBackEnd is when the last message that was given back can be delivered again.
	giveBackEnd  time.Duration
	started, due bool
	// longestIdle is the longest wait after a fault that ended in progress.
	longestIdle time.Duration
	faulted     bool
	// claims says that the clients share out partitions by claims that expire.
	claims bool
}

func newPatience(set time.Duration) patience {
	return patience{base: cmp.Or(set, usualPatience), allowsDefaults: set == 0, waiting: map[int]int{}}
}

func (p *patience) advance(e *wire.Event) {
	p.clock.advance(e)
	if e.Kind == wire.Gap || e.Kind == wire.Fed {
		p.gaps += e.Wait
		p.lockEnd += e.Wait
	}
}

func (p *patience) observe(e *wire.Event) {
	p.stated = max(p.stated, e.Timeout)
	switch e.Kind {
	case wire.Due:
		p.due = true
		return
	case wire.Fed:
		p.restart(e)
		return
	case wire.Exited:
		p.allow(p.takeover() + 2*p.startUp)
	case wire.Started:
		if !p.started {
			p.spawnedAt = e.At
		}
		return
	case wire.Traffic, wire.Stalled:
		p.traffic(e)
	case wire.Released:
	default:
		return
	}
	p.heldBack -= p.waiting[e.Client]
	delete(p.waiting, e.Client)
	if waitsAfter(e) {
		p.waiting[e.Client] = e.Holds
		p.heldBack += e.Holds
	}
	p.clock.waiting = len(p.waiting) > 0
}

func (p *patience) traffic(e *wire.Event) {
	if !p.started && e.Side == wire.Request && (e.Op == wire.Subscribe || e.Op == wire.Poll || e.Op == wire.Publish) {
		p.startUp = e.At - p.spawnedAt
		p.restart(e)
	}
	if p.faulted && e.Is(wire.Subscribe, wire.Request) && e.Ordered {
		p.until = max(p.until, p.from+p.base+p.stated) // a group waits for a lost member's session to time out
	}
	p.claims = p.claims || e.Op == wire.Claim
	p.noteLocks(e)
	switch {
	case e.Stuck && e.Ordered:
	case disturbs(e) || e.Kind == wire.Stalled:
		p.allowForFault(e)
	case e.Side == wire.Reply && e.Throttle > 0:
		p.clock.suspend(e, e.Throttle)
	}
}

func (p *patience) allowForFault(e *wire.Event) {
	p.faulted = true
	p.clock.suspend(e, finiteWait(e))
	lost := leavesWaiting(e)
	if !lost && e.Reaches() && (e.Action.Endless || e.Kind == wire.Stalled) {
		return // it slows the client down, and gives it nothing to recover from
	}
	startedAt := p.startedAt
	p.restart(e)
	if e.Action.Endless {
		p.startedAt = startedAt
	}
	if lost {
		p.allow(brokerWait(e) + p.timeout(defaultTimeout(e)))
	}
	// An event processor may get over a fault by letting its claim lapse, and claiming again.
	if e.Action.Signal != "" && !lost || p.claims {
		p.allow(p.takeover())
	}
}

// takeover is how long a new process may have to wait until its predecessor's session or claims have lapsed.
func (p *patience) takeover() time.Duration { return p.timeout(2 * usualTimeout) }

// timeout returns the longest timeout stated on the wire, or usual if that is longer and defaults
// are allowed for.
func (p *patience) timeout(usual time.Duration) time.Duration {
	if !p.allowsDefaults {
		return p.stated
	}
	return max(p.stated, usual)
}

// noteLocks tracks the locks that may delay a redelivery. A client that lets the same messages
// lapse repeatedly gets no extra time for it.
func (p *patience) noteLocks(e *wire.Event) {
	// An application that renews a lock is still working. It could renew forever, so this counts
	// only until the run's duration is up.
	extends := !p.due && (e.Op == wire.Renew && !p.driven || e.Op == wire.Settle)
	if e.Op != wire.Deliver && e.Op != wire.Renew && e.Op != wire.Settle && e.Op != wire.Subscribe {
		return
	}
	for i := range e.Items {
		item := &e.Items[i]
		if item.Until == 0 || item.Fixed {
			continue
		}
		end := item.Until + item.Slack
		if e.Op == wire.Settle {
			p.giveBackEnd = max(p.giveBackEnd, end)
		}
		p.anyLockEnd = max(p.anyLockEnd, end)
		if extends || !e.Reaches() || e.Op == wire.Deliver && item.Attempt <= 1 {
			p.lockEnd = max(p.lockEnd, end)
		}
	}
}

func (p *patience) restart(e *wire.Event) {
	p.started, p.from, p.startedAt = true, p.clock.elapsed, e.At
	p.lockEnd = max(p.lockEnd, p.anyLockEnd)
}

// allow extends the wait to at least base plus extra from now.
func (p *patience) allow(extra time.Duration) { p.until = max(p.until, p.clock.elapsed+p.base+extra) }

// progress records a finished piece of work. unfinished says that some delivered message is still
// unfinished.
func (p *patience) progress(e *wire.Event, unfinished bool) {
	if waited := p.clock.elapsed - p.from; p.processing && !p.driven && !p.faulted {
		p.handler = max(p.handler, waited)
	} else if p.faulted && !p.processing {
		p.longestIdle = max(p.longestIdle, waited)
	}
	p.restart(e)
	p.lastProgress = e.Seq
	if !unfinished {
		p.lockEnd, p.anyLockEnd = 0, 0
	}
}

// allowed is how long the current wait may last on the idle clock, ignoring locks.
func (p *patience) allowed() time.Duration {
	allowed := p.base + 2*p.handler
	if p.processing && !p.driven {
		allowed += p.base // nothing says how long an application's handler takes
	}
	return max(allowed, p.until-p.from)
}

// deadline is when the patience runs out, if nothing else happens.
func (p *patience) deadline() time.Duration {
	if !p.started {
		return wire.Forever
	}
	return max(p.clock.timeAt(p.from+p.allowed()), p.lockEnd+p.base)
}

// limit is when the run stops waiting for a client whose idle clock an endless fault or the broker
// keeps stopped. since is when the run began to end.
func (p *patience) limit(since time.Duration) time.Duration {
	if !p.started {
		return 0
	}
	return max(since, p.startedAt, p.lockEnd, min(p.clock.stoppedUntil, p.startedAt+10*p.base)) + 2*p.allowed()
}

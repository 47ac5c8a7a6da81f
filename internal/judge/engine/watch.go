package engine

import (
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// leastGap is the shortest time without a Tick that counts as skewproxy not running.
	leastGap = time.Second
	// leastSilence is how long a broker may be late with a reply, and say nothing else.
	leastSilence = 10 * time.Second
)

// Tick shows that skewproxy is running. Once it has been called, it must be called
// several times a second, or the engine records a Gap. It also records a broker
// that has stopped answering.
func (g *Engine) Tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	g.ticked = now
	if r := g.panel.Overdue(now - leastSilence); r != nil && r.Seq != g.silent && !g.stopping {
		g.silent = r.Seq
		e := wire.Event{Kind: wire.Unanswered, Proxy: r.Proxy, Client: r.Client, Conn: r.Conn, Ref: r.Seq, Wait: now - r.At}
		g.stamp(&e)
		g.record(&e)
	}
}

// now is Now for a caller that holds the lock. It first records a gap that has just
// ended, so that nothing which follows is judged without it.
func (g *Engine) now() time.Duration {
	now := g.Now()
	if gap := now - g.ticked; g.ticked > 0 && gap >= leastGap {
		g.ticked = now
		g.seq++
		g.record(&wire.Event{Seq: g.seq, At: now, Kind: wire.Gap, Wait: gap})
	}
	return now
}

// FaultState says how far the faults have run their course.
type FaultState struct {
	// Busy says that one is still at work: it holds an event, or its time is not over.
	Busy bool
	// Spent says that none can fire again.
	Spent bool
	// Last is the Seq of the last event that a fault with an end fired on, and Quiet the time since.
	Last  uint64
	Quiet time.Duration
}

// FaultState returns the state of the faults now.
func (g *Engine) FaultState() FaultState {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	state := FaultState{Busy: now < g.busyUntil || len(g.dying) > 0, Spent: true, Last: g.lastBounded.seq, Quiet: now - g.lastBounded.at}
	for _, f := range g.faults {
		spent := f.counter.Spent(now)
		state.Spent, state.Busy = state.Spent && spent, state.Busy || !spent && f.Match.For+f.Match.Lasting > 0
	}
	state.Busy = state.Busy || g.held[state.Last] != nil
	return state
}

// Inspect calls look with the account of messages and the Seq of the last event.
// look runs with the engine locked, and must copy what it keeps.
func (g *Engine) Inspect(look func(a *account.Account, seq uint64)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	look(g.panel.Account(), g.seq)
}

// Recovery is judge.Panel's, now.
func (g *Engine) Recovery() (listed bool, result assertions.Result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.panel.Recovery(g.now())
}

package engine

import (
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// wait follows a condition. Its methods run with the engine locked.
type wait struct {
	engine   *Engine
	listener *listener
	timer    *time.Timer
}

// KeepHistory makes the engine keep its latest events for Follow and Await, even
// when they go to a trace file. Call it before the first event.
func (g *Engine) KeepHistory() {
	if g.history == nil {
		g.history = new(trace.Window)
	}
}

// Follow calls visit with each event after since, past or future, until stop is
// called. visit has the same restrictions as Listen's notify.
func (g *Engine) Follow(since uint64, visit func(*wire.Event)) (stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.follow(since, visit)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.unlisten(l)
	}
}

func (g *Engine) follow(since uint64, visit func(*wire.Event)) *listener {
	if g.history != nil && since < g.seq {
		for _, e := range g.history.Since(max(since, g.floor)) {
			visit(&e)
		}
	}
	return g.listen(func(e *wire.Event) {
		if e.Seq > since {
			visit(e)
		}
	})
}

// Await follows a condition through the events after since, past or future. Once
// it is met, the channel has the last event that counted. Call stop in any case.
func (g *Engine) Await(c match.Condition, since uint64) (met <-chan wire.Event, stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	done := make(chan wire.Event, 1)
	w := g.await(c, since, func(last wire.Event) { done <- last })
	return done, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		w.cancel()
	}
}

// await calls met, once, when the events after since have met c.
func (g *Engine) await(c match.Condition, since uint64, met func(last wire.Event)) *wait {
	w, watch := &wait{engine: g}, c.Start()
	w.listener = g.follow(since, func(e *wire.Event) {
		end, moved := watch.Observe(e)
		if !moved {
			return
		}
		last := *e
		last.Items = slices.Clone(e.Items)
		g.schedule(&w.timer, end-g.Now(), func() {
			w.cancel()
			met(last)
		})
	})
	return w
}

func (w *wait) cancel() {
	unschedule(&w.timer)
	w.engine.unlisten(w.listener)
}

// schedule runs step after d with the engine locked, unless slot is given to
// another step or emptied first. Call it with the engine locked.
func (g *Engine) schedule(slot **time.Timer, d time.Duration, step func()) {
	unschedule(slot)
	var timer *time.Timer
	due := time.Now().Add(d)
	timer = time.AfterFunc(d-timerGrain, func() {
		if left := time.Until(due); left > 0 {
			nap(left)
			time.Sleep(time.Until(due))
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if *slot == timer {
			step()
		}
	})
	*slot = timer
}

func unschedule(slot **time.Timer) {
	if *slot != nil {
		(*slot).Stop()
		*slot = nil
	}
}

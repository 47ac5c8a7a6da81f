package engine

import (
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// wait follows a condition. Its methods run with the engine locked.
type wait struct {
	engine   *Engine
	listener *listener
	timer    *time.Timer
}

// Await returns a channel that is closed when later events have met c. Call stop
// to give up waiting.
func (g *Engine) Await(c match.Condition) (met <-chan struct{}, stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	done := make(chan struct{})
	w := g.await(c, g.seq, func() { close(done) })
	return done, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		w.cancel()
	}
}

// await calls met, once, when the events after seq have met c.
func (g *Engine) await(c match.Condition, seq uint64, met func()) *wait {
	w, watch := &wait{engine: g}, c.Start()
	w.listener = g.listen(func(e *wire.Event) {
		if e.Seq <= seq {
			return
		}
		if end, moved := watch.Observe(e); moved {
			g.schedule(&w.timer, end-e.At, func() {
				w.cancel()
				met()
			})
		}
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

package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// headStart is how long a hold goes on after the event that it waited for. That
// event is observed before it is passed on, and must arrive first.
const headStart = 2 * time.Millisecond

// awaiter is a fault that holds an event until a condition is met.
type awaiter interface {
	Awaits() (until *match.Condition, atMost time.Duration)
}

// heldEvent is an event that faults hold back: first until its hold ends, then for
// its delay. Its methods run with the engine locked.
type heldEvent struct {
	engine   *Engine
	released wire.Event
	faults   []string
	gate     chan struct{}
	delay    time.Duration
	timer    *time.Timer
	wait     *wait

	due       bool       // its own wait is over, so it waits only for the event ahead
	ahead     *heldEvent // an earlier event that must be released first
	followers []*heldEvent
}

func (g *Engine) holdBack(e *wire.Event) *heldEvent {
	h := &heldEvent{
		engine: g, faults: e.Faults, gate: make(chan struct{}), delay: e.Action.Delay,
		released: contract.Release(e),
	}
	e.Action.Gate = h.gate
	if h.ahead = g.held[e.Behind]; h.ahead != nil {
		h.ahead.followers = append(h.ahead.followers, h)
	}
	g.held[e.Seq] = h
	return h
}

// start begins the hold of the fault that holds the event, if one does, or else the delay.
func (h *heldEvent) start(holder *armed) {
	if holder == nil {
		h.after(h.delay, h.endWait)
		return
	}
	h.hold(holder)
}

func (h *heldEvent) hold(f *armed) {
	until, atMost := f.Settings.(awaiter).Awaits()
	if until == nil {
		f.tally.Fired++
		h.after(atMost+h.delay, h.endWait)
		return
	}
	end := func(count *int) {
		*count++
		h.wait.cancel()
		h.after(headStart+h.delay, h.endWait)
	}
	h.wait = h.engine.await(*until, h.released.Ref, func(wire.Event) { end(&f.tally.Fired) })
	h.after(atMost, func() {
		h.released.Expired, h.released.Code = true, "expired"
		end(&f.tally.GaveUp)
	})
}

// after schedules step, in place of any step that was scheduled before.
func (h *heldEvent) after(d time.Duration, step func()) {
	h.engine.schedule(&h.timer, d, step)
}

// endWait ends h's own wait. It then releases h and the events behind it, in order,
// as far as they have nothing else to wait for.
func (h *heldEvent) endWait() {
	unschedule(&h.timer)
	if h.wait != nil {
		h.wait.cancel()
	}
	h.due = true
	for queue := []*heldEvent{h}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; next.due && next.ahead == nil && next.engine.held[next.released.Ref] == next {
			next.release()
			queue = append(queue, next.followers...)
		}
	}
}

func (h *heldEvent) release() {
	g := h.engine
	delete(g.held, h.released.Ref)
	for _, follower := range h.followers {
		follower.ahead = nil
	}
	g.stamp(&h.released)
	g.record(&h.released)
	close(h.gate)
}

func (g *Engine) releaseAll() { g.releaseWhere(func(*heldEvent) bool { return true }) }

func (g *Engine) releaseWhere(picked func(*heldEvent) bool) {
	var events []*heldEvent
	for _, h := range g.held {
		if picked(h) {
			events = append(events, h)
		}
	}
	slices.SortFunc(events, func(a, b *heldEvent) int { return cmp.Compare(a.released.Ref, b.released.Ref) })
	for _, h := range events {
		h.endWait()
	}
}

package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// overtaking is how long a hold outlasts the event that it waited for, which is
// observed before it is passed on.
const overtaking = 2 * time.Millisecond

// awaiter is a fault that holds an event until a condition is met.
type awaiter interface {
	Awaits() (until *match.Condition, atMost time.Duration)
}

// keeper keeps one event back: first for its hold, then for its delay. Its
// methods run with the engine locked.
type keeper struct {
	engine   *Engine
	released wire.Event
	faults   []string
	gate     chan struct{}
	delay    time.Duration
	timer    *time.Timer
	wait     *wait

	due       bool    // only the keeper ahead still keeps it
	ahead     *keeper // it can't overtake this one
	followers []*keeper
}

func (g *Engine) keep(e *wire.Event) *keeper {
	k := &keeper{
		engine: g, faults: e.Faults, gate: make(chan struct{}), delay: e.Action.Delay,
		released: contract.Release(e),
	}
	e.Action.Gate = k.gate
	if k.ahead = g.kept[e.Behind]; k.ahead != nil {
		k.ahead.followers = append(k.ahead.followers, k)
	}
	g.kept[e.Seq] = k
	return k
}

// start begins the hold of the fault that holds the event, if one does, or else the delay.
func (k *keeper) start(holder *armed) {
	if holder == nil {
		k.after(k.delay, k.ripen)
		return
	}
	k.hold(holder)
}

func (k *keeper) hold(f *armed) {
	until, atMost := f.Settings.(awaiter).Awaits()
	if until == nil {
		f.tally.Fired++
		k.after(atMost+k.delay, k.ripen)
		return
	}
	end := func(count *int) {
		*count++
		k.wait.cancel()
		k.after(overtaking+k.delay, k.ripen)
	}
	k.wait = k.engine.await(*until, k.released.Ref, func(wire.Event) { end(&f.tally.Fired) })
	k.after(atMost, func() {
		k.released.Expired, k.released.Code = true, "expired"
		end(&f.tally.GaveUp)
	})
}

// after replaces the keeper's next step.
func (k *keeper) after(d time.Duration, step func()) {
	k.engine.schedule(&k.timer, d, step)
}

// ripen ends the keeper's own wait, and releases all that this frees, in order.
func (k *keeper) ripen() {
	unschedule(&k.timer)
	if k.wait != nil {
		k.wait.cancel()
	}
	k.due = true
	for queue := []*keeper{k}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; next.due && next.ahead == nil && next.engine.kept[next.released.Ref] == next {
			next.release()
			queue = append(queue, next.followers...)
		}
	}
}

func (k *keeper) release() {
	g := k.engine
	delete(g.kept, k.released.Ref)
	for _, follower := range k.followers {
		follower.ahead = nil
	}
	g.stamp(&k.released)
	g.record(&k.released)
	close(k.gate)
}

func (g *Engine) releaseAll() { g.releaseWhere(func(*keeper) bool { return true }) }

func (g *Engine) releaseWhere(picked func(*keeper) bool) {
	var keepers []*keeper
	for _, k := range g.kept {
		if picked(k) {
			keepers = append(keepers, k)
		}
	}
	slices.SortFunc(keepers, func(a, b *keeper) int { return cmp.Compare(a.released.Ref, b.released.Ref) })
	for _, k := range keepers {
		k.ripen()
	}
}

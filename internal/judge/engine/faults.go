package engine

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// armed is a fault in a run.
type armed struct {
	judge.FaultSpec
	counter  *match.Counter
	preparer faults.Preparer
	rng      *rand.Rand
	tally    report.Fault
}

// arm gives a fault a generator of its own, so that no other fault changes its decisions.
func (g *Engine) arm(spec judge.FaultSpec) *armed {
	name := fnv.New64a()
	name.Write([]byte(spec.Name))
	f := &armed{FaultSpec: spec, counter: spec.Match.Start(g.Now()), tally: spec.Tally()}
	f.rng = rand.New(rand.NewPCG(g.about.Seed, name.Sum64()))
	f.preparer, _ = spec.Settings.(faults.Preparer)
	return f
}

// AddFault arms a fault, and returns its name. Its match's after counts from now.
func (g *Engine) AddFault(spec judge.FaultSpec) (name string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if spec.Name, err = judge.UniqueName(spec.Name, spec.Type, func(name string) bool { return g.findFault(name) >= 0 }); err != nil {
		return "", err
	}
	g.faults = append(g.faults, g.arm(spec))
	g.updateNeeds()
	return spec.Name, nil
}

// ReplaceFault puts spec in the place of the fault with its name, with fresh
// counts, and reports whether there was one.
func (g *Engine) ReplaceFault(spec judge.FaultSpec) bool {
	return g.changeFault(spec.Name, func(i int) { g.faults[i] = g.arm(spec) })
}

// RemoveFault disarms a fault, releases the events that it holds, and reports whether it was there.
func (g *Engine) RemoveFault(name string) bool {
	return g.changeFault(name, func(i int) { g.faults = slices.Delete(g.faults, i, i+1) })
}

func (g *Engine) changeFault(name string, change func(i int)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := g.findFault(name)
	if i < 0 {
		return false
	}
	g.releaseWhere(func(h *heldEvent) bool { return slices.Contains(h.faults, name) })
	change(i)
	g.updateNeeds()
	return true
}

// Faults lists the faults, and the tally of each.
func (g *Engine) Faults() ([]judge.FaultSpec, []report.Fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	specs := make([]judge.FaultSpec, len(g.faults))
	for i, f := range g.faults {
		specs[i] = f.FaultSpec
	}
	return specs, g.tallies()
}

func (g *Engine) tallies() []report.Fault {
	tallies := make([]report.Fault, len(g.faults))
	for i, f := range g.faults {
		tallies[i] = f.tally
		tallies[i].Overflowed = f.counter.Overflowed
	}
	return tallies
}

func (g *Engine) findFault(name string) int {
	return slices.IndexFunc(g.faults, func(f *armed) bool { return f.Name == name })
}

// applyFaults lets each fault act on e, in their order.
func (g *Engine) applyFaults(e *wire.Event) {
	var holder *armed
	kept := false
	for _, f := range g.faults {
		if !f.counter.Allows(e) || !f.counter.Open(e.At) {
			continue
		}
		if f.preparer != nil && e.Side == wire.Request {
			f.preparer.Prepare(e)
		}
		action, fired := f.fire(e)
		kept = kept || action.Kept()
		if fired && f.counter.Bounded() {
			g.lastBounded = moment{e.Seq, e.At}
		}
		if fired {
			g.busyUntil = max(g.busyUntil, e.At+lastsFor(action))
			g.startFollowers(f, e)
			if action.Signal == wire.SignalKill || action.Signal == wire.SignalStop {
				g.dying[e.Client] = true
			}
		}
		switch {
		case fired && action.Held:
			holder = f // it is tallied when it ends
		case fired:
			f.tally.Fired++
		}
	}
	if kept {
		h := g.holdBack(e)
		e.Action.Held = e.Action.Held || h.ahead != nil
		h.start(holder)
	} else if !e.Along && g.held[e.Behind] != nil {
		g.holdBack(e).due, e.Action.Held = true, true
	}
}

func doesNothing(a wire.Action) bool {
	return a.Verb == wire.Pass && !a.Kept() && a.Shift == 0 && !a.Hurry && a.Signal == ""
}

// lastsFor is how long an action goes on after its event.
func lastsFor(a wire.Action) time.Duration {
	switch {
	case a.Verb == wire.Block:
		return a.Time
	case a.Signal == wire.SignalPause:
		return a.Pause
	default:
		return a.Outage
	}
}

// startFollowers starts the time of the faults that follow f, from the event after e.
func (g *Engine) startFollowers(f *armed, e *wire.Event) {
	for _, other := range g.faults {
		if other.Match.Following == f.Name {
			other.counter.Begin(e.At + 1)
		}
	}
}

// fire adds the fault's action to e's, if its turn has come and the two fit together.
func (f *armed) fire(e *wire.Event) (wire.Action, bool) {
	if !f.Settings.Applies(e) {
		return wire.Action{}, false
	}
	matched, due := f.counter.Count(e, f.rng)
	if matched {
		f.tally.Matched++
	}
	if !due {
		return wire.Action{}, false
	}
	before, action := e.Action, f.Settings.Decide(e, f.rng)
	if action.Verb != wire.Pass && before.Verb != wire.Pass || action.Held && before.Held || action.Signal != "" && before.Signal != "" {
		return wire.Action{}, false
	}
	if _, measured := f.Settings.(interface{ MayBeZero() }); !measured && doesNothing(action) {
		return wire.Action{}, false
	}
	f.counter.Fire(e.At)
	if action.Verb != wire.Pass {
		e.Action = action
		e.Action.Items, e.Action.Relentless = f.counter.Items(e), f.counter.Relentless()
		e.Action.OneNode = action.Outage > 0 && f.Match.Node != ""
	}
	e.Action.Shift, e.Action.Delay = before.Shift+action.Shift, before.Delay+action.Delay
	e.Action.Held, e.Action.Hurry = before.Held || action.Held, before.Hurry || action.Hurry
	e.Action.Outlives = before.Outlives || action.Outlives
	e.Action.Signal, e.Action.Pause = cmp.Or(before.Signal, action.Signal), max(before.Pause, action.Pause)
	e.Action.Endless = !f.counter.Bounded() && (len(e.Faults) == 0 || before.Endless)
	e.Faults = append(e.Faults, f.Name)
	return action, true
}

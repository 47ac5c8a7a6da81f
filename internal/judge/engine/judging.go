package engine

import (
	"errors"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// AddAssertion starts an assertion on the events from now on, and returns its name.
func (g *Engine) AddAssertion(spec judge.Spec) (name string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if spec.Name, err = g.panel.Add(spec); err != nil {
		return "", err
	}
	g.store.Note(trace.Note{Assert: spec.Keys(), Implicit: spec.Implicit})
	g.updateNeeds()
	return spec.Name, nil
}

// RemoveAssertion forgets an assertion, and reports whether it was there.
func (g *Engine) RemoveAssertion(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.panel.Remove(name) {
		return false
	}
	g.store.Note(trace.Note{Retract: name})
	g.updateNeeds()
	return true
}

// Assertions lists the assertions.
func (g *Engine) Assertions() []judge.Spec {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.panel.Specs()
}

func (g *Engine) updateNeeds() {
	var needs wire.Feature
	for _, spec := range g.panel.Specs() {
		needs |= spec.Kind.Needs | spec.Kind.Wants
	}
	for _, f := range g.faults {
		if f.Match.Per == match.PerMessage {
			needs |= wire.Digests
		}
	}
	if g.ids.prefix != nil {
		needs |= wire.Digests
	}
	g.needs.Store(uint32(needs))
}

// Pending reports whether a deadline that was open at since has yet to pass.
// With recoveryOnly, the deadlines of other assertions than recovers don't count.
func (g *Engine) Pending(since time.Duration, recoveryOnly bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.now() <= g.panel.Pending(since, recoveryOnly)
}

// Verdict returns the result so far, without stories. others are the tallies of
// faults that act outside the engine.
func (g *Engine) Verdict(others []report.Fault) report.Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.panel.Judge(g.about, g.ending(others))
}

func (g *Engine) ending(others []report.Fault) judge.Ending {
	return judge.Ending{At: g.now(), Faults: append(g.tallies(), others...)}
}

// Finish ends the trace and returns the result, with its stories. cutShort says
// why the run did not take its course, if it did not. The result stands even
// when there is an error, which is the trace's.
func (g *Engine) Finish(others []report.Fault, cutShort string) (report.Run, error) {
	g.mu.Lock()
	g.releaseAll()
	g.stopping, g.finished = true, true
	end := g.ending(others)
	end.CutShort = cutShort
	g.store.Note(trace.Note{End: &end})
	run := g.panel.Judge(g.about, end)
	g.mu.Unlock()
	err := run.Narrate(g.store.Find)
	return run, errors.Join(g.store.Close(), err)
}

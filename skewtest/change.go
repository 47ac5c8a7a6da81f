package skewtest

import (
	"fmt"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

// AddFault adds a fault or a toxic, written as in a scenario, and returns its
// name. It also applies to connections that are open.
func (r *Run) AddFault(text string) (name string) {
	r.t.Helper()
	fault, err := r.live.Scenario.ParseFault(r.parse(text))
	r.must(err)
	name, err = r.live.AddFault(fault)
	r.must(err)
	return name
}

// RemoveFault ends a fault. If it never fired, the run is inconclusive.
func (r *Run) RemoveFault(name string) {
	r.t.Helper()
	if err := r.live.RemoveFault(name); err != nil {
		r.must(fmt.Errorf("fault %q: %w", name, err))
	}
}

// AddAssertion adds an assertion, written as in a scenario, and returns its name.
// It sees only later events, so add it before the client connects.
func (r *Run) AddAssertion(text string) (name string) {
	r.t.Helper()
	spec, err := r.live.Scenario.ParseAssertion(r.parse(text))
	r.must(err)
	name, err = r.live.AddAssertion(spec)
	r.must(err)
	return name
}

// Wait returns the event that met a condition, such as {op: settle, count: 3}.
// Past events count too. It fails the test if the run ends first.
func (r *Run) Wait(condition string) (e wire.Event) {
	r.t.Helper()
	c, err := r.live.ParseCondition(r.parse(condition))
	r.must(err)
	met, stop := r.live.Engine.Await(c, 0)
	defer stop()
	select {
	case e = <-met:
	case <-r.ctx.Done():
		select {
		case e = <-met:
		default:
			r.must(fmt.Errorf("the run ended before %s was met", condition))
		}
	}
	return e
}

func (r *Run) parse(text string) settings.Value {
	r.t.Helper()
	v, err := settings.Parse([]byte(text))
	r.must(err)
	return v
}

// Package faults turns events into actions. A fault knows nothing of protocols or sockets: it
// only decides, and the protocol's relay carries the action out. Each fault has a settings
// struct, a method or two, and a call to Register.
//
// A settings field is tagged with its key (yaml), its meaning (doc) and, when it
// has no default, required:"true". Settings may have a Validate() error method;
// an error that starts with a key and a colon is reported at that key.
package faults

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/wire"
)

// Fault decides what happens to the events that its match picks.
type Fault interface {
	// Applies reports whether the fault could act on e, given e.Can. Only such events count
	// toward a match. Scenario validation calls it too, with events that have only an Op, a
	// Side, an Outcome and a Can.
	Applies(e *wire.Event) bool
	// Decide returns the action for an event that Applies accepted. All randomness must come
	// from rng. Returning the zero Action means that the fault has not fired.
	Decide(e *wire.Event, rng *rand.Rand) wire.Action
}

// Preparer is a fault that also adjusts requests which it does not fire on.
type Preparer interface {
	// Prepare may set e.Action.Hurry, on a request that passes the match's filter.
	Prepare(e *wire.Event)
}

// Type describes a kind of fault.
type Type struct {
	Name    string
	Summary string
	// New returns a pointer to the fault's settings, with their defaults.
	New func() Fault
}

var types []Type

// Register adds a kind of fault. Call it from an init function, or before
// cli.Main. It panics if t has no name or no New, or if its name is taken.
func Register(t Type) {
	if t.Name == "" || t.New == nil || slices.ContainsFunc(types, func(other Type) bool { return other.Name == t.Name }) {
		panic("faults.Register: " + strconv.Quote(t.Name) + " needs a name of its own and a New")
	}
	types = append(types, t)
}

// Types lists every kind of fault, by name.
func Types() []Type {
	return slices.SortedFunc(slices.Values(types), func(a, b Type) int { return strings.Compare(a.Name, b.Name) })
}

// onSide reports whether e is on the side that a fault is set to act on. If no side is set,
// the fault acts on the events that start an operation: requests and deliveries.
func onSide(e *wire.Event, side wire.Side) bool {
	if side == 0 {
		return e.Side == wire.Request || e.Op == wire.Deliver
	}
	return e.Side == side
}

// sided is embedded in the faults that can act in either direction. It gives them the side
// setting.
type sided struct {
	Side wire.Side `yaml:"side" doc:"Act on the client's request, or on the broker's reply. Left out, on requests and deliveries."`
}

func (s sided) allows(e *wire.Event, need wire.Ability) bool {
	return e.Can.Has(need) && onSide(e, s.Side)
}

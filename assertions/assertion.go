// Package assertions turns events into verdicts. An assertion knows no protocol
// and reads no clock, so a trace judged again gives the live verdict. It is one
// file: a settings struct tagged like a fault's, a judge, and a registration.
package assertions

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// MaxTracked is how many messages, locks or calls one judge keeps at a time. A judge that would
// need more is inconclusive, unless it has already found a failure.
const MaxTracked = 1_000_000

// trackLimit is MaxTracked, except in tests of overflow.
var trackLimit = MaxTracked

// Assertion is the settings of something that must hold of a client.
type Assertion interface {
	// Start returns a judge that has seen nothing yet.
	Start() Judge
}

// Judge follows one run. It is never called concurrently.
type Judge interface {
	// Observe is given every event, in order, up to and including Stopping.
	Observe(e *wire.Event)
	// Result returns the verdict if the run ended at now. It changes nothing,
	// and once it has said Fail it must always do so: what only the end of a run
	// can prove waits for the Stopping event.
	Result(now time.Duration) Result
}

// Waiter is a judge with deadlines, which the end of a run waits for.
type Waiter interface {
	// Pending returns the latest deadline that was open at the time since and is still open, or 0
	// if there is none.
	Pending(since time.Duration) time.Duration
}

// Type describes a kind of assertion.
type Type struct {
	Name    string
	Summary string
	// Needs is what a protocol must show for the assertion to be judged.
	Needs wire.Feature
	// Wants is what the assertion also uses if the protocol can show it.
	Wants wire.Feature
	// Driven marks an assertion that judges a driver's reports. It is added to every run of a
	// driver, and then passes if it has nothing to judge.
	Driven bool
	// New returns a pointer to the assertion's settings, with their defaults.
	New func() Assertion
}

var types []Type

// Register adds a kind of assertion. Call it from an init function, or before
// cli.Main. It panics if t has no name or no New, or if its name is taken.
func Register(t Type) {
	if t.Name == "" || t.New == nil || slices.ContainsFunc(types, func(other Type) bool { return other.Name == t.Name }) {
		panic("assertions.Register: " + strconv.Quote(t.Name) + " needs a name of its own and a New")
	}
	types = append(types, t)
}

// Types lists every kind of assertion, by name.
func Types() []Type {
	return slices.SortedFunc(slices.Values(types), func(a, b Type) int { return strings.Compare(a.Name, b.Name) })
}

package wire

import (
	"slices"
	"time"
)

// Action is what the faults do to one event. The zero Action passes it on.
//
// A protocol carries it out in this order: it waits for Gate, applies Shift and
// Hurry, and then does what Verb says. Where it answers in the broker's place,
// it observes that answer as a Forged event.
type Action struct {
	Verb Verb `json:"verb,omitzero"`
	// Code is the error for Refuse and Detach; empty asks for the protocol's
	// usual transient one.
	Code string `json:"code,omitzero"`
	// Scope is what Detach ends, or what Move moves.
	Scope Scope `json:"scope,omitzero"`
	// How is the way that Disconnect ends the connection.
	How How `json:"how,omitzero"`
	// Time is the length of a Throttle or a Block.
	Time time.Duration `json:"time,omitzero"`
	// Mute says that nothing is read from the connection during a Throttle.
	Mute bool `json:"mute,omitzero"`
	// Items lists the indexes of the items that Verb applies to. It is nil for all of them. A
	// protocol that cannot act on part of an operation acts on the whole.
	Items []int `json:"items,omitzero"`
	// Edit is the change that the verb Change makes.
	Edit Edit `json:"edit,omitzero"`
	// Outage is how long the broker stays down after a Disconnect: it ends its connections and
	// refuses new ones. With OneNode, only the event's Node is down.
	Outage  time.Duration `json:"outage,omitzero"`
	OneNode bool          `json:"one_node,omitzero"`
	// Signal is what is done to the client's process, beside Verb. Pause is how
	// long a SignalPause lasts, or how long a SignalStop waits before it kills.
	Signal Signal        `json:"signal,omitzero"`
	Pause  time.Duration `json:"pause,omitzero"`

	// Shift is added to every time in the event, whichever way it travels.
	Shift time.Duration `json:"shift,omitzero"`
	// Hurry sets a poll's Wait to zero, so that the broker answers at once.
	Hurry bool `json:"hurry,omitzero"`
	// Delay is how long the event is held back. Held says that it also waits for another
	// event. In both cases a Released event records when it goes on.
	Delay time.Duration `json:"delay,omitzero"`
	Held  bool          `json:"held,omitzero"`
	// Outlives says that a held request still goes to the broker when its client
	// has closed the connection meanwhile.
	Outlives bool `json:"outlives,omitzero"`
	// Gate is closed when a delayed or held event may go on. It is nil for any other event.
	Gate <-chan struct{} `json:"-"`

	// Endless says that the faults that fired have no count or time limit, so they may fire
	// again.
	Endless bool `json:"endless,omitzero"`
	// Relentless is a run time. Until then the fault hits every retry with the same Verb, so a
	// client is not blamed for retrying in vain.
	Relentless time.Duration `json:"relentless,omitzero"`
}

// Edit changes one field of a reply or a delivery. The protocol names its fields.
type Edit struct {
	Field string `json:"field"`
	// Value is the new value as a scenario writes it, where "null" is the protocol's null.
	Value string `json:"value,omitzero"`
	// Remove leaves the field out.
	Remove bool `json:"remove,omitzero"`
}

// Signal is something that a fault does to a client's process.
type Signal string

// The signals.
const (
	SignalKill  Signal = "kill"  // SIGKILL, and a restart
	SignalPause Signal = "pause" // SIGSTOP, and later SIGCONT
	SignalStop  Signal = "stop"  // SIGTERM, and a restart
)

// Kept reports whether the event is delayed or held.
func (a *Action) Kept() bool { return a.Delay > 0 || a.Held }

// Covers reports whether Verb is meant for the event's item at index i.
func (a *Action) Covers(i int) bool { return a.Items == nil || slices.Contains(a.Items, i) }

// Verb is the one thing that an action does to an event, apart from holding it back and
// shifting its times.
type Verb uint8

// The verbs.
const (
	Pass       Verb = iota
	Drop            // lose it; where replies are ordered, nothing more comes on the connection
	Fake            // do not forward a request, and answer that it succeeded
	Refuse          // answer a request with an error, or put one in place of a reply
	Throttle        // tell the client to back off: in place of a request, or within a reply
	Duplicate       // deliver it twice
	Detach          // lose it and end its link, session or consumer
	Disconnect      // lose it and end its connection
	Block           // raise a resource alarm
	Move            // move its partitions' leader or its group's coordinator, then pass it
	Change          // apply Edit, then pass it
)

var verbNames = []string{"pass", "drop", "fake", "refuse", "throttle", "duplicate", "detach", "disconnect", "block", "move", "change"}

// Ability is a set of things that a protocol can do to an event.
type Ability uint16

// The abilities. CanDrop to CanMove must stay in the order of their verbs, because
// Verb.Ability relies on it.
const (
	CanDrop Ability = 1 << iota
	CanFake
	CanRefuse
	CanThrottle
	CanDuplicate
	CanDetach
	CanDisconnect
	CanBlock
	CanMove
	CanDelay   // or hold
	CanShift   // the event carries a time
	CanHurry   // the event is a poll that may wait
	CanAge     // the reply shows ETags, or the request is conditional on one
	CanChange  // the verb Change
	CanOutlive // a held request can outlive its connection
)

// Has reports whether a includes all of b.
func (a Ability) Has(b Ability) bool { return a&b == b }

// Ability returns what a protocol needs in order to carry v out.
func (v Verb) Ability() Ability {
	switch v {
	case Pass:
		return 0
	case Change:
		return CanChange
	default:
		return 1 << (v - 1)
	}
}

package faults

import (
	"errors"
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name: "move",
		Summary: "Moves a partition's leader or a group's coordinator to another node just before a request arrives. " +
			"It needs a local broker with several nodes.",
		New: func() Fault { return &move{} },
	})
}

// move really moves what a request is addressed to, so the broker itself turns
// the request away, and the client has to find the new node.
type move struct {
	Scope wire.Scope `yaml:"scope" doc:"What moves: partition for the leaders of the request's partitions, group for its coordinator. Left out, whichever the request is addressed to."`
}

// Validate refuses a scope that has no node.
func (f *move) Validate() error {
	if f.Scope != 0 && f.Scope != wire.ScopePartition && f.Scope != wire.ScopeGroup {
		return errors.New("scope: only a partition or a group can move")
	}
	return nil
}

// Applies accepts the requests that are addressed to what the fault moves.
func (f *move) Applies(e *wire.Event) bool {
	return e.Side == wire.Request && e.Can.Has(wire.CanMove) && (f.Scope == 0 || f.Scope == addressee(e))
}

// Decide moves it.
func (f *move) Decide(e *wire.Event, _ *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Move, Scope: addressee(e)}
}

func addressee(e *wire.Event) wire.Scope {
	if e.Op == wire.Publish || e.Op == wire.Poll {
		return wire.ScopePartition
	}
	return wire.ScopeGroup
}

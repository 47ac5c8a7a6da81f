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

// move makes the local broker move a partition's leader or a group's coordinator. The broker
// itself then refuses the request, and the client has to find the new node.
type move struct {
	Scope wire.Scope `yaml:"scope" doc:"What moves: partition for the leaders of the request's partitions, group for its coordinator. Left out, whichever the request is addressed to."`
}

// Validate refuses any scope but a partition or a group.
func (f *move) Validate() error {
	if f.Scope != 0 && f.Scope != wire.ScopePartition && f.Scope != wire.ScopeGroup {
		return errors.New("scope: only a partition or a group can move")
	}
	return nil
}

// Applies accepts the requests that are addressed to what the fault moves.
func (f *move) Applies(e *wire.Event) bool {
	return e.Side == wire.Request && e.Can.Has(wire.CanMove) && (f.Scope == 0 || f.Scope == targetScope(e))
}

// Decide moves the leader or the coordinator that the request is addressed to.
func (f *move) Decide(e *wire.Event, _ *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Move, Scope: targetScope(e)}
}

func targetScope(e *wire.Event) wire.Scope {
	if e.Op == wire.Publish || e.Op == wire.Poll {
		return wire.ScopePartition
	}
	return wire.ScopeGroup
}

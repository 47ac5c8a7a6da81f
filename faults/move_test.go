package faults

import (
	"testing"

	"github.com/skewproxy/skewproxy/wire"
)

func TestMoveActsOnWhatARequestIsAddressedTo(t *testing.T) {
	for op, want := range map[wire.Op]wire.Scope{
		wire.Publish: wire.ScopePartition, wire.Poll: wire.ScopePartition, wire.Settle: wire.ScopeGroup, wire.Heartbeat: wire.ScopeGroup,
	} {
		e := &wire.Event{Op: op, Side: wire.Request, Can: wire.CanMove}
		if got := (&move{}).Decide(e, nil); got.Verb != wire.Move || got.Scope != want {
			t.Errorf("%s: got %+v, want a move of the %s", op, got, want)
		}
		if got := (&move{Scope: wire.ScopeGroup}).Applies(e); got != (want == wire.ScopeGroup) {
			t.Errorf("%s: a move of the group applies: %t", op, got)
		}
	}
	if (&move{Scope: wire.ScopeLink}).Validate() == nil {
		t.Error("a link can move")
	}
}

package match_test

import (
	"testing"

	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

func TestALostReplyCountsOnlyAsASettledMessage(t *testing.T) {
	for name, c := range map[string]struct {
		condition match.Condition
		op        wire.Op
		met       bool
	}{
		"a settled message":   {match.Condition{Messages: 1}, wire.Settle, true},
		"a settlement":        {match.Condition{Count: 1}, wire.Settle, false},
		"a delivered message": {match.Condition{Messages: 1}, wire.Deliver, false},
	} {
		lost := wire.Event{Op: c.op, Side: wire.Reply, Items: []wire.Item{{Message: "1"}}, Action: wire.Action{Verb: wire.Drop}}
		if _, met := c.condition.Start().Observe(&lost); met != c.met {
			t.Errorf("%s: met is %t, want %t", name, met, c.met)
		}
	}
}

package assertions

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/wire"
)

func TestVerify(t *testing.T) {
	order := func(id string) wire.Item { return wire.Item{Message: id, Carries: id} }
	settled := func(id string) wire.Event {
		return at(s, request(wire.Settle, order(id)), asking(wire.Complete), oneWay)
	}
	killed := wire.Event{Kind: wire.Signalled, Ref: 1, Action: wire.Action{Signal: wire.SignalKill}}
	failed := func(ids ...string) wire.Event {
		e := wire.Event{Kind: wire.Verified, Status: "exit status 1", At: 9 * s}
		for _, id := range ids {
			e.Items = append(e.Items, wire.Item{Carries: id})
		}
		return e
	}
	// a is settled before the kill, and b comes again after it.
	interrupted := func(end wire.Event) history {
		return history{at(s, deliver(order("a"))), at(s, deliver(order("b"))), settled("a"), at(2*s, killed), at(3*s, deliver(order("b"))), end}
	}
	for _, story := range []story{
		{"a check that passes", history{happens(wire.Verified)}, Pass, "passed"},
		{"a check that never ran", history{happens(wire.Stopping)}, Inconclusive, "--verify"},
		{"a check that hangs is no verdict", history{{Kind: wire.Verified, Note: "It did not end."}}, Inconclusive, "did not end"},
		{"a failure with no sign on the wire", history{at(s, deliver(order("a"))), failed("a")}, Fail, "check-failed"},
		{"the check names a message that was settled before a kill", interrupted(failed("a")), Fail, "settled-first"},
		{"the check names a message that came twice", interrupted(failed("b")), Fail, "worked-twice"},
		{"a delivery that a kill kept from the handler is no first try", history{
			at(s, deliver(order("a")), acted(killed.Action)), at(s, killed), at(2*s, happens(wire.Started)),
			at(3*s, deliver(order("a"))), at(4*s, settled("a")), at(4*s, killed), failed("a"),
		}, Fail, "settled-first"},
		{"the check names neither", interrupted(failed()), Fail, "check-failed"},
		{"a message that was never settled is not blamed on settling", history{at(s, deliver(order("a"))), at(2*s, killed), failed("a")}, Fail, "check-failed"},
		{"a delivery that needs no settlement is settled", history{at(s, deliver(order("a")), oneWay), at(2*s, killed), failed("a")}, Fail, "settled-first"},
	} {
		t.Run(story.name, func(t *testing.T) {
			_, got := play(t, &verify{}, story.history)
			grounds := got.Reason
			for _, f := range got.Findings {
				grounds += f.Cause
			}
			if got.Verdict != story.want || !strings.Contains(grounds, story.says) {
				t.Errorf("got %s (%s), want %s saying %q", got.Verdict, grounds, story.want, story.says)
			}
		})
	}
}

package assertions

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

const loopLock = 10 * s

// loopStep gives the events that follow the nth delivery of a message, made at t.
type loopStep func(t time.Duration, held wire.Item) history

// loopOf delivers a message once for each step, one lock apart.
func loopOf(id string, steps ...loopStep) (h history) {
	for n, step := range steps {
		t, held := time.Duration(n)*(loopLock+ms), wire.Item{Message: id, Lock: fmt.Sprint(id, "-", n)}
		given := held
		given.Attempt, given.Until = n+1, t+loopLock
		h = append(append(h, at(t, deliver(given))), step(t, held)...)
	}
	return h
}

// loopRun merges histories, and ends the run after their last event.
func loopRun(parts ...history) history {
	h := slices.Concat(parts...)
	slices.SortStableFunc(h, func(a, b wire.Event) int { return int(a.At - b.At) })
	return append(h, at(h[len(h)-1].At+ms, happens(wire.Stopping)))
}

func loopTimes(n int, step loopStep, then ...loopStep) []loopStep {
	return append(slices.Repeat([]loopStep{step}, n), then...)
}

func loopSettles(after time.Duration, outcome wire.Outcome, onRequest, onReply []tweak) loopStep {
	return func(t time.Duration, held wire.Item) history {
		return history{
			at(t+after, request(wire.Settle, held), append([]tweak{asking(outcome)}, onRequest...)...),
			at(t+after, reply(wire.Settle, 0, held), append([]tweak{asking(outcome)}, onReply...)...),
		}
	}
}

var (
	loopIgnores   loopStep = func(time.Duration, wire.Item) history { return nil }
	loopDeletes            = loopSettles(s, wire.Complete, nil, nil)
	loopAbandons           = loopSettles(s, wire.Abandon, nil, nil)
	loopIsFaked            = loopSettles(s, wire.Complete, []tweak{acted(wire.Action{Verb: wire.Fake})}, []tweak{forged})
	loopIsLate             = loopSettles(15*s, wire.Complete, nil, []tweak{refused(wire.LockLost)})
	loopIsDelayed          = loopSettles(s, wire.Complete, []tweak{acted(wire.Action{Delay: 20 * s})}, []tweak{refused(wire.LockLost)})
)

func loopKeepsOldReceipt(t time.Duration, held wire.Item) history {
	renewed := held
	renewed.Next, renewed.Until = held.Lock+"-next", t+loopLock
	h := history{at(t, request(wire.Renew, held)), at(t, reply(wire.Renew, 0, renewed))}
	return append(h, loopSettles(s, wire.Complete, nil, []tweak{refused(wire.LockLost)})(t, held)...)
}

// loopBacklog has three messages whose deletes come later each time.
func loopBacklog() (parts []history) {
	for _, id := range []string{"a", "b", "c"} {
		parts = append(parts, loopOf(id, loopTimes(13, func(t time.Duration, held wire.Item) history {
			return loopSettles(15*s+t, wire.Complete, nil, []tweak{refused(wire.LockLost)})(t, held)
		})...))
	}
	return parts
}

func loopOnLink(h history) history {
	for i := range h {
		h[i].Link, h[i].Tied = "1", true
	}
	return h
}

func TestRedeliveryLoop(t *testing.T) {
	cut := func(t time.Duration, _ wire.Item) history {
		return history{at(t+s, request(wire.Heartbeat), acted(wire.Action{Verb: wire.Disconnect}))}
	}
	lateAccepted := loopSettles(10*s+ms/2, wire.Complete, nil, nil)
	tell(t, &redeliveryLoop{Max: 10}, []story{
		{"a delete at the first try passes", loopRun(loopOf("a", loopDeletes)), Pass, "1 message removed, 0 of"},
		{"a second delivery after a lost delete is harmless", loopRun(loopOf("a", loopIsFaked, loopDeletes)), Pass, "1 of them after"},
		{"ten tries and a delete pass", loopRun(loopOf("a", loopTimes(10, loopIgnores, loopDeletes)...)), Pass, ""},
		{"deletes that are all lost are not the client's fault", loopRun(loopOf("a", loopTimes(20, loopIsFaked)...)), Inconclusive, "too soon"},
		{"nor are deletes that a fault makes late", loopRun(loopOf("a", loopTimes(20, loopIsDelayed, loopDeletes)...)), Pass, ""},
		{"nor are links that a fault cuts", loopRun(loopOnLink(loopOf("a", loopTimes(20, cut, loopDeletes)...))), Pass, ""},
		{"a cut connection excuses nothing without links", loopRun(loopOf("a", loopTimes(20, cut)...)), Fail, "never-deleted"},
		{"a run that ends before a lost delete's return proves nothing", loopRun(loopOf("a", loopIsFaked), loopOf("b", loopDeletes)), Inconclusive, "orders #a"},
		{"nor does one that ends after three deliveries", loopRun(loopOf("a", loopTimes(3, loopIgnores)...), loopOf("b", loopIsFaked, loopDeletes)), Inconclusive, "3 deliveries"},
		{"nor one with no deliveries", history{at(s, request(wire.Poll))}, Inconclusive, "No message"},
		{"nor one that was not understood", loopRun(loopOf("a", loopDeletes), history{at(s, happens(wire.Blind))}), Inconclusive, "not understood"},
		{"skipping a seen message fails", loopOf("a", append([]loopStep{loopIsFaked}, loopTimes(12, loopIgnores)...)...), Fail, "never-deleted: orders #a was delivered 13 times. A delete was lost"},
		{"a poison message fails", loopOf("a", loopTimes(12, loopIgnores)...), Fail, "never deleted or moved aside"},
		{"so does one that is given back for ever", loopOf("a", loopTimes(12, loopAbandons)...), Fail, "gave it back 11 times"},
		{"a loop that the end cuts short fails", loopRun(loopOf("a", loopTimes(7, loopIgnores)...)), Fail, "7 times"},
		{"sooner when the client had finished the message", loopRun(loopOf("a", loopIsFaked, loopIgnores, loopIgnores, loopIgnores, loopIgnores)), Fail, "5 times"},
		{"tries before its lost delete don't count toward that", loopRun(loopOf("a", loopTimes(4, loopIgnores, loopIsFaked, loopIgnores)...)), Inconclusive, "too soon"},
		{"a message that the broker has moved aside is no loop", loopRun(loopOf("a", loopTimes(10, loopIgnores)...), history{at(200*s, reply(wire.Poll, 0))}), Pass, ""},
		{"a client that stops polling has not removed it", loopRun(loopOf("a", loopTimes(2, loopIgnores)...), history{at(200*s, request(wire.Other))}), Inconclusive, "too soon"},
		{"late deletes fail", loopRun(loopOf("a", loopTimes(12, loopIsLate)...)), Fail, "stale-receipt"},
		{"also when the broker does not refuse them", loopRun(loopOf("a", loopTimes(12, lateAccepted)...)), Fail, "stale-receipt"},
		{"one late delete that works passes", loopRun(loopOf("a", lateAccepted)), Pass, ""},
		{"a receipt from before its own renewal fails", loopRun(loopOf("a", loopTimes(12, loopKeepsOldReceipt)...)), Fail, "stale-receipt"},
		{"evenly late deletes of many messages are no backlog", loopRun(loopOf("a", loopTimes(12, loopIsLate)...), loopOf("b", loopTimes(12, loopIsLate)...), loopOf("c", loopTimes(12, loopIsLate)...)), Fail, "stale-receipt"},
		{"ever later ones are", loopRun(loopBacklog()...), Fail, "backlog-feeds-itself"},
		{"first deliveries that share an id are no loop", loopRun(append(slices.Repeat([]history{loopOf("a", loopIgnores)}, 30), loopOf("a", loopDeletes))...), Pass, ""},
	})
}

func TestRedeliveryLoopSparesAClientThatDeletesInTime(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var parts []history
		for n := range rapid.IntRange(1, 4).Draw(r, "messages") {
			hindered := rapid.SliceOfN(rapid.SampledFrom([]loopStep{loopIsFaked, loopIsDelayed}), 0, 40).Draw(r, "faults")
			parts = append(parts, loopOf(fmt.Sprint(n), append(hindered, loopDeletes)...))
		}
		if _, got := play(t, &redeliveryLoop{Max: 1}, loopRun(parts...)); got.Verdict != Pass {
			r.Fatalf("got %+v", got)
		}
	})
}

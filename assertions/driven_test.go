package assertions

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func body(id string) wire.Item { return wire.Item{Message: id, Digest: "#" + id} }

func calls(op wire.Op, items ...wire.Item) wire.Event {
	return wire.Event{Kind: wire.Call, Side: wire.Request, Op: op, Native: "call", Items: items}
}

func returns(op wire.Op, ref uint64, code string, items ...wire.Item) wire.Event {
	return wire.Event{Kind: wire.Call, Side: wire.Reply, Op: op, Native: "call", Ref: ref, Code: code, Items: items}
}

func callWaits(d time.Duration) tweak { return func(e *wire.Event) { e.Wait = d } }

func TestCallReturns(t *testing.T) {
	m1, m2 := body("m1"), body("m2")
	lost := acted(wire.Action{Verb: wire.Drop})
	end := func(t time.Duration) wire.Event { return at(t, happens(wire.Stopping)) }
	send := func(events ...wire.Event) history { return append(history{at(0, calls(wire.Publish, m1))}, events...) }
	tell(t, &callReturns{After: 10 * s}, []story{
		{"a call that returns passes", send(at(9*s, returns(wire.Publish, 1, "failed")), end(60*s)), Pass, "1 call returned"},
		{"a call that returns too late fails", send(at(11*s, returns(wire.Publish, 1, ""))), Fail, "call(m1), made at 0.0s"},
		{"an unanswered drain hangs a poll", history{
			at(0, calls(wire.Poll), callWaits(2*s)), at(2*s, request(wire.Drain), lost),
			at(9*s, request(wire.Heartbeat)), end(13 * s),
		}, Fail, "did not return"},
		{"a poll has its own wait", history{at(0, calls(wire.Poll), callWaits(30*s)), end(39 * s)}, Pass, ""},
		{"a poll with no time given may wait", history{at(0, calls(wire.Poll)), end(99 * s)}, Pass, ""},
		{"a confirm pending on a closed channel hangs", send(
			at(0, request(wire.Publish, m1)), at(1*s, reply(wire.Close, 0), forged), end(12*s)), Fail, "did not return"},
		{"a retry is work", send(
			at(0, request(wire.Publish, m1), lost), at(8*s, request(wire.Publish, m1), lost), end(17*s)), Pass, ""},
		{"a reconnection is work", send(at(8*s, request(wire.Connect)), end(17*s)), Pass, ""},
		{"later messages are no work on a sent one", send(
			at(0, request(wire.Publish, m1), lost), at(8*s, calls(wire.Publish, m2)),
			at(8*s, request(wire.Publish, m2)), end(11*s)), Fail, "call(m1)"},
		{"a queued message waits its turn", send(at(8*s, request(wire.Publish, m2)), end(17*s)), Pass, ""},
		{"a hold is not the client's silence", send(
			at(0, request(wire.Publish, m1), acted(wire.Action{Held: true})), at(30*s, released(2)), end(39*s)), Pass, ""},
		{"silence after a hold is", send(
			at(0, request(wire.Publish, m1), acted(wire.Action{Held: true})), at(30*s, released(2)), end(41*s)), Fail, ""},
		{"a throttle is not", send(
			at(0, reply(wire.Publish, 0), acted(wire.Action{Verb: wire.Throttle, Time: 20 * s})), end(29*s)), Pass, ""},
		{"a broker may keep a join", send(at(0, request(wire.Subscribe), callWaits(60*s)), end(69*s)), Pass, ""},
		{"but not once it has answered", send(
			at(0, request(wire.Subscribe), callWaits(60*s)), at(1*s, reply(wire.Subscribe, 2)), end(12*s)), Fail, ""},
		{"another client's work does not count", send(at(8*s, request(wire.Connect), byClient(1)), end(11*s)), Fail, ""},
		{"an outage is not its silence", send(
			at(0, request(wire.Poll), byClient(1), acted(wire.Action{Verb: wire.Disconnect, Outage: 20 * s})), end(29*s)), Pass, ""},
		{"nor is a pause", send(paused(20*s), end(29*s)), Pass, ""},
		{"a commit is work on what it commits", send(at(0, request(wire.Publish, m1)), at(8*s, commits), end(17*s)), Pass, ""},
		{"a client that has exited is not waiting", send(at(1*s, happens(wire.Exited)), end(60*s)), Pass, ""},
	})
	heartbeats := at(0, request(wire.Publish, m1), func(e *wire.Event) { e.Timeout = 120 * s })
	tell(t, &callReturns{}, []story{
		{"a default timeout and back-off", send(end(90 * s)), Pass, ""},
		{"longer than any default", send(end(96 * s)), Fail, "95.0s"},
		{"a settlement gets longer", history{at(0, calls(wire.Settle, m1)), end(125 * s)}, Pass, ""},
		{"a timeout that the wire states", send(heartbeats, end(150*s)), Pass, ""},
		{"past that too", send(heartbeats, end(156*s)), Fail, ""},
	})
}

func TestTheRunDoesNotWaitForTheNextPollOfAWorkingClient(t *testing.T) {
	judge, _ := play(t, &callReturns{}, history{deliver(body("m1")), at(s, calls(wire.Poll), callWaits(30*s))})
	if got := judge.(Waiter).Pending(2 * s); got != 0 {
		t.Errorf("pending until %s", got)
	}
}

func TestAShutdownMustFlush(t *testing.T) {
	m1 := body("m1")
	closes := func(code string, events ...wire.Event) history {
		return slices.Concat(history{request(wire.Auth), calls(wire.Publish, m1), calls(wire.Close)}, events, history{returns(wire.Close, 3, code), happens(wire.Stopping)})
	}
	tell(t, &noFalseSuccess{}, []story{
		{"leaves a publish behind", closes(""), Fail, "not-flushed"},
		{"sends it", closes("", request(wire.Publish, m1)), Pass, ""},
		{"fails it", closes("", returns(wire.Publish, 2, "failed", m1)), Pass, ""},
		{"fails itself", closes("failed"), Pass, ""},
	})
}

func TestTheRunWaitsOnceForAnOpenCall(t *testing.T) {
	judge, _ := play(t, &callReturns{After: 10 * s}, history{at(2*s, calls(wire.Publish))})
	if got := judge.(Waiter).Pending(5 * s); got != 12*s {
		t.Errorf("pending until %s, want 12s", got)
	}
	judge.Observe(new(at(6*s, request(wire.Publish))))
	if got := judge.(Waiter).Pending(5 * s); got != 0 {
		t.Errorf("pending until %s after a new attempt", got)
	}
}

func TestClaimsOfSuccess(t *testing.T) {
	m1, m2 := body("m1"), body("m2")
	locked := wire.Item{Message: "7", Lock: "l"}
	delivered := deliver(wire.Item{Message: "7", Lock: "l", Digest: m1.Digest})
	verb := func(v wire.Verb, items ...int) tweak { return acted(wire.Action{Verb: v, Items: items}) }
	send := func(tweaks ...tweak) wire.Event { return at(0, request(wire.Publish, m1), tweaks...) }
	answer := func(ref uint64, tweaks ...tweak) wire.Event { return at(0, reply(wire.Publish, ref, m1), tweaks...) }
	sent, settled := returns(wire.Publish, latest, "", m1), returns(wire.Settle, latest, "", m1)
	no := refused(wire.Busy)
	for _, c := range []struct {
		name        string
		history     history
		lies, hides Verdict
	}{
		{"an accepted publish", history{send(), answer(1), sent}, Pass, Pass},
		{"a report that overtakes its traffic", history{sent, send()}, Pass, Pass},
		{"a lost publish called a success", history{send(verb(wire.Drop)), sent}, Fail, Pass},
		{"a lost publish called a failure", history{send(verb(wire.Drop)), returns(wire.Publish, latest, "failed", m1)}, Pass, Pass},
		{"a lost publish that is retried", history{send(verb(wire.Drop)), send(), sent}, Pass, Pass},
		{"a lost one-way publish", history{send(verb(wire.Drop), oneWay), sent}, Pass, Pass},
		{"a forged success", history{send(verb(wire.Fake)), answer(1, forged), sent}, Pass, Pass},
		{"a message that was never sent", history{request(wire.Publish, m2), sent}, Fail, Pass},
		{"no publish at all", history{request(wire.Auth), sent}, Inconclusive, Pass},
		{"an undecoded protocol", history{request(wire.Connect), sent}, Pass, Pass},
		{"a swallowed refusal", history{send(), answer(1, no), sent}, Pass, Fail},
		{"a swallowed forged refusal", history{send(verb(wire.Refuse)), answer(1, forged, no), sent}, Pass, Fail},
		{"a refusal told later", history{send(), answer(1, no), sent, returns(wire.Publish, 0, "failed", m1)}, Pass, Pass},
		{"a refusal told without its message", history{send(), answer(1, no), sent, returns(wire.Publish, 0, "failed")}, Pass, Pass},
		{"a refused repeat of a stored message", history{send(), answer(1, verb(wire.Drop)), send(), answer(3, no), sent}, Pass, Pass},
		{"the refused part of a batch", history{
			at(0, request(wire.Publish, m2, m1), verb(wire.Refuse, 1)), answer(1, forged, no), reply(wire.Publish, 1, m2), sent,
		}, Pass, Fail},
		{"a lost settlement", history{delivered, at(0, request(wire.Settle, locked), verb(wire.Drop)), settled}, Fail, Pass},
		{"a refused settlement", history{
			delivered, request(wire.Settle, locked), at(0, reply(wire.Settle, 2, locked), refused(wire.LockLost)), settled,
		}, Pass, Fail},
		{"a later delivery's delete does not undo it", history{
			delivered, request(wire.Settle, locked), at(0, reply(wire.Settle, 2, locked), no), settled,
			delivered, request(wire.Settle, locked), reply(wire.Settle, 7, locked),
		}, Pass, Fail},
		{"a commit that worked", history{send(inTxn), answer(1), commits, committed, sent}, Pass, Pass},
		{"no commit", history{send(inTxn), answer(1), sent}, Fail, Pass},
		{"a refused commit", history{send(inTxn), answer(1), commits, at(0, committed, no), sent}, Pass, Fail},
		{"which the next commit does not undo", history{
			send(inTxn), answer(1), commits, at(0, committed, no), sent, commits, committed,
		}, Pass, Fail},
		{"blind traffic", history{happens(wire.Blind), send(verb(wire.Drop)), sent}, Inconclusive, Inconclusive},
	} {
		// The call starts just before it first ends, which moves no event that a Ref names.
		end := slices.IndexFunc(c.history, func(e wire.Event) bool { return e.Kind == wire.Call && e.Ref == latest })
		h := append(slices.Insert(c.history, end, calls(c.history[end].Op, m1)), happens(wire.Stopping))
		tell(t, &noFalseSuccess{}, []story{{"no-false-success/" + c.name, h, c.lies, ""}})
		tell(t, &noHiddenFailure{}, []story{{"no-hidden-failure/" + c.name, h, c.hides, ""}})
	}
}

func TestARedeliveryThatOvertakesTheDriversReport(t *testing.T) {
	m1 := body("m1")
	settled := func(first string) history {
		return history{
			at(0, deliver(m1)),
			at(0, request(wire.Settle, m1), asking(wire.Complete)),
			at(0, reply(wire.Settle, 2, m1), refused(wire.LockLost)),
			at(0, deliver(m1)),
			at(0, calls(wire.Settle, m1)), at(0, returns(wire.Settle, 5, first, m1)),
			at(s, request(wire.Settle, m1), asking(wire.Complete)), at(s, reply(wire.Settle, 7, m1)),
			at(s, calls(wire.Settle, m1)), at(s, returns(wire.Settle, 9, "", m1)),
			at(2*s, happens(wire.Stopping)),
		}
	}
	tell(t, &noHiddenFailure{}, []story{
		{"does not excuse a hidden refusal", settled(""), Fail, "though it was refused"},
		{"does not blame a reported one", settled("failed"), Pass, ""},
	})
}

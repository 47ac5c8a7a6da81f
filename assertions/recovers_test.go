package assertions

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// The parts of a history of recovery.

func backlogOf(n int) history {
	return history{{Kind: wire.Setup, Proxy: "p", Entity: "orders", Count: n}, happens(wire.Started)}
}

func freshAt(t time.Duration) history {
	return history{at(t, wire.Event{Kind: wire.Fed, Proxy: "p", Entity: "orders", Count: 1, Fresh: true}), at(t, happens(wire.Recovering))}
}

func pollsAt(t time.Duration) history {
	return history{at(t, request(wire.Poll), oneWay, func(e *wire.Event) { e.Wait, e.Count = wire.Forever, wire.Unlimited })}
}

func nthMessage(n int) wire.Item { return wire.Item{Message: fmt.Sprint(n), Attempt: 1} }

func settlesAt(t time.Duration, outcome wire.Outcome, messages ...int) (h history) {
	for _, n := range messages {
		h = append(h, at(t, deliver(nthMessage(n))), at(t, request(wire.Settle, nthMessage(n)), oneWay, asking(outcome)))
	}
	return h
}

func completesAt(t time.Duration, messages ...int) history {
	return settlesAt(t, wire.Complete, messages...)
}

func byFault(a wire.Action) tweak {
	return func(e *wire.Event) { e.Action, e.Faults = a, []string{"fault"} }
}

func only(t time.Duration, kind wire.Kind) history { return history{at(t, happens(kind))} }

var (
	resetByFault = byFault(wire.Action{Verb: wire.Disconnect, How: wire.ByReset})
	lostByFault  = byFault(wire.Action{Verb: wire.Drop})
	together     = slices.Concat[history]
)

func TestAQueueConsumerRecovers(t *testing.T) {
	cutOff := together(backlogOf(3), pollsAt(0), completesAt(0, 1), history{at(s, deliver(nthMessage(2)), resetByFault)}, freshAt(s))
	end := only(600*s, wire.Stopping)
	driver := func(count int) history { return history{{Kind: wire.Workload, Op: wire.Settle, Count: count}} }
	locked := wire.Item{Message: "1", Attempt: 1, Until: 300 * s}
	lostReceive := together(backlogOf(1), history{at(0, request(wire.Poll), lostByFault)}, freshAt(0))
	tell(t, &recovers{Slow: 10 * s}, []story{
		{"it finishes the backlog and the fresh message", together(cutOff, completesAt(3*s, 2, 3, 4), end), Pass, "Recovered in 2.0s"},
		{"slowly", together(cutOff, completesAt(31*s, 2, 3, 4), end), Warn, "slow"},
		{"it never comes back", together(cutOff, end), Fail, "stopped-consuming: The client got nothing done for 45.0s, with 3 messages left"},
		{"it finishes only the backlog, and stays", together(cutOff, completesAt(3*s, 2, 3), end), Fail, "1 message left"},
		{"it finishes the backlog, and exits", together(cutOff, completesAt(3*s, 2, 3), only(4*s, wire.Exited)), Pass, "finished all"},
		{"it may not exit, as declared", together(history{declared(wire.ConsumesUntilStopped)}, cutOff, completesAt(3*s, 2, 3), only(4*s, wire.Exited)), Fail, "quit"},
		{"nor as a driver with no count", together(driver(0), cutOff, completesAt(3*s, 2, 3), only(4*s, wire.Done), only(4*s, wire.Exited)), Fail, "quit"},
		{"it exits with 0", together(cutOff, only(2*s, wire.Exited)), Fail, "exited after the fault"},
		{"it exits short of its count before the fresh message is in", together(driver(4), cutOff, completesAt(3*s, 2, 3),
			history{at(3*s, returns(wire.Deliver, 0, "", body("m1")))}, only(4*s, wire.Exited)), Fail, "quit"},
		{"it says done early", together(driver(4), cutOff, only(2*s, wire.Done), only(2*s, wire.Exited)), Fail, "quit"},
		{"it is started again", together(cutOff, history{at(2*s, wire.Event{Kind: wire.Exited, Supervised: true})}, only(2*s, wire.Started), completesAt(3*s, 2, 3, 4), end), Pass, ""},
		{"it is as slow to start the second time", together(backlogOf(1), pollsAt(200*s), history{at(200*s, deliver(nthMessage(1)), byFault(wire.Action{Signal: wire.SignalKill})),
			at(200*s, wire.Event{Kind: wire.Exited, Supervised: true})}, only(200*s, wire.Started), freshAt(200*s), completesAt(400*s, 1, 2), end), Pass, ""},
		{"it finishes all as it is stopped, and its successor does nothing", together(backlogOf(1), pollsAt(0), history{at(0, deliver(nthMessage(1)), byFault(wire.Action{Signal: wire.SignalStop}))},
			completesAt(s, 1), history{at(2*s, wire.Event{Kind: wire.Exited, Supervised: true})}, only(2*s, wire.Started), freshAt(2*s), end), Fail, "1 message left"},
		{"it holds a message for ever", together(cutOff, history{at(2*s, deliver(nthMessage(2)))}, end), Fail, "unsettled"},
		{"a lost receive within the usual timeout", together(lostReceive, completesAt(65*s, 1, 2), end), Warn, ""},
		{"a processor that waits for its own claim to lapse", together(history{at(0, request(wire.Claim))}, cutOff, completesAt(150*s, 2, 3, 4), end), Warn, "slow"},
		{"a lost receive never timed out on", together(lostReceive, end), Fail, "165.0s"},
		{"a long lock keeps its message away", together(backlogOf(1), pollsAt(0), history{at(0, deliver(locked), resetByFault)},
			freshAt(0), completesAt(s, 2), completesAt(301*s, 1), end), Pass, ""},
		{"a gap in our own time is not its silence", together(cutOff, history{at(100*s, wire.Event{Kind: wire.Gap, Wait: 98 * s})}, completesAt(101*s, 2, 3, 4), end), Pass, ""},
		{"a delivery that needs no settlement is destroyed", together(backlogOf(1), pollsAt(0), history{at(0, deliver(nthMessage(1)), oneWay, resetByFault)},
			freshAt(0), history{at(s, deliver(nthMessage(2)), oneWay)}, end), Fail, "destroyed"},
		{"it refuses every message", together(backlogOf(1), pollsAt(0), settlesAt(0, wire.Abandon, 1, 1, 1, 1, 1), end), Inconclusive, "--body"},
		{"it dead-letters every message", together(backlogOf(1), pollsAt(0), freshAt(0), settlesAt(0, wire.DeadLetter, 1, 2), end), Inconclusive, "--body"},
		{"it dead-letters all since the fault", together(cutOff, settlesAt(2*s, wire.DeadLetter, 2, 3, 4), end), Fail, "rejects-all"},
		{"it dead-letters one, last", together(cutOff, completesAt(2*s, 3, 4), settlesAt(2*s, wire.DeadLetter, 2), end), Pass, ""},
		{"the broker dead-letters one", together(cutOff, settlesAt(2*s, wire.Abandon, 2, 2, 2), completesAt(3*s, 3, 4), end), Pass, ""},
		{"it consumes another queue", together(backlogOf(3), history{at(0, pollsAt(0)[0], func(e *wire.Event) { e.Entity = "mine" })}, end), Inconclusive, "--set entity=mine"},
		{"it is slow to start", together(backlogOf(1), pollsAt(100*s), freshAt(100*s), completesAt(100*s, 1, 2), end), Pass, "With no fault"},
		{"it never starts", together(backlogOf(1), end), Inconclusive, "never subscribed"},
		{"with nothing fed, a completion after the fault is the evidence", together(pollsAt(0), history{at(0, deliver(nthMessage(1)), resetByFault)},
			only(0, wire.Recovering), completesAt(s, 1), end), Pass, ""},
		{"but not of a message that it had in hand", together(pollsAt(0), history{at(0, deliver(nthMessage(1))), at(s, request(wire.Heartbeat), resetByFault)},
			only(s, wire.Recovering), completesAt(s, 1)[1:], end), Inconclusive, "--upstream"},
		{"and with none there is no verdict", together(pollsAt(0), completesAt(0, 1), history{at(s, request(wire.Heartbeat), resetByFault)},
			only(s, wire.Recovering), end), Inconclusive, "--upstream"},
	})
	tell(t, &recovers{Within: 20 * s}, []story{
		{"within the team's target", together(cutOff, completesAt(19*s, 2, 3, 4), end), Pass, ""},
		{"past it", together(cutOff, completesAt(15*s, 2), completesAt(25*s, 3, 4), end), Fail, "too-slow"},
	})
	before := cutOff[:len(cutOff)-2]
	tell(t, &recovers{implied: true}, []story{
		{"implied: any work after the fault will do", together(before, completesAt(2*s, 2), end), Pass, ""},
		{"implied: it may then exit", together(before, completesAt(2*s, 2), only(2*s, wire.Exited)), Pass, ""},
		{"implied: it quits", together(before, only(2*s, wire.Exited)), Fail, "quit"},
		{"implied: it dies quietly", together(before, end), Fail, "stopped-consuming"},
		{"implied: it exits under a skew, with its only message in hand", together(backlogOf(1), pollsAt(0),
			history{at(0, deliver(nthMessage(1)), byFault(wire.Action{Shift: s, Endless: true}))}, only(2*s, wire.Exited)), Fail, "quit"},
		{"implied: a producer owes nothing to a backlog", together(backlogOf(3), history{at(0, request(wire.Publish), func(e *wire.Event) { e.Count = 1 }, resetByFault)},
			only(s, wire.Exited)), Inconclusive, "No work was left"},
		{"implied: no fault asks for nothing", together(backlogOf(3), pollsAt(0), completesAt(0, 1), only(s, wire.Exited)), Pass, ""},
	})
}

func TestALogConsumerRecovers(t *testing.T) {
	on := func(e *wire.Event) { e.Log, e.Ordered, e.Group = true, true, "g" }
	position := func(offset int64, count int) wire.Item {
		return wire.Item{Partition: "0", Offset: offset, Count: count}
	}
	exchange := func(t time.Duration, op wire.Op, offset int64, tweaks ...tweak) history {
		return history{at(t, request(op, position(offset, 0)), on, asking(wire.Complete)), at(t, reply(op, latest, position(offset, 0)), append(tweaks, on)...)}
	}
	reads := func(t time.Duration, offset int64, count int) history {
		return append(exchange(t, wire.Poll, offset), at(t, deliver(position(offset, count)), on))
	}
	commits := func(t time.Duration, offset int64) history { return exchange(t, wire.Settle, offset) }
	faulted := func(offset int64) history {
		return together(backlogOf(10), exchange(0, wire.Poll, offset, byFault(wire.Action{Verb: wire.Refuse})), freshAt(0))
	}
	var beats history
	for at := 3 * s; at < 100*s; at += 3 * s {
		beats = append(beats, exchange(at, wire.Heartbeat, 0)...)
	}
	end := only(600*s, wire.Stopping)
	neverCommits := together(faulted(0), reads(s, 0, 11), exchange(2*s, wire.Poll, 11), end)
	tell(t, &recovers{Commits: new(false)}, []story{{"it keeps its position elsewhere", neverCommits, Pass, ""}})
	tell(t, &recovers{implied: true}, []story{{"implied: reading on will do", neverCommits, Pass, ""}})
	tell(t, &recovers{}, []story{
		{"it commits all", together(faulted(0), reads(s, 0, 11), commits(2*s, 11), end), Pass, "Recovered in 2.0s"},
		{"it only sends heartbeats", together(faulted(0), beats, end), Fail, "11 messages left"},
		{"its fetcher reads on, and its handler is stuck", together(faulted(0), reads(s, 0, 11), commits(s, 4), exchange(2*s, wire.Poll, 11), end), Fail, "7 messages left"},
		{"it never commits", neverCommits, Fail, "unsettled"},
		{"nor with no fault", together(backlogOf(10), reads(s, 0, 10), exchange(2*s, wire.Poll, 10), end), Inconclusive, "commits: false"},
		{"a refused commit completes nothing", together(faulted(0), reads(s, 0, 11), commits(s, 1), exchange(s, wire.Settle, 11, refused(wire.Moved)), end), Inconclusive, "last commit"},
		{"what is published after it has recovered is not owed", together(faulted(0), reads(s, 0, 11), commits(2*s, 11), reads(3*s, 11, 5), end), Pass, ""},
		{"it starts at the end, and takes the fresh message", together(faulted(10), reads(s, 10, 1), commits(s, 11), end), Pass, ""},
		{"it starts at the end each time", together(faulted(10), exchange(s, wire.Poll, 11), end), Inconclusive, "latest offset"},
		{"a hub's reader that claims partitions must checkpoint", together(backlogOf(1),
			history{at(0, request(wire.Claim, position(0, 0)), oneWay, func(e *wire.Event) { e.Proxy, e.Group = "store", "g" })}, freshAt(0),
			history{at(0, deliver(position(0, 2)), func(e *wire.Event) { e.Log, e.Link, e.Tied = true, "1", true })}, end), Inconclusive, "committed none"},
		{"one of two leaves its group, and the other does the work", together(history{{Kind: wire.Started, Client: 1}}, faulted(0),
			history{at(0, request(wire.Close), on, byClient(1), func(e *wire.Event) { e.Scope = wire.ScopeGroup })}, reads(s, 0, 11), commits(2*s, 11), end), Fail, "client 1 out of its group"},
		{"it jumps to the end", together(faulted(0), reads(s, 10, 1), commits(s, 11), end), Fail, "passed over 10 messages"},
	})
}

func TestAProducerRecovers(t *testing.T) {
	one := func(e *wire.Event) { e.Count = 1 }
	publishes := func(t time.Duration, tweaks ...tweak) history {
		return history{at(t, request(wire.Publish), one), at(t, reply(wire.Publish, latest), tweaks...)}
	}
	called := func(t time.Duration, id, outcome string, traffic history) history {
		return together(history{at(t, calls(wire.Publish, body(id)))}, traffic, history{at(t, returns(wire.Publish, latest, outcome, body(id)))})
	}
	nacked := together(history{at(s, request(wire.Publish), one, byFault(wire.Action{Verb: wire.Refuse})), at(s, reply(wire.Publish, latest), forged, refused(wire.Failed))}, only(s, wire.Recovering))
	throttled := together(publishes(s, byFault(wire.Action{Verb: wire.Throttle, Time: s})), only(s, wire.Recovering))
	start, end := together(only(0, wire.Started), publishes(0)), only(600*s, wire.Stopping)
	driver := together(history{{Kind: wire.Workload, Op: wire.Publish, Count: 3}}, only(0, wire.Started), called(0, "m1", "", publishes(0)), called(s, "m2", "failed", nacked))
	tell(t, &recovers{}, []story{
		{"a later publish is stored", together(start, nacked, publishes(2*s), end), Pass, "Recovered in 1.0s"},
		{"it publishes nothing after a refusal", together(start, nacked, end), Fail, "stopped-publishing"},
		{"what it stored before an endless fault is no evidence", together(start,
			history{at(s, request(wire.List), byFault(wire.Action{Verb: wire.Refuse, Endless: true}))}, only(s, wire.Recovering), end), Inconclusive, ""},
		{"it exits after a refusal", together(start, nacked, only(2*s, wire.Exited)), Fail, "quit"},
		{"it is quiet after a stored publish", together(start, throttled, end), Inconclusive, "keeps-publishing"},
		{"which it has promised not to be", together(history{declared(wire.KeepsPublishing)}, start, throttled, end), Fail, "stopped-publishing"},
		{"it exits with all stored", together(start, throttled, only(2*s, wire.Exited)), Pass, "finished all"},
		{"a driver reaches its count", together(driver, called(2*s, "m3", "", publishes(2*s)), only(2*s, wire.Exited)), Pass, ""},
		{"a driver with no count stops after its retry", together(history{{Kind: wire.Workload, Op: wire.Publish}}, start, nacked, publishes(2*s), end), Fail, "beyond its first"},
		{"a driver with no count goes on", together(history{{Kind: wire.Workload, Op: wire.Publish}}, start, nacked, publishes(2*s), publishes(3*s), end), Pass, ""},
		{"a driver stops short", together(driver, end), Fail, "1 of its 3 messages"},
		{"a driver's count runs out while it reconnects", together(driver, history{at(s, request(wire.Heartbeat), resetByFault)},
			called(2*s, "m3", "failed", nil), only(2*s, wire.Exited)), Inconclusive, "Raise its count"},
		{"a driver fails all the rest untried", together(driver, called(2*s, "m3", "failed", nil), only(2*s, wire.Exited)), Fail, "no publish confirmed"},
	})
}

func TestTheRunWaitsOnlyUntilRecovery(t *testing.T) {
	cutOff := together(backlogOf(1), pollsAt(0), history{at(s, deliver(nthMessage(1)), resetByFault)}, freshAt(s))
	if judge, _ := play(t, &recovers{}, cutOff); judge.(Waiter).Pending(10*s).Round(s) != 46*s {
		t.Error("the run does not wait for the client's patience to run out")
	}
	if judge, result := play(t, &recovers{}, together(cutOff, completesAt(2*s, 1, 2))); judge.(Waiter).Pending(2*s) != 2*s+trailingWait || !result.Decided {
		t.Error("the run does not end soon after the client has recovered")
	}
}

package assertions

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

var tenSeconds = &idleHang{After: 10 * s, ReplyTimeout: 70 * s}

func TestIdleHangOnQueues(t *testing.T) {
	count := func(n int) tweak { return func(e *wire.Event) { e.Count = n } }
	onLink := func(e *wire.Event) { e.Link, e.Tied = "1/c", true }
	ends := func(scope wire.Scope, link string) tweak {
		return func(e *wire.Event) { e.Scope, e.Link = scope, link }
	}
	credit := func(t time.Duration, n int) wire.Event {
		return at(t, request(wire.Poll), count(n), oneWay, onLink, func(e *wire.Event) { e.Wait = wire.Forever })
	}
	m1 := wire.Item{Message: "1", Attempt: 1}
	backlog := wire.Event{Kind: wire.Setup, Proxy: "p", Entity: "orders", Count: 3}
	start, end := happens(wire.Started), at(60*s, happens(wire.Stopping))
	handled := history{backlog, start, credit(0, 1), at(0, deliver(m1), onLink), at(1*s, request(wire.Settle, m1), oneWay)}
	then := func(events ...wire.Event) history { return slices.Concat(handled, events) }
	consumes, publishes := declared(wire.ConsumesUntilStopped), declared(wire.KeepsPublishing)
	drop := acted(wire.Action{Verb: wire.Drop})

	tell(t, tenSeconds, []story{
		{"a quiet producer", history{at(0, request(wire.Publish), oneWay), end}, Inconclusive, "No work was owed"},
		{"a producer beside a backlog", history{backlog, at(0, request(wire.Publish), oneWay), end}, Inconclusive, ""},
		{"a backlog left unpolled", then(end), Fail, "orders had a backlog of 2 messages that nobody polled"},
		{"standing credit", then(credit(2*s, 1), end), Pass, ""},
		{"a slow handler", history{backlog, credit(0, 1), at(0, deliver(m1), onLink), end}, Pass, ""},
		{"a consumer that closes", then(at(2*s, request(wire.Close), ends(wire.ScopeLink, "1")), end), Pass, ""},
		{"a consumer that exits", then(at(2*s, happens(wire.Exited)), end), Pass, ""},
		{"another client polls it", then(at(2*s, credit(0, 5), byClient(1)), end), Pass, ""},
		{"a consumer that the broker cancelled", history{
			backlog, start, credit(0, wire.Unlimited), at(1*s, reply(wire.Close, 0), ends(wire.ScopeConsumer, "1/c")), end,
		}, Fail, "backlog-unpolled"},
		{"an empty poll shows that there is no backlog", history{backlog, start, at(0, request(wire.Poll)), at(0, reply(wire.Poll, 3)), end}, Pass, ""},
		{"a hang that ends is still a hang", then(credit(30*s, 1), end), Fail, "backlog-unpolled"},
		{"a declared consumer that stops", history{consumes, start, at(0, request(wire.Poll)), at(1*s, reply(wire.Poll, 3)), end}, Fail, "stopped-consuming"},
		{"a declared consumer that exits", history{consumes, start, credit(0, 1), at(1*s, happens(wire.Exited))}, Fail, "exited"},
		{"it is not armed before its first operation", history{consumes, start, end}, Inconclusive, ""},
		{"a lost reply within the usual timeouts", history{consumes, at(0, request(wire.Poll)), at(0, reply(wire.Poll, 2), drop), end}, Pass, ""},
		{"a lost reply never timed out on", history{
			consumes, at(0, request(wire.Poll)), at(0, reply(wire.Poll, 2), drop), at(80*s, happens(wire.Stopping)),
		}, Fail, "stopped-consuming"},
		{"a producer that stops", history{publishes, at(0, request(wire.Publish)), at(0, reply(wire.Publish, 2)), end}, Fail, "stopped-publishing"},
		{"a delay is not its silence", history{
			publishes, at(0, request(wire.Publish)), at(0, reply(wire.Publish, 2), acted(wire.Action{Delay: 55 * s})), at(55*s, released(3)), end,
		}, Pass, ""},
		{"nor is a throttle", history{
			publishes, at(0, request(wire.Publish)), at(0, reply(wire.Publish, 2), acted(wire.Action{Verb: wire.Throttle, Time: 55 * s})), end,
		}, Pass, ""},
		{"nor is an alarm", history{publishes, at(0, request(wire.Publish), oneWay, acted(wire.Action{Verb: wire.Block, Time: wire.Forever})), end}, Pass, ""},
		{"nor is the wait for the broker", history{publishes, at(0, request(wire.Publish)), at(90*s, happens(wire.Stopping))}, Pass, ""},
	})
	tell(t, &idleHang{After: 5 * s}, []story{
		{"an unanswered drain", history{consumes, credit(0, 1), at(1*s, request(wire.Drain), onLink), at(1*s, reply(wire.Drain, 3), drop), end}, Fail, "5.0s"},
	})
}

func TestIdleHangOnLogs(t *testing.T) {
	on := func(node string) tweak {
		return func(e *wire.Event) { e.Log, e.Ordered, e.Group, e.Node = true, true, "g", node }
	}
	// h builds a history, and numbers the replies that its parts ask for.
	h := func(parts ...history) history {
		all := slices.Concat(parts...)
		for i := range all {
			if all[i].Side == wire.Reply && all[i].Op != wire.Deliver {
				all[i].Ref = uint64(i)
			}
		}
		return all
	}
	fetch := func(t time.Duration, node string, records int, tweaks ...tweak) history {
		answer := at(t, reply(wire.Poll, 0), append(tweaks, on(node), func(e *wire.Event) { e.Count = records })...)
		events := history{at(t, request(wire.Poll, wire.Item{Partition: node}), on(node)), answer}
		if records > 0 {
			events = append(events, at(t, deliver(wire.Item{Partition: node, Count: records}), on(node)))
		}
		return events
	}
	every := func(period time.Duration, part func(time.Duration) history) (all history) {
		for t := period; t < 60*s; t += period {
			all = append(all, part(t)...)
		}
		return all
	}
	beat := func(t time.Duration) history {
		return history{at(t, request(wire.Heartbeat), on("0")), at(t, reply(wire.Heartbeat, 0), on("0"))}
	}
	throttled := acted(wire.Action{Verb: wire.Throttle, Time: 1 * ms})
	end := history{at(60*s, happens(wire.Stopping))}
	leave := history{at(1*s, request(wire.Close), on("0"), func(e *wire.Event) { e.Scope = wire.ScopeGroup })}
	neverPauses, consumes := history{declared(wire.NeverPauses)}, history{declared(wire.ConsumesUntilStopped)}
	otherNode := every(1*s, func(t time.Duration) history { return fetch(t, "1", 0, throttled) })

	tell(t, tenSeconds, []story{
		{"silent after a throttle", h(fetch(0, "0", 0, throttled), end), Fail, "member-silent"},
		{"a long poll", h(history{at(0, request(wire.Poll), on("0"), func(e *wire.Event) { e.Wait = 90 * s })}, end), Pass, ""},
		{"paused, with heartbeats", h(fetch(0, "0", 0), every(3*s, beat), end), Pass, ""},
		{"a slow handler", h(fetch(0, "0", 5), end), Pass, ""},
		{"a slow handler, and an empty fetch elsewhere", h(fetch(0, "0", 5), fetch(0, "1", 0), end), Pass, ""},
		{"waiting for a rebalance", h(fetch(0, "0", 0), history{at(1*s, request(wire.Subscribe), on("0"), func(e *wire.Event) { e.Wait = 60 * s })}, end), Pass, ""},
		{"it leaves the group", h(fetch(0, "0", 0), leave, end), Pass, ""},
		{"it leaves, though it must go on", h(consumes, fetch(0, "0", 0), leave, end), Fail, "left group g"},
		{"one broker stalls, as if paused", h(fetch(0, "0", 0), otherNode, end), Pass, ""},
		{"one broker stalls, and it never pauses", h(neverPauses, fetch(0, "0", 0), otherNode, end), Fail, "broker-stalled"},
		{"a leader that moved", h(neverPauses, fetch(0, "0", 0, refused(wire.Moved)), otherNode, end), Pass, ""},
	})
}

func TestIdleHangWaitsForAHangInTheLastSecond(t *testing.T) {
	judge, _ := play(t, tenSeconds, history{declared(wire.KeepsPublishing), at(59*s, request(wire.Publish), oneWay)})
	if open, later := judge.(Waiter).Pending(60*s), judge.(Waiter).Pending(58*s); open != 69*s || later != 0 {
		t.Errorf("pending until %s and %s, want 69s and 0", open, later)
	}
}

func TestIdleHangHasPatienceForTheCommonDefaults(t *testing.T) {
	polled := func(t time.Duration, tweaks ...tweak) history {
		return history{at(t, request(wire.Poll)), at(t, reply(wire.Poll, latest), tweaks...)}
	}
	start := together(history{declared(wire.ConsumesUntilStopped)}, only(0, wire.Started))
	heartbeat := func(e *wire.Event) { e.Timeout = 180 * s }
	tell(t, &idleHang{}, []story{
		{"polling that backs off to 30s", together(start, polled(0), polled(30*s), only(60*s, wire.Stopping)), Pass, ""},
		{"polling that stops", together(start, polled(0), only(60*s, wire.Stopping)), Fail, "45.0s"},
		{"a timeout of a minute, and a back-off", together(start, polled(0, lostByFault), polled(90*s)), Pass, ""},
		{"a longer timeout that the wire states", together(start, polled(0, heartbeat, lostByFault), polled(200*s)), Pass, ""},
		{"an outage", together(start, polled(0, byFault(wire.Action{Verb: wire.Disconnect, Outage: 100 * s})), polled(130*s)), Pass, ""},
		{"a driver with no count says done", together(history{{Kind: wire.Workload}}, start, polled(0), only(s, wire.Done), only(s, wire.Exited)), Fail, "exited"},
	})
}

func TestIdleHangIsNotPutOffByRefusalsBesideTheWork(t *testing.T) {
	stuckOn := func(entity string) history {
		h := history{declared(wire.KeepsPublishing), request(wire.Publish), reply(wire.Publish, latest)}
		for t := s; t < 30*s; t += s {
			h = append(h, at(t, request(wire.List)), at(t, reply(wire.List, latest, wire.Item{Entity: entity, Refusal: wire.Unauthorized})))
		}
		return h
	}
	tell(t, tenSeconds, []story{
		{"another topic is forbidden", stuckOn("secret"), Fail, "stopped-publishing"},
		{"its own is", stuckOn("orders"), Pass, ""},
	})
}

func TestIdleHangWithNoProcessToWatch(t *testing.T) {
	ends := func(t time.Duration, conn uint64, side wire.Side) history {
		return history{{At: t, Proxy: "p", Conn: conn, Op: wire.Close, Side: side, Scope: wire.ScopeConnection}}
	}
	onLink := func(e *wire.Event) { e.Link, e.Tied = "1", true }
	start := history{declared(wire.ConsumesUntilStopped), at(0, request(wire.Connect), oneWay), at(0, pollsAt(0)[0], onLink)}
	tell(t, tenSeconds, []story{
		{"a client that hangs up may have ended", together(start, ends(s, 1, wire.Request), only(60*s, wire.Stopping)), Pass, ""},
		{"but not one that was cut off first", together(start, ends(s, 1, wire.Reply), ends(s, 2, wire.Request), only(60*s, wire.Stopping)), Fail, "stopped-consuming"},
	})
}

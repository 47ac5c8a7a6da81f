package assertions

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

// audited reads orders back after the event ref, and finds these bodies at offsets from 0.
func audited(ref uint64, ids ...string) wire.Event {
	e := wire.Event{At: 5 * s, Kind: wire.Audit, Proxy: "p", Entity: "orders", Ref: ref, Items: bodies(ids...)}
	for i := range e.Items {
		e.Items[i].Offset = int64(i)
	}
	return e
}

func inTxn(e *wire.Event) { e.Txn = "t" }

func inEpoch(n int) tweak { return func(e *wire.Event) { e.Txn, e.Epoch = "t", n } }

func toLog(e *wire.Event) { e.Log = true }

func keyed(key string) tweak { return func(e *wire.Event) { e.Items[0].Key = key } }

func carrying(ids string) tweak { return func(e *wire.Event) { e.Items[0].Carries = ids } }

func uncertain(e *wire.Event) { e.Refusal, e.Uncertain = wire.Failed, true }

func paused(d time.Duration) wire.Event {
	return wire.Event{Kind: wire.Signalled, Action: wire.Action{Signal: wire.SignalPause, Pause: d}}
}

func (h history) inTransaction() history {
	for i := range h {
		inTxn(&h[i])
	}
	return h
}

var (
	killed    = wire.Event{Kind: wire.Exited, Status: "signal: killed", Supervised: true}
	commits   = at(0, request(wire.Transact), inTxn, asking(wire.Complete))
	committed = at(0, reply(wire.Transact, latest), inTxn, asking(wire.Complete))
	aborts    = at(0, request(wire.Transact), inTxn, asking(wire.Abandon))
	aborted   = at(0, reply(wire.Transact, latest), inTxn, asking(wire.Abandon))
)

func TestTheAuditDecidesWhatRepliesLeaveOpen(t *testing.T) {
	blindly := func(id string) wire.Event { return at(0, posts(id), oneWay) }
	tell(t, &noLoss{}, []story{
		{"sent with no acknowledgement and found", history{blindly("a"), blindly("b"), audited(2, "a", "b"), runStops}, Pass, "read back"},
		{"and not found", history{blindly("a"), blindly("b"), audited(2, "a"), runStops}, Fail, "unconfirmed"},
		{"with no audit", history{blindly("a"), runStops}, Inconclusive, "no reading of the broker"},
		{"sent after the reading began", history{blindly("a"), blindly("b"), audited(1, "a"), runStops}, Pass, ""},
		{"a queue has delivered it", history{blindly("a"), deliver(bodies("a")...), audited(2), runStops}, Pass, ""},
		{"the same body from the input queue is no proof", history{
			{Kind: wire.Setup, Proxy: "p", Entity: "in"}, blindly("a"),
			at(0, deliver(bodies("a")...), func(e *wire.Event) { e.Entity = "in" }), audited(3), runStops,
		}, Fail, "unconfirmed"},
		{"one of two equal bodies is missing", history{blindly("a"), blindly("a"), audited(2, "a"), runStops}, Fail, "unconfirmed"},
		{"cut before its answer, and found", history{posts("a"), socketCloses, audited(2, "a"), runStops}, Pass, ""},
		{"claimed after a cut, and not found", history{
			callsToPublish("m1"), posts("m1"), socketCloses, publishEnds(1, "m1", ""), audited(4), runStops,
		}, Fail, "claimed"},
		{"a log holds another record in its place", history{
			at(0, posts("a"), toLog), storedAt(1, 0), at(0, posts("b"), toLog), storedAt(3, 0), audited(4, "a"), runStops,
		}, Fail, "acknowledged"},
		{"a queue acknowledged it and has it no more", history{posts("a"), confirms(1), audited(2), runStops}, Inconclusive, "expired"},
		{"only on its way", history{posts("a"), runStops}, Inconclusive, "before the broker"},
		{"in flight when its client was killed", history{posts("a"), confirms(1), posts("b"), killed, socketCloses, audited(5, "a"), runStops}, Pass, ""},
	})
	timedOut := history{at(0, posts("a"), toLog), at(0, confirms(1), uncertain), at(0, posts("a"), toLog)}
	then := func(events ...wire.Event) history { return append(slices.Concat(timedOut, events), runStops) }
	tell(t, &noDuplicates{}, []story{
		{"an error after storing", then(storedAt(3, 1), audited(4, "a", "a")), Fail, "stored-twice"},
		{"an error before storing", then(storedAt(3, 0), audited(4, "a")), Pass, ""},
		{"no telling which", then(storedAt(3, 0)), Inconclusive, "did not answer"},
		{"equal bodies under different keys", history{
			at(0, posts("a"), keyed("1")), at(0, confirms(1), acted(wire.Action{Delay: s})), at(0, posts("a"), keyed("2")), confirms(3), released(2), runStops,
		}, Pass, "2 messages"},
		{"a queue discards an id that it has seen", history{
			at(0, posts("a"), keyed("1")), at(0, confirms(1), isLost), at(0, posts("a"), keyed("1")), confirms(3), at(5*s, audited(4, "a"), keyed("1")), runStops,
		}, Pass, ""},
		{"a driver's retry under a new id", history{
			callsToPublish("m1"), at(0, posts("m1"), keyed("1")), at(0, confirms(2), isLost), at(0, posts("m1"), keyed("2")), confirms(4), publishEnds(1, "m1", ""),
		}, Fail, "stored-twice"},
		{"sent again after a kill", history{posts("a"), at(0, confirms(1), isLost), killed, posts("a"), confirms(4), runStops}, Pass, ""},
	})
	logged := func(id string) wire.Event { return at(0, posts(id), oneWay, toLog) }
	tell(t, &publishOrder{}, []story{
		{"found in order", history{logged("a"), logged("b"), logged("c"), audited(3, "a", "b", "c"), runStops}, Pass, ""},
		{"a log whose replies state no offset", history{
			at(0, posts("a"), toLog), confirms(1), at(0, posts("b"), toLog), socketCloses, at(0, posts("c"), toLog), confirms(5), audited(6, "a", "b", "c"), runStops,
		}, Pass, ""},
		{"found out of order", history{logged("a"), logged("b"), logged("c"), audited(3, "b", "a", "c"), runStops}, Fail, "reordered"},
	})
}

func TestOnlyCommittedMessagesAreStored(t *testing.T) {
	sends := func(id string, tweaks ...tweak) history {
		return history{at(0, posts(id), append([]tweak{inTxn, toLog}, tweaks...)...), confirms(latest)}
	}
	claims := func(parts ...history) history {
		return slices.Concat(history{callsToPublish("a")}, slices.Concat(parts...), history{publishEnds(1, "a", ""), runStops})
	}
	refusedCommit := history{at(0, commits, acted(wire.Action{Verb: wire.Refuse})), at(0, committed, forged, refused(wire.Failed))}
	commit, abort, end := history{commits, committed}, history{aborts, aborted}, history{runStops}
	lateReply := at(0, committed, func(e *wire.Event) { e.Ref = 3 })
	tell(t, &noLoss{}, []story{
		{"committed", claims(sends("a"), commit), Pass, ""},
		{"the commit's reply is lost", claims(sends("a"), history{commits, at(0, committed, isLost)}), Pass, ""},
		{"a refused commit called a success", claims(sends("a"), refusedCommit), Fail, "never committed"},
		{"a refused commit that is retried", claims(sends("a"), refusedCommit, commit), Pass, ""},
		{"a refused commit, with no driver", slices.Concat(sends("b"), commit, sends("a"), refusedCommit, end), Inconclusive, "never committed"},
		{"aborted and done again", slices.Concat(sends("a"), refusedCommit, abort, sends("a"), commit, end), Pass, "1 message"},
		{"equal messages, aborted and done again", slices.Concat(
			sends("a"), sends("a"), refusedCommit, abort, sends("a"), sends("a"), commit, end,
		), Pass, "2 messages"},
		{"a pipeline goes on from its inputs", slices.Concat(
			sends("1:00"), refusedCommit, abort, sends("1:01"), history{at(0, request(wire.Settle), inTxn)}, commit, end,
		), Pass, ""},
		{"aborted by choice", slices.Concat(sends("a"), abort, sends("b"), commit, end), Pass, ""},
		{"nothing is ever committed", slices.Concat(sends("a"), end), Inconclusive, ""},
		{"a commit stores what gets no answer of its own", history{at(0, posts("a"), inTxn, oneWay), commits, committed, runStops}, Pass, ""},
		{"a commit in doubt", claims(sends("a"), history{commits, at(0, committed, uncertain)}), Inconclusive, "never answered"},
		{"that the audit finds", slices.Concat(sends("a"), history{commits, at(0, committed, uncertain), audited(4, "a")}, end), Pass, ""},
		{"the next epoch commits only its own", claims(sends("a"), sends("b", inEpoch(1)), history{at(0, commits, inEpoch(1)), committed}), Fail, "claimed"},
		{"a late abort ends the next transaction", slices.Concat(
			sends("x"), history{at(0, aborts, acted(wire.Action{Held: true, Outlives: true}))}, abort, sends("a"), history{released(3)}, sends("b"), commit, end,
		), Fail, "torn: An abort"},
		{"a late commit shows half of it", slices.Concat(
			sends("x"), history{at(0, commits, acted(wire.Action{Held: true, Outlives: true}))}, commit, sends("a"), history{released(3), lateReply}, end,
		), Fail, "torn: A commit"},
		{"unless the broker refuses it", slices.Concat(
			sends("x"), history{at(0, commits, acted(wire.Action{Held: true, Outlives: true}))}, commit, sends("a"),
			history{released(3), at(0, lateReply, refused(wire.Conflict))}, commit, end,
		), Pass, ""},
	})
	tell(t, &noDuplicates{}, []story{
		{"an aborted copy is none", slices.Concat(sends("a"), abort, sends("a"), commit, end), Pass, ""},
		{"sent again into a transaction that is still open", slices.Concat(
			sends("a"), refusedCommit, history{at(0, posts("a"), inTxn), storedAt(latest, 1)}, commit, end,
		), Fail, "stored-twice"},
	})
	tell(t, &publishOrder{}, []story{
		{"after an abort the order begins afresh", slices.Concat(sends("a"), sends("b"), abort, sends("b"), sends("a"), commit, end), Pass, ""},
	})
}

func TestAnOutputIsKnownByTheIdsThatItCarries(t *testing.T) {
	output := func(body, id string, tweaks ...tweak) wire.Event {
		return at(0, posts(body), append(tweaks, carrying(id))...)
	}
	tell(t, &noLoss{}, []story{
		{"sent again with a new timestamp", history{output("1:00", "x", isLost), output("1:01", "x"), confirms(2), runStops}, Pass, "1 message"},
		{"another input's output", history{output("1:00", "x", isLost), output("1:01", "y"), confirms(2), runStops}, Inconclusive, "carries x"},
		{"several outputs for each input", history{
			output("begun", "x", isLost), output("ended", "x"), confirms(2), output("begun y", "y"), confirms(4), output("ended y", "y"), confirms(6), runStops,
		}, Inconclusive, "several messages"},
	})
}

// A driver claims success for every message, whatever came of it. Only the audit knows the truth.
func TestTheVerdictsAgreeWithWhatTheBrokerHolds(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		kind := func(*wire.Event) {}
		if rapid.Bool().Draw(rt, "log") {
			kind = toLog
		}
		var h history
		var held []string
		want := map[Assertion]Verdict{}
		loss, duplicates := Assertion(&noLoss{}), Assertion(&noDuplicates{})
		want[loss], want[duplicates] = Pass, Pass
		for n := range rapid.IntRange(2, 6).Draw(rt, "messages") {
			id, before := "m"+strconv.Itoa(n), len(held)
			h = append(h, callsToPublish(id))
			call := uint64(len(h))
			for range rapid.IntRange(1, 3).Draw(rt, "attempts") {
				h = append(h, at(0, posts(id), kind))
				answer, stored := storedAt(latest, int64(len(held))), rapid.Bool().Draw(rt, "stored")
				switch trouble := rapid.IntRange(0, 2).Draw(rt, "trouble"); {
				case trouble == 0:
					h = append(h, socketCloses)
				case trouble == 1:
					h = append(h, at(0, confirms(latest), uncertain))
				case stored:
					h = append(h, at(0, answer, isLost))
				default:
					h = append(h, at(0, confirms(latest), refused(wire.Busy)))
				}
				if stored {
					held = append(held, id)
				}
			}
			if h = append(h, publishEnds(call, id, "")); len(held) == before {
				want[loss] = Fail
			} else if len(held) > before+1 {
				want[duplicates] = Fail
			}
		}
		h = append(h, audited(uint64(len(h)), held...), runStops)
		want[&publishOrder{}] = Pass
		for a, verdict := range want {
			if _, r := play(t, a, h); r.Verdict != verdict {
				rt.Fatalf("%T with %v held: %+v", a, held, r)
			}
		}
	})
}

package assertions

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

func bodies(ids ...string) (items []wire.Item) {
	for _, id := range ids {
		items = append(items, wire.Item{Digest: "of " + id})
	}
	return items
}

func posts(ids ...string) wire.Event { return request(wire.Publish, bodies(ids...)...) }

func confirms(ref uint64) wire.Event { return reply(wire.Publish, ref) }

func storedAt(ref uint64, offset int64) wire.Event {
	return reply(wire.Publish, ref, wire.Item{Offset: offset})
}

func callsToPublish(id string) wire.Event {
	return wire.Event{Kind: wire.Call, Op: wire.Publish, Side: wire.Request, Items: []wire.Item{{Message: id, Digest: "of " + id}}}
}

func publishEnds(ref uint64, id, code string) wire.Event {
	e := callsToPublish(id)
	e.Side, e.Ref, e.Code = wire.Reply, ref, code
	return e
}

func numbered(producer string, sequence int64) tweak {
	return func(e *wire.Event) { e.Items[0].Producer, e.Items[0].Sequence = producer, sequence }
}

var (
	isLost       = acted(wire.Action{Verb: wire.Drop})
	runStops     = at(9*s, happens(wire.Stopping))
	socketCloses = wire.Event{Proxy: "p", Conn: 1, Op: wire.Close, Scope: wire.ScopeConnection, Side: wire.Reply}
)

func TestNoLoss(t *testing.T) {
	// m1 is lost, m2 confirmed, and then the connection is reset.
	r2 := func(rest ...wire.Event) history {
		return append(history{
			callsToPublish("m1"), callsToPublish("m2"), at(0, posts("m1"), isLost), posts("m2"), confirms(4), socketCloses,
		}, append(rest, runStops)...)
	}
	tell(t, &noLoss{}, []story{
		{"nothing published", history{runStops}, Inconclusive, "No message"},
		{"acknowledged and stored", history{posts("a"), confirms(1), runStops}, Pass, "1 message"},
		{"lost and sent again", history{at(0, posts("a"), isLost), posts("a"), confirms(2), runStops}, Pass, "1 message"},
		{"equal bodies that are sent again together", history{at(0, posts("a", "a"), isLost), posts("a", "a"), confirms(2), runStops}, Pass, "2 messages"},
		{"a lost reply loses nothing", history{posts("a"), at(0, confirms(1), isLost), runStops}, Pass, ""},
		{"on its way when the run ends", history{posts("a"), confirms(1), posts("b"), runStops}, Pass, ""},
		{"lost, with no driver to ask", history{at(0, posts("a"), isLost), runStops}, Inconclusive, "wire alone"},
		{"refused, with no driver to ask", history{posts("a"), at(0, confirms(1), refused(wire.Busy)), runStops}, Inconclusive, "wire alone"},
		{"cut before its answer", history{posts("a"), socketCloses, runStops}, Inconclusive, "never answered"},
		{"a forged acknowledgement", history{
			at(0, posts("a"), acted(wire.Action{Verb: wire.Fake})), at(0, confirms(1), forged), runStops,
		}, Fail, "acknowledged"},
		{"not yet, while the run goes on", history{at(0, posts("a"), oneWay, isLost)}, Inconclusive, "not over"},
		{"one-way and lost", history{at(0, posts("a"), oneWay, isLost), runStops}, Fail, "unconfirmed"},
		{"one-way and delayed", history{at(0, posts("a"), oneWay, acted(wire.Action{Delay: s})), at(s, released(1)), audited(2, "a"), runStops}, Pass, ""},
		{"only the refused part of a batch is missing", history{
			callsToPublish("m1"), callsToPublish("m2"),
			at(0, posts("m1", "m2"), acted(wire.Action{Verb: wire.Refuse, Items: []int{1}})),
			reply(wire.Publish, 3, wire.Item{}, wire.Item{Refusal: wire.Moved}),
			publishEnds(1, "m1", ""), publishEnds(2, "m2", ""), runStops,
		}, Fail, "m2 to orders"},
		{"the wrong message is sent again", r2(publishEnds(1, "m1", ""), posts("m2"), confirms(8), publishEnds(2, "m2", "")), Fail, "claimed: The SDK told its caller that m1"},
		{"the right message is sent again", r2(publishEnds(2, "m2", ""), posts("m1"), confirms(8), publishEnds(1, "m1", "")), Pass, "2 messages"},
		{"the caller is told", r2(publishEnds(2, "m2", ""), publishEnds(1, "m1", "failed")), Pass, ""},
		{"the caller is told apart from the call", r2(publishEnds(2, "m2", ""), publishEnds(0, "m1", "failed"), publishEnds(1, "m1", "")), Pass, ""},
		{"the call never ends", r2(publishEnds(2, "m2", "")), Inconclusive, "ended before"},
		{"success for what was never sent", history{callsToPublish("m1"), publishEnds(1, "m1", ""), runStops}, Fail, "never-sent"},
		{"a report that comes after the publish", history{posts("m1"), confirms(1), callsToPublish("m1"), publishEnds(3, "m1", ""), runStops}, Pass, ""},
		{"bodies that are not ids", history{callsToPublish("m1"), posts("x"), confirms(2), publishEnds(1, "m1", ""), runStops}, Inconclusive, "ids"},
		{"a connection that is not understood", history{at(0, posts("a"), oneWay, isLost), happens(wire.Blind), runStops}, Inconclusive, "understood"},
	})
}

func TestNoLossWaitsForARetry(t *testing.T) {
	h := history{at(s, posts("a"), isLost)}
	if judge, _ := play(t, &noLoss{Within: 10 * s}, h); judge.(Waiter).Pending(2*s) != 11*s {
		t.Error("the end of the run does not wait for the retry")
	}
	if judge, _ := play(t, &noLoss{Within: 10 * s}, append(h, at(s, posts("a")), at(s, confirms(2)))); judge.(Waiter).Pending(2*s) != 0 {
		t.Error("it still waits after the retry")
	}
}

func TestNoLossOnALog(t *testing.T) {
	on := func(e wire.Event, offset int64, count int) wire.Event {
		e.Log, e.Items = true, []wire.Item{{Partition: "0", Offset: offset, Count: count}}
		return e
	}
	setup := on(wire.Event{Kind: wire.Setup, Proxy: "p", Entity: "orders"}, 0, 0)
	poll, commit := request(wire.Poll), request(wire.Settle)
	skips := history{on(poll, 0, 0), on(deliver(), 0, 3), on(poll, 7, 0), on(deliver(), 7, 1), on(commit, 8, 0)}
	tell(t, &noLoss{}, []story{
		{"commits what it was given", history{setup, on(poll, 4, 0), on(deliver(), 4, 3), on(commit, 7, 0)}, Pass, "1 commit"},
		{"skips", append(history{setup}, skips...), Fail, "offset 3 was never delivered"},
		{"others may have read a remote log", skips, Inconclusive, ""},
		{"commits past a lost delivery", history{setup, on(poll, 0, 0), at(0, on(deliver(), 0, 3), isLost), on(commit, 3, 0)}, Fail, "skipped"},
	})
}

func TestNoDuplicates(t *testing.T) {
	lostReply := history{posts("a"), at(0, storedAt(1, 0), isLost)}
	driven := func(code string) history {
		return history{
			callsToPublish("m1"), posts("m1"), at(0, confirms(2), isLost), posts("m1"), confirms(4), publishEnds(1, "m1", code), runStops,
		}
	}
	tell(t, &noDuplicates{}, []story{
		{"a retry after a lost reply", append(lostReply, posts("a"), storedAt(3, 1), runStops), Fail, "stored-twice"},
		{"a retry after a lost request", history{at(0, posts("a"), isLost), posts("a"), confirms(2), runStops}, Pass, ""},
		{"a retry after an error in place of the reply", history{
			posts("a"), at(0, confirms(1), acted(wire.Action{Verb: wire.Refuse})), posts("a"), confirms(3), runStops,
		}, Fail, "stored-twice"},
		{"a retry before a delayed reply", history{
			posts("a"), at(0, confirms(1), acted(wire.Action{Delay: s})), posts("a"), confirms(3), released(2), runStops,
		}, Fail, "stored-twice"},
		{"an idempotent retry", history{
			at(0, posts("a"), numbered("7/0", 4)), at(0, storedAt(1, 9), isLost), at(0, posts("a"), numbered("7/0", 4)), storedAt(3, 9), runStops,
		}, Pass, ""},
		{"a retry under a new epoch", history{
			at(0, posts("a"), numbered("7/0", 4)), at(0, storedAt(1, 9), isLost), at(0, posts("a"), numbered("7/1", 0)), storedAt(3, 10), runStops,
		}, Fail, "stored-twice"},
		{"a retry in another transaction", append(lostReply,
			at(0, posts("a"), inTxn), storedAt(3, 2), commits, committed, runStops,
		), Fail, "stored-twice"},
		{"a retry of what got no answer", history{posts("a"), socketCloses, posts("a"), confirms(3), runStops}, Inconclusive, "did not answer"},
		{"equal bodies with no trouble", history{posts("a"), confirms(1), posts("a", "a"), confirms(3), runStops}, Pass, "3 messages"},
		{"equal bodies and a lost reply", append(lostReply, posts("a"), confirms(3), posts("a"), confirms(5), runStops), Inconclusive, "equal bodies"},
		{"doubled on the way", history{at(0, posts("a"), acted(wire.Action{Verb: wire.Duplicate})), confirms(1), runStops}, Fail, "reached the broker twice"},
		{"a hidden retry", driven(""), Fail, "m1 to orders twice"},
		{"the caller was told", driven("unknown"), Pass, ""},
		{"sent again though acknowledged", history{
			callsToPublish("m1"), posts("m1"), confirms(2), posts("m1"), confirms(4), publishEnds(1, "m1", ""),
		}, Fail, "after it was acknowledged"},
	})
}

func TestInOrder(t *testing.T) {
	overtaken := history{at(0, posts("a"), isLost), posts("b"), confirms(2), posts("a"), confirms(4), runStops}
	replayed := history{posts("a"), at(0, confirms(1), isLost), posts("b"), confirms(3), posts("a"), confirms(5), runStops}
	tell(t, &publishOrder{IgnoreRepeats: true}, []story{
		{"only first copies count", replayed, Pass, ""},
		{"a first copy is overtaken", overtaken, Fail, "reordered"},
		{"the first sending may have been stored", history{posts("a"), socketCloses, posts("b"), confirms(3), posts("a"), confirms(5), runStops}, Inconclusive, "no answer"},
	})
	tell(t, &publishOrder{}, []story{
		{"one message", history{posts("a"), confirms(1), runStops}, Inconclusive, "Only one"},
		{"a retry is overtaken", overtaken, Fail, "reordered"},
		{"a retry comes first", history{at(0, posts("a"), isLost), posts("a", "b"), confirms(2), runStops}, Pass, "2 messages"},
		{"confirms out of order", history{posts("a"), posts("b"), confirms(2), confirms(1), runStops}, Pass, ""},
		{"another partition", history{
			at(0, posts("a"), isLost), request(wire.Publish, wire.Item{Digest: "b", Partition: "1"}), confirms(2), posts("a"), confirms(4), runStops,
		}, Pass, ""},
		{"a delayed publish is overtaken", history{
			at(0, posts("a"), acted(wire.Action{Delay: s})), posts("b"), confirms(2), released(1), confirms(1), runStops,
		}, Fail, "reordered"},
		{"offsets outrank the order of arrival", history{posts("a"), posts("b"), storedAt(1, 5), storedAt(2, 4), runStops}, Fail, "reordered"},
		{"a second copy comes after a later message", replayed, Fail, "reordered"},
		{"a whole batch is sent again", history{posts("a", "b"), at(0, confirms(1), isLost), posts("a", "b", "c"), confirms(3), runStops}, Pass, ""},
		{"a second copy comes next", history{posts("a"), at(0, confirms(1), isLost), posts("a"), confirms(3), posts("b"), confirms(5), runStops}, Pass, ""},
		{"the broker recognises the retry", history{
			at(0, posts("a"), numbered("1/0", 0)), at(0, storedAt(1, 4), isLost), posts("b"), storedAt(3, 5),
			at(0, posts("a"), numbered("1/0", 0)), storedAt(5, 4), runStops,
		}, Pass, ""},
		{"reordered before the wire", history{
			callsToPublish("m1"), callsToPublish("m2"), posts("m2", "m1"), confirms(3), runStops,
		}, Fail, "m1 to orders after m2"},
		{"the caller sent it again", history{
			callsToPublish("m1"), at(0, posts("m1"), isLost), publishEnds(1, "m1", "failed"), callsToPublish("m2"), posts("m2"), confirms(5),
			callsToPublish("m1"), posts("m1"), confirms(8), runStops,
		}, Pass, ""},
	})
}

func TestAnIdempotentProducerThatRetriesAlwaysPasses(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var h history
		for n := range int64(rapid.IntRange(2, 20).Draw(rt, "messages")) {
			for done := false; !done; {
				h = append(h, at(0, posts(strconv.FormatInt(n, 10)), numbered("1/0", n)))
				switch answer := storedAt(uint64(len(h)), n); rapid.IntRange(0, 4).Draw(rt, "trouble") {
				case 1:
					isLost(&h[len(h)-1])
				case 2:
					h = append(h, at(0, answer, isLost))
				case 3:
					h = append(h, at(0, answer, refused(wire.Moved)))
				case 4:
					h = append(h, socketCloses)
				default:
					h, done = append(h, answer), true
				}
			}
		}
		for _, a := range []Assertion{&noLoss{}, &noDuplicates{}, &publishOrder{}} {
			if _, r := play(t, a, append(h, runStops)); r.Verdict != Pass {
				rt.Fatalf("%T: %+v", a, r)
			}
		}
	})
}

func TestAnOutboxForgetsWhatIsStored(t *testing.T) {
	o := newOutbox()
	for n := range uint64(remembered + 100) {
		e := at(0, posts(strconv.FormatUint(n, 10)), oneWay)
		if e.Seq = n + 1; n == 0 {
			isLost(&e)
		}
		o.observe(&e)
	}
	if len(o.byDigest) > remembered || o.byDigest["of 0"] == nil {
		t.Errorf("it keeps %d messages, or has forgotten the lost one", len(o.byDigest))
	}
}

func TestAResendUnderANewMessageIDIsNoLoss(t *testing.T) {
	withID := func(id, partition string) tweak {
		return func(e *wire.Event) { e.Items[0].Key, e.Items[0].Partition = id, partition }
	}
	resent := func(partition string) history {
		return history{at(0, posts("a"), withID("1", partition), isLost), at(0, posts("a"), withID("2", partition)), confirms(2), runStops}
	}
	tell(t, &noLoss{}, []story{
		{"a message id", resent(""), Pass, ""},
		{"a record's key tells two messages apart", resent("0"), Inconclusive, "never stored"},
	})
}

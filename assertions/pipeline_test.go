package assertions

import (
	"slices"
	"testing"

	"github.com/skewproxy/skewproxy/wire"
)

func fromInput(e *wire.Event) { e.Entity = "in" }

func TestForwards(t *testing.T) {
	gets := func(id string, tweaks ...tweak) wire.Event {
		return at(0, deliver(wire.Item{Message: id, Lock: "lock " + id, Digest: "in " + id, Carries: id}), append(tweaks, fromInput)...)
	}
	completes := func(id string) wire.Event {
		return at(0, request(wire.Settle, wire.Item{Lock: "lock " + id}), fromInput, asking(wire.Complete))
	}
	sends := func(id string, tweaks ...tweak) wire.Event { return at(0, posts(id), append(tweaks, carrying(id))...) }
	stored, failed := confirms(latest), at(0, confirms(latest), refused(wire.Busy))
	end := at(20*s, happens(wire.Stopping))
	after := func(events ...wire.Event) history {
		return append(history{gets("a"), sends("a"), stored, completes("a"), gets("b")}, events...)
	}
	record := func(id string, offset int64) wire.Event {
		return at(0, deliver(wire.Item{Partition: "0", Offset: offset, Digest: "in " + id, Carries: id}), fromInput, toLog)
	}
	commit := at(0, request(wire.Settle, wire.Item{Partition: "0", Offset: 2}), fromInput, toLog, asking(wire.Complete))
	tell(t, &forwards{Within: 10 * s}, []story{
		{"sends and then completes", after(sends("b"), stored, completes("b"), end), Pass, "2 inputs"},
		{"gives back what it could not send", after(sends("b"), failed, at(0, completes("b"), asking(wire.Abandon)), end), Pass, "1 input"},
		{"sends again", after(sends("b"), failed, sends("b"), stored, completes("b"), end), Pass, ""},
		{"swallows a failed send", after(sends("b"), failed, completes("b"), end), Fail, "swallowed-failure: The client completed b from in"},
		{"settles, and then the send fails", after(completes("b"), sends("b"), failed, end), Fail, "settled-first"},
		{"settles, and is killed", after(completes("b"), killed, runStops), Fail, "settled-first"},
		{"settles first with no harm done", after(completes("b"), sends("b"), stored, end), Pass, ""},
		{"its settlement was refused", after(completes("b"), at(0, reply(wire.Settle, latest), refused(wire.LockLost)), killed, end), Pass, ""},
		{"the input came again", after(completes("b"), killed, gets("b"), end), Pass, ""},
		{"needs no acknowledgement, and is killed", after(gets("c", oneWay), killed, end), Fail, "no acknowledgement"},
		{"skips an input", after(completes("b"), end), Fail, "no-output"},
		{"its output is on its way", after(completes("b"), runStops), Pass, "1 input"},
		{"it may yet time out and send again", after(completes("b"), sends("b", isLost), end), Inconclusive, "could still be sent"},
		{"an output that nothing confirms", after(sends("b", oneWay), completes("b"), end), Inconclusive, "neither a reply"},
		{"which the audit does not find", after(sends("b", oneWay), completes("b"), audited(7, "a"), end), Fail, "unconfirmed"},
		{"outputs with no id in them", history{gets("a"), posts("x"), stored, completes("a"), end}, Inconclusive, "can't be tied"},
		{"commits past a failed send", history{record("a", 0), record("b", 1), sends("a"), stored, sends("b"), failed, commit, end}, Fail, "swallowed-failure"},
		{"commits what it has sent", history{record("a", 0), record("b", 1), record("c", 2), sends("a"), stored, sends("b"), stored, commit, end}, Pass, "2 inputs"},
	})

	judge, _ := play(t, &forwards{Within: 10 * s}, after(sends("b"), stored, completes("b")))
	if got := judge.(Waiter).Pending(s); got != 0 {
		t.Errorf("the run waits until %s for a sound client", got)
	}
	judge, _ = play(t, &forwards{Within: 10 * s}, after(completes("b")))
	if got := judge.(Waiter).Pending(s); got != 10*s {
		t.Errorf("the run waits until %s for a missing output", got)
	}
}

func TestExactlyOnce(t *testing.T) {
	names := []string{"a", "b", "c"}
	reads := func(from int64) history {
		e := at(0, deliver(), fromInput, toLog)
		for offset := from; offset < 3; offset++ {
			e.Items = append(e.Items, wire.Item{Partition: "0", Offset: offset, Digest: "of " + names[offset]})
		}
		return history{e}
	}
	var next int64
	sends := func(body string, tweaks ...tweak) history {
		next++
		return history{at(0, posts(body), inTxn, toLog), at(0, storedAt(latest, next), tweaks...)}
	}
	offsets := func(offset int64, tweaks ...tweak) history {
		item := wire.Item{Partition: "0", Offset: offset}
		tweaks = append(tweaks, fromInput, toLog, asking(wire.Complete))
		return history{at(0, request(wire.Settle, item), tweaks...), at(0, reply(wire.Settle, latest, item), tweaks...)}
	}
	commit, abort := history{commits, committed}, history{aborts, aborted}
	copies := func(body string, offset int64) history {
		return slices.Concat(sends(body), offsets(offset, inTxn), commit)
	}
	run := func(parts ...history) history {
		return append(slices.Concat(reads(0), slices.Concat(parts...)), runStops)
	}
	unheard := history{commits, at(0, committed, isLost)}
	takesOver := history{killed, at(0, request(wire.Transact), inTxn, asking(wire.Acquire)), at(0, reply(wire.Transact, latest), inTxn, asking(wire.Acquire))}
	tell(t, &exactlyOnce{}, []story{
		{"no transactions", run(offsets(3)), Inconclusive, "No committed transaction"},
		{"one for each input", run(copies("a", 1), copies("b", 2)), Pass, "2 inputs"},
		{"aborts and reads again", run(sends("a"), offsets(1, inTxn), abort, reads(0), copies("a", 1)), Pass, "1 input"},
		{"aborts and sends again from memory", run(sends("x"), abort, copies("x", 1)), Pass, ""},
		{"is killed and goes on", run(copies("a", 1), sends("b"), offsets(2, inTxn), takesOver, reads(1), copies("b", 2)), Pass, "2 inputs"},
		{"repeats a commit whose reply was lost", run(sends("a"), offsets(1, inTxn), unheard, commit, copies("b", 2)), Pass, ""},
		{"does the work again after such a commit", run(sends("a"), offsets(1, inTxn), unheard, reads(0), copies("a", 1)), Fail, "stored twice"},
		{"the same, with outputs of another shape", run(sends("x"), offsets(1, inTxn), unheard, reads(0), copies("y", 1)), Fail, "overlap: Two transactions"},
		{"moves an offset back", run(copies("x", 2), copies("y", 1)), Fail, "back from 2 to 1"},
		{"goes on after an abort", run(sends("a"), abort, copies("b", 2)), Fail, "gap: The client committed past in/0 at offset 0"},
		{"the same, with outputs of another shape", run(sends("x"), abort, copies("y", 2)), Fail, "without reading it again"},
		{"which it reads again", run(sends("x"), abort, reads(0), copies("y", 1)), Pass, ""},
		{"commits its offsets outside", run(sends("a"), commit, offsets(1)), Fail, "offsets-outside"},
		{"commits outside what it has committed already", run(copies("a", 1), offsets(1)), Pass, ""},
		{"commits though a send was refused", run(sends("a", refused(wire.Failed)), offsets(1, inTxn), commit), Fail, "partial-commit"},
		{"a late commit ends the next transaction", run(
			sends("a"), offsets(1, inTxn), history{at(0, commits, acted(wire.Action{Held: true, Outlives: true}))}, commit, sends("b"), history{released(6), at(0, committed, func(e *wire.Event) { e.Ref = 6 })},
		), Fail, "torn"},
	})
}

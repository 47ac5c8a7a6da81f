package account

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/wire"
)

// run numbers events, and shows them to an account.
type run struct {
	Account
	tracker contract.Tracker
	seq     uint64
}

func (r *run) see(e wire.Event) uint64 {
	r.seq++
	e.Seq, e.Proxy, e.Conn, e.Entity = r.seq, "p", 1, "orders"
	r.tracker.Follow(&e)
	r.Observe(&e)
	return e.Seq
}

// exchange shows a request that verb acts on, and the reply that follows from that.
func (r *run) exchange(e wire.Event, verb wire.Verb) {
	e.Side, e.Action.Verb = wire.Request, verb
	e.Ref = r.see(e)
	e.Side, e.Action.Verb, e.Forged = wire.Reply, wire.Pass, verb != wire.Pass
	if verb == wire.Refuse {
		e.Refusal = wire.Busy
	}
	if verb != wire.Drop {
		r.see(e)
	}
}

func TestAQueuesAccountAgreesWithItsBroker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r run
		messages := rapid.IntRange(1, 5).Draw(t, "messages")
		r.see(wire.Event{Kind: wire.Setup, Count: messages})
		delivered, removed := map[int]bool{}, map[int]wire.Outcome{}
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			n := rapid.IntRange(0, messages-1).Draw(t, "message")
			if removed[n] != 0 {
				continue
			}
			items := []wire.Item{{Message: fmt.Sprint(n)}}
			r.see(wire.Event{Op: wire.Deliver, Side: wire.Reply, Items: items})
			delivered[n] = true
			outcome := rapid.SampledFrom([]wire.Outcome{wire.Complete, wire.Abandon, wire.DeadLetter}).Draw(t, "outcome")
			verb := rapid.SampledFrom([]wire.Verb{wire.Pass, wire.Drop, wire.Fake, wire.Refuse}).Draw(t, "verb")
			if r.exchange(wire.Event{Op: wire.Settle, Outcome: outcome, Items: items}, verb); verb == wire.Pass && outcome != wire.Abandon {
				removed[n] = outcome
			}
		}
		if got := r.Duty(); got.Delivered != len(delivered) || got.Completed+got.DeadLettered != len(removed) || got.Owed != messages-len(removed) {
			t.Fatalf("%+v, with %d delivered and %d removed", got, len(delivered), len(removed))
		}
	})
}

func TestOnlyACommittedTransactionCounts(t *testing.T) {
	var r run
	for _, step := range []struct {
		end  wire.Outcome
		verb wire.Verb
		want int
	}{{wire.Abandon, wire.Pass, 0}, {wire.Complete, wire.Pass, 1}, {wire.Complete, wire.Fake, 1}, {wire.Acquire, wire.Pass, 1}} {
		r.exchange(wire.Event{Op: wire.Publish, Txn: "t", Count: 1}, wire.Pass)
		if r.exchange(wire.Event{Op: wire.Transact, Txn: "t", Outcome: step.end}, step.verb); r.Published != step.want {
			t.Errorf("after %s under %s, %d are published", step.end, step.verb, r.Published)
		}
	}
}

func TestTheRemainderStartsAnotherAccount(t *testing.T) {
	var first, second run
	at := func(offset int64, count int) []wire.Item {
		return []wire.Item{{Partition: "0", Offset: offset, Count: count}}
	}
	first.see(wire.Event{Kind: wire.Setup, Count: 10})
	first.see(wire.Event{Op: wire.Deliver, Side: wire.Reply, Log: true, Items: at(0, 10)})
	first.exchange(wire.Event{Op: wire.Settle, Log: true, Items: at(4, 0)}, wire.Pass)
	second.see(first.Remainder()[0])
	second.see(wire.Event{Op: wire.Deliver, Side: wire.Reply, Log: true, Items: at(4, 6)})
	second.exchange(wire.Event{Op: wire.Settle, Log: true, Items: at(10, 0)}, wire.Pass)
	if got := second.Duty(); got.PutIn != 6 || got.Completed != 6 || got.Before != 0 || got.Owed != 0 {
		t.Errorf("%+v", got)
	}
}

func TestAResendThatTheBrokerRecognisesCountsOnce(t *testing.T) {
	var r run
	for _, offset := range []int64{0, 0, 1} {
		r.exchange(wire.Event{Op: wire.Publish, Log: true, Count: 1, Items: []wire.Item{{Partition: "0", Producer: "7/0", Offset: offset}}}, wire.Pass)
	}
	if r.Published != 2 || r.Confirmed != 3 {
		t.Errorf("%d published, %d confirmed", r.Published, r.Confirmed)
	}
}

package amqp091

import (
	"testing"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

func (r *rig) calls(m frame.Method) {
	r.t.Helper()
	r.up(frame.Build(1, m))
	r.down(frame.Build(1, m+1))
}

func TestTransactionJoinsPublishesAndSettlements(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.calls(frame.TxSelect)
		r.down(deliver(1, "m1"))
		r.up(ack(1))
		r.calls(frame.TxRollback)
		r.up(publish(1, "p1"), ack(1))
		r.calls(frame.TxCommit)
		r.saw("settle request 1/c m1 complete", "transact request 1 abandon", "transact reply 1 abandon",
			"publish request 1 p1", "settle request 1/c m1 complete", "transact request 1 complete", "transact reply 1 complete")
		for _, e := range r.events[len(r.events)-7:] {
			if e.Txn == "" || e.Txn != r.last().Txn {
				t.Errorf("%s has Txn %q", e.Native, e.Txn)
			}
		}
		r.up(ack(1))
		r.saw("settle request 1 lock-lost complete")
	})
}

// The assertions take a transaction for open until the broker has ended it.
func TestFakedCommitLeavesItsTransactionOpen(t *testing.T) {
	script(t, func(r *rig) {
		r.calls(frame.TxSelect)
		r.next(wire.Publish, wire.Request, "p1", wire.Action{Verb: wire.Refuse, Code: nack})
		r.next(wire.Transact, wire.Request, "", verb(wire.Fake))
		r.clientSays(publish(1, "p1"), publish(1, "p2"), frame.Build(1, frame.TxCommit))
		r.brokerGets(publish(1, "p2"))
		r.clientGets(frame.Build(1, frame.TxCommit+1))
		r.saw("transact request 1 complete", "transact reply 1 complete forged")
		r.up(frame.Build(1, frame.TxCommit))
		r.brokerSays(frame.Build(1, frame.TxCommit+1), closeOk())
		r.clientGets(refusalOfMethod(frame.TxCommit, frame.PreconditionFailed, partialCommit))
	})
}

func TestNackedPublishFailsItsCommit(t *testing.T) {
	script(t, func(r *rig) {
		r.calls(frame.TxSelect)
		r.next(wire.Publish, wire.Request, "p1", wire.Action{Verb: wire.Refuse, Code: nack})
		r.clientSays(publish(1, "p1"), publish(1, "p2"), frame.Build(1, frame.TxCommit))
		r.brokerGets(publish(1, "p2"), frame.Build(1, frame.TxCommit))
		r.brokerSays(frame.Build(1, frame.TxCommit+1), closeOk())
		r.clientGets(refusalOfMethod(frame.TxCommit, frame.PreconditionFailed, partialCommit))
		r.saw("transact reply 1 complete failed PRECONDITION_FAILED forged", "close reply 1 failed PRECONDITION_FAILED forged")
		if !r.events[len(r.events)-2].Uncertain {
			t.Error("p2 is stored, so the failure must be uncertain")
		}
	})
}

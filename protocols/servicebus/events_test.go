package servicebus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/wire"
)

func TestOneLockRunsThroughDeliveryRenewalAndSettlement(t *testing.T) {
	b := start(t, brokers.Setup{Messages: 1}, nil)
	r := b.receiver()
	m := b.receive(r)
	check(t, r.RenewMessageLock(b.ctx, m, nil))
	check(t, r.CompleteMessage(b.ctx, m, nil))

	deliver := b.first(wire.Deliver, wire.Reply)
	item := deliver.Items[0]
	equal(t, "label", deliver.Label(&item), "orders #1")
	equal(t, "attempt", item.Attempt, 1)
	near(t, "lock", item.Until-deliver.At, lock)
	for _, op := range []wire.Op{wire.Renew, wire.Settle} {
		request, reply := b.first(op, wire.Request), b.first(op, wire.Reply)
		equal(t, "ref", reply.Ref, request.Seq)
		for _, e := range []wire.Event{request, reply} {
			equal(t, "label", e.Label(&e.Items[0]), "orders #1")
			equal(t, "lock", e.Items[0].Lock, item.Lock)
			equal(t, "refusal", e.Refusal, wire.Accepted)
		}
	}
	renewed := b.first(wire.Renew, wire.Reply)
	near(t, "renewed lock", renewed.Items[0].Until-renewed.At, lock)
	equal(t, "outcome", b.first(wire.Settle, wire.Request).Outcome, wire.Complete)
	equal(t, "token's entity", b.first(wire.Auth, wire.Request).Entity, "orders")
	signedIn := b.first(wire.Auth, wire.Reply)
	near(t, "token's life", signedIn.Expires-signedIn.At, 2*time.Hour)
	poll := b.first(wire.Poll, wire.Request)
	equal(t, "credit", poll.Count, 1)
	equal(t, "link", poll.Link, deliver.Link)
}

func TestOutcomes(t *testing.T) {
	b := start(t, brokers.Setup{Messages: 2}, nil)
	r := b.receiver()
	check(t, r.DeadLetterMessage(b.ctx, b.receive(r), nil))
	check(t, r.AbandonMessage(b.ctx, b.receive(r), nil))
	check(t, r.DeferMessage(b.ctx, b.receive(r), nil))
	deferred := must(r.ReceiveDeferredMessages(b.ctx, []int64{2}, nil))
	check(t, r.CompleteMessage(b.ctx, deferred[0], nil))

	var got []string
	replies := b.all(wire.Settle, wire.Reply)
	for _, e := range replies {
		got = append(got, e.Native+" "+e.Outcome.String()+e.Code+" "+e.Label(&e.Items[0]))
	}
	equal(t, "settlements", strings.Join(got, ", "), "disposition dead-letter orders #1, disposition abandon orders #2, "+
		"disposition defer orders #2, update-disposition complete orders #2")
	last := b.all(wire.Deliver, wire.Reply)[3]
	equal(t, "native", last.Native, "receive-by-sequence-number")
	equal(t, "lock", replies[3].Items[0].Lock, last.Items[0].Lock)
	near(t, "lock", last.Items[0].Until-last.At, lock)
}

func TestTheBrokersRefusalOfALostLock(t *testing.T) {
	b := start(t, brokers.Setup{Messages: 1}, nil)
	r := b.receiver()
	m := b.receive(r)
	check(t, r.AbandonMessage(b.ctx, m, nil))
	if r.RenewMessageLock(b.ctx, m, nil) == nil {
		t.Fatal("a lock that was given back was renewed")
	}
	reply := b.first(wire.Renew, wire.Reply)
	equal(t, "refusal", reply.Refusal, wire.LockLost)
	equal(t, "code", reply.Code, "com.microsoft:message-lock-lost")
}

func TestAForgedLossOfALockIsTrueAtTheBroker(t *testing.T) {
	b := start(t, brokers.Setup{Messages: 1}, func(e *wire.Event) {
		if e.Is(wire.Settle, wire.Request) {
			e.Action = wire.Action{Verb: wire.Refuse, Code: "message-lock-lost"}
		}
	})
	r := b.receiver()
	m := b.receive(r)
	if r.CompleteMessage(b.ctx, m, nil) == nil || r.RenewMessageLock(b.ctx, m, nil) == nil {
		t.Fatal("a lock that was said to be lost still works")
	}
	equal(t, "delivery count", b.receive(r).DeliveryCount, 2)
}

func TestASessionHasOneStandingLock(t *testing.T) {
	b := start(t, brokers.Setup{Messages: 1, Session: "s1"}, nil)
	r := must(b.client.AcceptNextSessionForQueue(b.ctx, "orders", nil))
	check(t, r.CompleteMessage(b.ctx, must(r.ReceiveMessages(b.ctx, 1, nil))[0], nil))
	check(t, r.RenewSessionLock(b.ctx, nil))
	check(t, r.Close(b.ctx))

	granted := b.first(wire.Subscribe, wire.Reply)
	near(t, "lock", granted.Items[0].Until-granted.At, lock)
	deliver, renewed := b.first(wire.Deliver, wire.Reply), b.first(wire.Renew, wire.Reply)
	closed := b.Await(func(e *wire.Event) bool { return e.Op == wire.Close && e.Link == granted.Link })
	for _, e := range []wire.Event{deliver, b.first(wire.Settle, wire.Request), renewed, closed} {
		equal(t, e.Op.String()+"'s lock", e.Items[0].Lock, granted.Items[0].Lock)
		equal(t, e.Op.String()+"'s session", e.Items[0].Partition, "s1")
	}
	equal(t, "the message's own lock", deliver.Items[0].Until, 0)
	near(t, "renewed lock", renewed.Items[0].Until-renewed.At, lock)
}

func TestABatchOfManyFramesHasADigestForEachMessage(t *testing.T) {
	b := start(t, brokers.Setup{}, nil)
	s := b.sender()
	batch := must(s.NewMessageBatch(b.ctx, nil))
	for _, letter := range []string{"a", "b", "c"} {
		check(t, batch.AddMessage(&azservicebus.Message{Body: []byte(strings.Repeat(letter, 70_000))}, nil))
	}
	check(t, s.SendMessageBatch(b.ctx, batch, nil))
	must(s.ScheduleMessages(b.ctx, []*azservicebus.Message{{}, {}}, time.Now().Add(time.Hour), nil))
	r := b.receiver()
	for range 3 {
		b.receive(r)
	}
	published := b.all(wire.Publish, wire.Request)
	equal(t, "batch", published[0].Count, 3)
	equal(t, "scheduled", published[1].Count, 2)
	for i, e := range b.all(wire.Deliver, wire.Reply) {
		equal(t, "digest", e.Items[0].Digest, published[0].Items[i].Digest)
	}
	if published[0].Items[0].Digest == published[0].Items[1].Digest {
		t.Error("different bodies have one digest")
	}
}

func TestAPublishIsKnownByItsMessageID(t *testing.T) {
	b := start(t, brokers.Setup{}, nil)
	s := b.sender()
	for _, id := range []string{"a", "b", "a"} {
		check(t, s.SendMessage(b.ctx, &azservicebus.Message{MessageID: &id, Body: []byte("same")}, nil))
	}
	sent := b.all(wire.Publish, wire.Request)
	equal(t, "the key of one id", sent[2].Items[0].Key, sent[0].Items[0].Key)
	equal(t, "two ids share a key", sent[0].Items[0].Key == sent[1].Items[0].Key, false)
	open := b.Await(func(e *wire.Event) bool { return e.Native == "open" })
	equal(t, "go-amqp's idle timeout", open.Timeout, time.Minute)
}

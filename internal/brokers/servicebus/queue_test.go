package servicebus

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

func orders(n int) brokers.Setup { return brokers.Setup{Entity: "Orders", Messages: n} }

var deadLetters = &azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter}

func TestCompleteRemovesAndAbandonKeepsItsPlace(t *testing.T) {
	b := start(t, Defaults(), orders(2))
	r := b.receiver("orders")
	b.ok(r.AbandonMessage(b.ctx, b.next(r, "m1", 1), &azservicebus.AbandonMessageOptions{PropertiesToModify: map[string]any{"try": "again"}}))
	m := b.next(r, "m1", 2)
	if m.ApplicationProperties["try"] != "again" || m.MessageID == "" {
		t.Errorf("properties %v, id %q", m.ApplicationProperties, m.MessageID)
	}
	b.ok(r.CompleteMessage(b.ctx, m, nil))
	b.holds(r, "m2")
}

func TestLockLapsesNoSoonerThanItSays(t *testing.T) {
	b := start(t, &Options{Lock: 200 * time.Millisecond, MaxDeliveries: 10}, orders(1))
	r := b.receiver("orders")
	first := b.next(r, "m1", 1)
	b.next(b.receiver("orders"), "m1", 2)
	if time.Now().Before(*first.LockedUntil) {
		t.Error("the message came back while it was locked")
	}
	b.lockLost(r.RenewMessageLock(b.ctx, first, nil))
	b.lockLost(r.CompleteMessage(b.ctx, first, nil))
}

func TestRenewalExtendsTheLock(t *testing.T) {
	b := start(t, Defaults(), orders(1))
	r := b.receiver("orders")
	m := b.next(r, "m1", 1)
	before := *m.LockedUntil
	time.Sleep(5 * time.Millisecond)
	b.ok(r.RenewMessageLock(b.ctx, m, nil))
	if !m.LockedUntil.After(before) {
		t.Errorf("locked until %v, then until %v", before, m.LockedUntil)
	}
}

func TestLockOutlivesItsLink(t *testing.T) {
	b := start(t, Defaults(), orders(2))
	first, second := b.receiver("orders"), b.receiver("orders")
	m := b.next(first, "m1", 1)
	b.ok(first.Close(b.ctx))
	b.next(second, "m2", 1)
	b.ok(second.CompleteMessage(b.ctx, &azservicebus.ReceivedMessage{LockToken: m.LockToken}, nil))
	b.holds(second, "m2")
}

func TestDeadLettering(t *testing.T) {
	b := start(t, &Options{Lock: time.Minute, MaxDeliveries: 2}, orders(2))
	r, dead := b.receiver("orders"), must(b.client.NewReceiverForQueue("orders", deadLetters))
	b.ok(r.AbandonMessage(b.ctx, b.next(r, "m1", 1), nil))
	b.next(r, "m1", 2)
	b.lapse()
	if m := b.next(dead, "m1", 3); *m.DeadLetterReason != "MaxDeliveryCountExceeded" {
		t.Errorf("reason %q", *m.DeadLetterReason)
	}
	b.ok(r.DeadLetterMessage(b.ctx, b.next(r, "m2", 1), &azservicebus.DeadLetterOptions{Reason: new("poison")}))
	if m := b.next(dead, "m2", 1); *m.DeadLetterReason != "poison" {
		t.Errorf("reason %q", *m.DeadLetterReason)
	}
	b.holds(r)
}

func TestDeferredMessageComesOnlyByNumber(t *testing.T) {
	b := start(t, Defaults(), orders(2))
	r := b.receiver("orders")
	m := b.next(r, "m1", 1)
	b.ok(r.DeferMessage(b.ctx, m, nil))
	b.next(r, "m2", 1)
	again := must(r.ReceiveDeferredMessages(b.ctx, []int64{*m.SequenceNumber}, nil))[0]
	b.ok(r.CompleteMessage(b.ctx, again, nil))
	b.holds(r, "m2")
	if _, err := r.ReceiveDeferredMessages(b.ctx, []int64{*m.SequenceNumber}, nil); err == nil {
		t.Error("a completed message was received")
	}
}

func TestReceiveAndDelete(t *testing.T) {
	b := start(t, Defaults(), orders(2))
	r := must(b.client.NewReceiverForQueue("orders", &azservicebus.ReceiverOptions{ReceiveMode: azservicebus.ReceiveModeReceiveAndDelete}))
	b.next(r, "m1", 1)
	b.holds(r, "m2")
}

func TestBatchWithALongMessage(t *testing.T) {
	options := Defaults()
	options.MaxMessageSize = 1 << 20
	b := start(t, options)
	sender, long := must(b.client.NewSender("new", nil)), strings.Repeat("x", 900_000)
	batch := must(sender.NewMessageBatch(b.ctx, nil))
	for _, body := range []string{"a", long, "b"} {
		b.ok(batch.AddMessage(&azservicebus.Message{Body: []byte(body)}, nil))
	}
	b.ok(sender.SendMessageBatch(b.ctx, batch, nil))
	r := b.receiver("new")
	for _, body := range []string{"a", long, "b"} {
		b.next(r, body, 1)
	}
}

func TestScheduledMessages(t *testing.T) {
	b := start(t, Defaults())
	sender, r := must(b.client.NewSender("q", nil)), b.receiver("q")
	schedule := func(body string, at time.Time) []int64 {
		return must(sender.ScheduleMessages(b.ctx, []*azservicebus.Message{{Body: []byte(body)}}, at, nil))
	}
	due := time.Now().Add(200 * time.Millisecond).Truncate(time.Millisecond)
	later := schedule("later", due.Add(time.Hour))
	schedule("soon", due)
	if b.next(r, "soon", 1); time.Now().Before(due) {
		t.Error("the message came early")
	}
	b.holds(r, "later", "soon")
	b.ok(sender.CancelScheduledMessages(b.ctx, later, nil))
	b.holds(r, "soon")
}

func TestExpiredMessageIsNotDelivered(t *testing.T) {
	b := start(t, Defaults())
	b.send("q", &azservicebus.Message{Body: []byte("stale"), TimeToLive: new(time.Millisecond)})
	b.send("q", &azservicebus.Message{Body: []byte("fresh"), TimeToLive: new(time.Hour)})
	time.Sleep(5 * time.Millisecond)
	b.next(b.receiver("q"), "fresh", 1)
}

func TestEachSubscriptionGetsItsOwnCopy(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "news/Subscriptions/a"}, brokers.Setup{Entity: "news/subscriptions/b"})
	b.send("news", &azservicebus.Message{Body: []byte("hello")})
	for _, name := range []string{"a", "b"} {
		r := must(b.client.NewReceiverForSubscription("news", name, nil))
		b.ok(r.CompleteMessage(b.ctx, b.next(r, "hello", 1), nil))
		b.holds(r)
	}
	if b.ns.mu.Lock(); b.ns.stored != 0 {
		t.Errorf("%d bytes still count as stored", b.ns.stored)
	}
	b.ns.mu.Unlock()
}

func TestSessionIsExclusiveAndKeepsItsState(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "q", Messages: 2, Session: "s1"})
	b.send("q", &azservicebus.Message{Body: []byte("other"), SessionID: new("s2")})
	first := must(b.client.AcceptNextSessionForQueue(b.ctx, "q", nil))
	if left := time.Until(first.LockedUntil()); first.SessionID() != "s1" || left <= 0 || left > time.Minute {
		t.Fatalf("session %q, locked for %v", first.SessionID(), left)
	}
	_, err := b.client.AcceptSessionForQueue(b.ctx, "q", "s1", nil)
	b.refused(err, sessionTaken)
	b.next(must(b.client.AcceptNextSessionForQueue(b.ctx, "q", nil)), "other", 1)
	b.next(first, "m1", 1)
	b.ok(first.RenewSessionLock(b.ctx, nil))
	b.ok(first.SetSessionState(b.ctx, []byte("half done"), nil))
	b.ok(first.Close(b.ctx))

	second := must(b.client.AcceptSessionForQueue(b.ctx, "q", "s1", nil))
	b.next(second, "m1", 1)
	if state := must(second.GetSessionState(b.ctx, nil)); string(state) != "half done" {
		t.Errorf("state %q", state)
	}
}

func TestLapsedSessionGoesToTheNextReceiver(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "q", Messages: 2, Session: "s1"})
	first := must(b.client.AcceptNextSessionForQueue(b.ctx, "q", nil))
	b.next(first, "m1", 1)
	b.lapse()
	b.lockLost(first.RenewSessionLock(b.ctx, nil))
	b.next(must(b.client.AcceptNextSessionForQueue(b.ctx, "q", nil)), "m1", 2)
}

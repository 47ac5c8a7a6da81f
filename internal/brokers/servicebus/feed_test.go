package servicebus

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

func fed(bodies ...string) (messages []brokers.Message) {
	for _, body := range bodies {
		messages = append(messages, brokers.Message{ID: body, Body: []byte(body)})
	}
	return messages
}

// audits requires what an audit finds, each message as PARTITION:OFFSET:BODY:KEY.
func (b *bench) audits(entity, want string) {
	b.Helper()
	var got []string
	b.ok(b.Audit(b.ctx, entity, func(s brokers.Stored) {
		got = append(got, fmt.Sprintf("%s:%d:%s:%s", s.Partition, s.Offset, s.Body, s.Key))
	}))
	if strings.Join(got, " ") != want {
		b.Fatalf("%s holds %q, want %q", entity, got, want)
	}
}

func TestAFilledMessageHasItsIDKeyAndHeaders(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "q", Messages: 1, Compose: func(int) brokers.Message {
		return brokers.Message{ID: "id", Body: []byte("{}"), Key: "k", Headers: map[string]string{"Content-Type": "application/json", "tenant": "a"}}
	}})
	m := b.next(b.receiver("q"), "{}", 1)
	if got := fmt.Sprintln(m.MessageID, *m.PartitionKey, *m.ContentType, m.ApplicationProperties); got != "id k application/json map[tenant:a]\n" {
		t.Errorf("got %s", got)
	}
}

func TestFeedingASubscriptionLeavesTheOthersAlone(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "t/Subscriptions/a"})
	b.ok(b.Feed(b.ctx, "T/Subscriptions/b", fed("one")))
	b.ok(b.Feed(b.ctx, "t", fed("both")))
	b.holds(must(b.client.NewReceiverForSubscription("t", "a", nil)), "both")
	b.holds(must(b.client.NewReceiverForSubscription("t", "b", nil)), "one", "both")
	b.audits("t", ":0:one:one :0:both:both")
}

func TestFedMessagesReachSessionReceivers(t *testing.T) {
	b := start(t, Defaults())
	x, y := must(b.client.AcceptSessionForQueue(b.ctx, "q", "x", nil)), must(b.client.AcceptSessionForQueue(b.ctx, "q", "y", nil))
	b.ok(b.Feed(b.ctx, "q", append(fed("a", "b"), brokers.Message{Body: []byte("c"), Partition: "y"})))
	b.next(x, "a", 1)
	b.next(y, "b", 1)
	b.next(y, "c", 1)

	accepted := make(chan *azservicebus.SessionReceiver)
	go func() { accepted <- must(b.client.AcceptNextSessionForQueue(b.ctx, "any", nil)) }()
	for waiting := 0; waiting == 0; time.Sleep(time.Millisecond) {
		b.ns.mu.Lock()
		waiting = len(must(b.ns.queue(address{entity: "any"})).waiters)
		b.ns.mu.Unlock()
	}
	b.ok(b.Feed(b.ctx, "any", fed("d")))
	b.next(<-accepted, "d", 1)
}

func TestAHubIsFedByPartitionOrInTurn(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "hub", Partitions: 2, Messages: 3})
	b.ok(b.Feed(b.ctx, "hub", append(fed("a"), brokers.Message{Body: []byte("b"), Partition: "1"})))
	b.audits("hub", "0:0:m1:m1 0:1:m3:m3 1:0:m2:m2 1:1:a:a 1:2:b:")
	if b.Feed(b.ctx, "hub", []brokers.Message{{Partition: "2"}}) == nil {
		t.Error("a partition that the hub lacks was fed")
	}
}

func TestAnAuditFindsAllButWhatWasCompleted(t *testing.T) {
	b := start(t, Defaults(), orders(4))
	r := b.receiver("orders")
	b.ok(r.CompleteMessage(b.ctx, b.next(r, "m1", 1), nil))
	b.ok(r.DeadLetterMessage(b.ctx, b.next(r, "m2", 1), nil))
	b.ok(r.DeferMessage(b.ctx, b.next(r, "m3", 1), nil))
	b.next(r, "m4", 1)
	b.publish("orders", "no id")
	b.audits("orders", ":0:m2:m2 :0:m3:m3 :0:m4:m4 :0:no id:")
	b.audits("unused", "")

	sender := must(b.client.NewSender("orders", nil))
	numbers := must(sender.ScheduleMessages(b.ctx, []*azservicebus.Message{{}}, time.Now().Add(time.Hour), nil))
	b.ok(sender.CancelScheduledMessages(b.ctx, numbers, nil))
	if err := b.Audit(b.ctx, "orders", func(brokers.Stored) {}); !errors.Is(err, brokers.ErrNoAudit) {
		t.Errorf("after a cancelled message the audit returned %v", err)
	}
}

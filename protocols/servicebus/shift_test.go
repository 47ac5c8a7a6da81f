package servicebus_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/wire"
)

const behind = 3 * time.Hour

// skew is a client whose clock is behind.
func skew(e *wire.Event) {
	if !e.Can.Has(wire.CanShift) {
		return
	}
	if e.Action.Shift = behind; e.Side == wire.Request {
		e.Action.Shift = -behind
	}
}

// pair returns two clients of one broker: one whose clock is behind, and one that sees the truth.
func pair(t *testing.T, setup brokers.Setup) (skewed, honest *bench) {
	t.Parallel()
	upstream := startBroker(t, setup)
	return connect(t, upstream, skew), connect(t, upstream, nil)
}

func timesOf(m *azservicebus.ReceivedMessage) map[string]time.Time {
	return map[string]time.Time{
		"enqueued": *m.EnqueuedTime, "scheduled": *m.ScheduledEnqueueTime,
		"created": *m.RawAMQPMessage.Properties.CreationTime, "expiry": *m.RawAMQPMessage.Properties.AbsoluteExpiryTime,
	}
}

// stamped returns a message with every time that a client can set, and one of the application's own.
func stamped(at time.Time) *azservicebus.AMQPAnnotatedMessage {
	return &azservicebus.AMQPAnnotatedMessage{
		Body:                  azservicebus.AMQPAnnotatedMessageBody{Data: [][]byte{make([]byte, 100_000)}},
		Properties:            &azservicebus.AMQPAnnotatedMessageProperties{CreationTime: &at, AbsoluteExpiryTime: new(at.Add(24 * time.Hour))},
		MessageAnnotations:    map[any]any{"x-opt-scheduled-enqueue-time": at},
		ApplicationProperties: map[string]any{"own": at},
	}
}

func TestTimesAreShiftedTowardTheBroker(t *testing.T) {
	b, honest := pair(t, brokers.Setup{})
	at, s := time.Now().Truncate(time.Millisecond), b.sender()
	check(t, s.SendAMQPAnnotatedMessage(b.ctx, stamped(at), nil))
	batch := must(s.NewMessageBatch(b.ctx, nil))
	check(t, batch.AddAMQPAnnotatedMessage(stamped(at), nil))
	check(t, s.SendMessageBatch(b.ctx, batch, nil))
	must(s.ScheduleAMQPAnnotatedMessages(b.ctx, []*azservicebus.AMQPAnnotatedMessage{stamped(at)}, at, nil))

	r := honest.receiver()
	for _, how := range []string{"sent", "batched", "scheduled"} {
		m := honest.receive(r)
		got := timesOf(m)
		equal(t, how+": scheduled", got["scheduled"].Sub(at), -behind)
		equal(t, how+": created", got["created"].Sub(at), -behind)
		equal(t, how+": expiry", got["expiry"].Sub(at), 24*time.Hour-behind)
		equal(t, how+": the application's own", m.ApplicationProperties["own"].(time.Time).Sub(at), 0)
	}
}

func TestTimesAreShiftedTowardTheClient(t *testing.T) {
	b, honest := pair(t, brokers.Setup{})
	check(t, honest.sender().SendAMQPAnnotatedMessage(b.ctx, stamped(time.Now().Add(-time.Minute)), nil))
	truth := timesOf(must(honest.receiver().PeekMessages(b.ctx, 1, nil))[0])
	shifted := func(how string, m *azservicebus.ReceivedMessage) {
		for name, shown := range timesOf(m) {
			equal(t, how+": "+name, shown.Sub(truth[name]), behind)
		}
	}
	r := b.receiver()
	shifted("peeked", must(r.PeekMessages(b.ctx, 1, nil))[0])
	m := b.receive(r)
	shifted("delivered", m)
	near(t, "lock", time.Until(*m.LockedUntil), lock+behind)
	check(t, r.RenewMessageLock(b.ctx, m, nil))
	near(t, "renewed lock", time.Until(*m.LockedUntil), lock+behind)
	check(t, r.DeferMessage(b.ctx, m, nil))
	m = must(r.ReceiveDeferredMessages(b.ctx, []int64{1}, nil))[0]
	shifted("deferred", m)
	near(t, "deferred lock", time.Until(*m.LockedUntil), lock+behind)

	for _, e := range append(b.all(wire.Deliver, wire.Reply), b.first(wire.Renew, wire.Reply)) {
		near(t, "the truth in the event", e.Items[0].Until-e.At, lock)
	}
}

func TestASessionsLockIsShifted(t *testing.T) {
	b, _ := pair(t, brokers.Setup{Messages: 1, Session: "s1"})
	r := must(b.client.AcceptSessionForQueue(b.ctx, "orders", "s1", nil))
	near(t, "lock", time.Until(r.LockedUntil()), lock+behind)
	check(t, r.RenewSessionLock(b.ctx, nil))
	near(t, "renewed lock", time.Until(r.LockedUntil()), lock+behind)
}

// session connects with go-amqp, for what the Service Bus SDK can't do.
func (b *bench) session() *amqp.Session {
	conn := must(amqp.Dial(b.ctx, "amqp://"+b.Addr, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	b.t.Cleanup(func() { _ = conn.Close() })
	return must(conn.NewSession(b.ctx, nil))
}

func TestAHubsTimesAreShifted(t *testing.T) {
	b, _ := pair(t, brokers.Setup{Messages: 1, Partitions: 1})
	s := b.session()
	requests := must(s.NewSender(b.ctx, "$management", nil))
	replies := must(s.NewReceiver(b.ctx, "$management", &amqp.ReceiverOptions{TargetAddress: "replies"}))
	for kind, key := range map[string]string{"eventhub": "created_at", "partition": "last_enqueued_time_utc"} {
		check(t, requests.Send(b.ctx, &amqp.Message{
			Properties:            &amqp.MessageProperties{MessageID: kind, ReplyTo: new("replies")},
			ApplicationProperties: map[string]any{"operation": "READ", "name": "orders", "type": "com.microsoft:" + kind, "partition": "0"},
			Value:                 "",
		}, nil))
		reply := must(replies.Receive(b.ctx, nil))
		check(t, replies.AcceptMessage(b.ctx, reply))
		near(t, key, time.Until(reply.Value.(map[string]any)[key].(time.Time)), behind)
	}
	equal(t, "entity read", b.first(wire.List, wire.Reply).Entity, "orders")

	// Unshifted, this filter would start after the event.
	since := fmt.Sprintf("amqp.annotation.x-opt-enqueued-time > '%d'", time.Now().Add(behind-time.Hour).UnixMilli())
	events := must(s.NewReceiver(b.ctx, "orders/ConsumerGroups/$Default/Partitions/0", &amqp.ReceiverOptions{
		Filters:             []amqp.LinkFilter{amqp.NewSelectorFilter(since)},
		DesiredCapabilities: []string{"com.microsoft:enable-receiver-runtime-metric"},
	}))
	m := must(events.Receive(b.ctx, nil))
	near(t, "enqueued", time.Until(m.Annotations["x-opt-enqueued-time"].(time.Time)), behind)
	for _, key := range []string{"last_enqueued_time_utc", "runtime_info_retrieval_time_utc"} {
		near(t, key, time.Until(m.DeliveryAnnotations[key].(time.Time)), behind)
	}
	e := b.first(wire.Deliver, wire.Reply)
	equal(t, "delivery", fmt.Sprint(e.Label(&e.Items[0]), " ", e.Group, " ", e.Log, " ", e.OneWay), "orders/0 #0:0 $Default true true")
}

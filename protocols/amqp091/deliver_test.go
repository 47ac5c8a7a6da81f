package amqp091

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

const timeoutText = "delivery acknowledgement on channel 1 timed out. Timeout value used: 3000 ms. This timeout value can be configured"

func TestDeliveriesGrantLocksThatSettlementsName(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.saw("subscribe request 1", "subscribe reply 1", "poll request 1/c")
		time.Sleep(time.Second)
		r.down(deliver(1, "m1"), deliver(2, "m2"), deliver(3, "m3"), deliver(4, "m4"))
		granted := r.last().Items[0]
		r.up(requeue(2), ackUpTo(3), frame.Build(1, frame.BasicNack, uint64(4), uint8(0)))
		r.saw("settle request 1/c m2 abandon", "settle request 1/c m1 complete", "settle request 1/c m3 complete", "settle request 1/c m4 dead-letter")
		if settled := r.last(); settled.Items[0].Lock != granted.Lock || granted.Until != time.Hour+time.Second || settled.Entity != "q" {
			t.Errorf("granted %+v, settled %+v", granted, settled)
		}
	})
}

func TestAttemptAndIdentityOfARedelivery(t *testing.T) {
	body := frame.New(frame.TypeBody, 1, []byte("secret"))
	script(t, func(r *rig) {
		r.consuming()
		r.down(deliverMethod(1, 0), header(1, 6, 0), body)
		r.down(deliverMethod(2, 1), header(1, 6, 0), body)
		r.down(deliverMethod(3, 1), header(1, 6, 1<<13, table("x-delivery-count", "l\x00\x00\x00\x00\x00\x00\x00\x04")), body)
		for i, e := range r.events[len(r.events)-3:] {
			if item := e.Items[0]; item.Attempt != []int{1, 2, 5}[i] || item.Message != r.last().Items[0].Message || item.Message[0] != '~' {
				t.Errorf("delivery %d is %+v", i+1, item)
			}
		}
	})
}

func TestDroppedAckHoldsUnderACumulativeOne(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.down(deliver(1, "m1"), deliver(2, "m2"), deliver(3, "m3"), deliver(4, "m4"))
		r.next(wire.Settle, wire.Request, "m1", verb(wire.Fake))
		r.clientSays(ack(1), ackUpTo(3), ackUpTo(0))
		r.brokerGets(ack(2), ack(3), ack(4))
	})
}

func TestKeptAckIsNotOvertakenByACumulativeOne(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.down(deliver(1, "m1"), deliver(2, "m2"))
		hold, release := kept()
		r.next(wire.Settle, wire.Request, "m1", hold)
		r.clientSays(ack(1), ackUpTo(2))
		r.brokerGets()
		release()
		r.brokerGets(ack(1), ack(2))
	})
}

func TestLostDeliveryLeavesNoGap(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.next(wire.Deliver, wire.Reply, "m1", verb(wire.Drop))
		r.brokerSays(deliver(1, "m1"), deliver(2, "m2"))
		r.clientGets(deliver(1, "m2"))
		r.clientSays(ackUpTo(1))
		r.brokerGets(requeue(1), ack(2))
	})
}

func TestOnlyTheSecondCopyOfADuplicateSettlesIt(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.next(wire.Deliver, wire.Reply, "m1", verb(wire.Duplicate))
		r.brokerSays(deliver(1, "m1"), deliver(2, "m2"))
		r.clientGets(deliver(1, "m1"), deliverMethod(2, 1), content(1, "m1"), deliver(3, "m2"))
		r.clientSays(ack(1))
		r.brokerGets()
		r.clientSays(ackUpTo(3))
		r.brokerGets(ack(1), ack(2))

		// Tag 2 again must not be taken for the broker's tag 2.
		r.clientSays(ack(2))
		r.brokerGets(normalClose.frame(1))
		r.brokerSays(closeOk())
		r.clientGets(refusalOfMethod(frame.BasicAck, frame.PreconditionFailed, "unknown delivery tag 2"))
	})
}

func TestGet(t *testing.T) {
	get, empty := frame.Build(1, frame.BasicGet, uint16(0), "q", uint8(0)), frame.Build(1, frame.BasicGetEmpty, "")
	gotten := func(tag uint64) []byte {
		return slices.Concat(frame.Build(1, frame.BasicGetOk, tag, uint8(0), "", "q", uint32(0)), content(1, "m1"))
	}
	script(t, func(r *rig) {
		r.next(wire.Deliver, wire.Reply, "m1", verb(wire.Drop))
		r.up(get)
		r.brokerSays(gotten(1))
		r.clientGets(empty)
		r.brokerGets(requeue(1))
		r.up(get)
		r.brokerSays(gotten(2))
		r.clientGets(gotten(1))
		r.saw("poll request 1", "poll reply 1", "deliver reply 1 m1")
		r.next(wire.Poll, wire.Request, "", verb(wire.Fake))
		r.clientSays(get)
		r.clientGets(empty)
		r.brokerGets()
	})
}

func TestTagFromAClosedChannelIsALostLock(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.down(deliver(1, "m1"), closeWith(frame.InternalError, ""))
		r.up(ack(1)) // it crosses the close, which no client can help
		r.saw("close reply 1 failed INTERNAL_ERROR")
		r.up(closeOk(), ack(1))
		r.saw("settle request 1 lock-lost complete")
		r.open(1)
		r.up(ack(1))
		r.saw("other reply 1", "settle request 1 lock-lost complete")
	})
}

func TestConsumerTimeoutNamesWhatTheClientHeldTooLong(t *testing.T) {
	for want, acked := range map[string]bool{
		"close reply 1 m1 lock-lost PRECONDITION_FAILED": false,
		"close reply 1 failed PRECONDITION_FAILED":       true,
	} {
		script(t, func(r *rig) {
			r.consuming()
			r.down(deliver(1, "m1"))
			if acked {
				r.next(wire.Settle, wire.Request, "m1", verb(wire.Fake))
				r.clientSays(ack(1))
			}
			time.Sleep(2 * time.Second)
			r.down(deliver(2, "m2"))
			time.Sleep(time.Second)
			r.down(closeWith(frame.PreconditionFailed, timeoutText))
			r.saw(want)
		})
	}
}

func TestTheBrokersClockStartsBeforeADeliveryArrives(t *testing.T) {
	for _, c := range []struct {
		held     time.Duration
		withheld bool
		want     string
	}{
		{2990 * time.Millisecond, false, "close reply 1 m2 lock-lost PRECONDITION_FAILED"},
		{2990 * time.Millisecond, true, "close reply 1 failed PRECONDITION_FAILED"},
		{time.Second, false, "close reply 1 failed PRECONDITION_FAILED"},
	} {
		script(t, func(r *rig) {
			r.consuming()
			r.down(deliver(1, "m1"))
			r.down(deliver(2, "m2"))
			r.down(deliver(3, "m3"))
			if c.withheld {
				r.next(wire.Settle, wire.Request, "m1", verb(wire.Fake))
				r.clientSays(ack(1))
			} else {
				r.up(ack(1))
			}
			time.Sleep(c.held)
			r.down(closeWith(frame.PreconditionFailed, timeoutText))
			r.saw(c.want)
		})
	}
}

func TestRecoverReleases(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.down(deliver(1, "m1"))
		r.up(frame.Build(1, frame.BasicRecover, uint8(1)))
		r.down(frame.Build(1, frame.BasicRecover+1))
		r.saw("settle request 1/c m1 release")
	})
}

func TestDetachOfAConsumer(t *testing.T) {
	cancel := func(noWait uint8) []byte { return frame.Build(1, frame.BasicCancel, "c", noWait) }
	script(t, func(r *rig) {
		r.consuming()
		r.next(wire.Deliver, wire.Reply, "m2", wire.Action{Verb: wire.Detach, Scope: wire.ScopeConsumer})
		r.brokerSays(deliver(1, "m1"), deliver(2, "m2"), deliver(3, "m3"))
		r.clientGets(deliver(1, "m1"))
		r.brokerGets(cancel(0), requeue(2), requeue(3))
		r.brokerSays(frame.Build(1, frame.BasicCancelOk, "c"))
		r.clientGets(cancel(1))
		r.saw("close reply 1/c forged")
		r.consuming()
		r.brokerSays(deliver(4, "m2"))
		r.clientGets(deliver(2, "m2"))
		r.clientSays(ackUpTo(2))
		r.brokerGets(ack(1), ack(4))
	})
}

func TestAnswerToOurCancelIsKeptFromAClosingClient(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.next(wire.Deliver, wire.Reply, "m1", wire.Action{Verb: wire.Detach, Scope: wire.ScopeConsumer})
		r.brokerSays(deliver(1, "m1"))
		r.clientSays(closeWith(frame.Success, ""))
		r.brokerSays(frame.Build(1, frame.BasicCancelOk, "c"), closeOk())
		r.clientGets(frame.Build(1, frame.BasicCancel, "c", uint8(1)), closeOk())
	})
}

func TestConsumersThatAskForNoAnswers(t *testing.T) {
	const noAckNoWait = uint8(0b1010)
	for _, tag := range []string{"c", ""} {
		script(t, func(r *rig) {
			r.up(frame.Build(1, frame.BasicConsume, uint16(0), "q", tag, noAckNoWait, []byte{}), frame.Build(1, frame.BasicCancel, "c", uint8(1)))
			r.down(deliver(1, "m1"))
			if e := r.last(); !e.OneWay || e.Entity != "q" || e.Items[0].Lock != "" {
				t.Errorf("with the tag %q, the last delivery is %+v", tag, e)
			}
		})
	}
}

package amqp091

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

func TestCumulativeConfirmAnswersEachPublish(t *testing.T) {
	script(t, func(r *rig) {
		r.confirming()
		r.up(publish(1, "m1"), publish(1, "m2"), publish(1, "m3"))
		second := r.last().Seq - 1
		r.down(nackOf(3), ackUpTo(2))
		r.saw("publish reply 1 m3 failed nack", "publish reply 1 m1", "publish reply 1 m2")
		if e := r.last(); e.Ref != second || e.Entity != "q" {
			t.Errorf("the confirm of m2 is %+v", e)
		}
	})
}

func TestLostPublishIsNotConfirmedByALaterOne(t *testing.T) {
	script(t, func(r *rig) {
		r.confirming()
		r.next(wire.Publish, wire.Request, "m1", verb(wire.Drop))
		r.clientSays(publish(1, "m1"), publish(1, "m2"), publish(1, "m3"))
		r.brokerGets(publish(1, "m2"), publish(1, "m3"))
		r.brokerSays(ackUpTo(2))
		r.clientGets(ack(2), ack(3))
	})
}

func TestFaultOnOneConfirmOfSeveral(t *testing.T) {
	for name, c := range map[string]struct {
		action wire.Action
		want   []byte
	}{"lost": {verb(wire.Drop), nil}, "nacked": {verb(wire.Refuse), nackOf(2)}} {
		t.Run(name, func(t *testing.T) {
			script(t, func(r *rig) {
				r.confirming()
				r.up(publish(1, "m1"), publish(1, "m2"), publish(1, "m3"), publish(1, "m4"))
				r.next(wire.Publish, wire.Reply, "m2", c.action)
				r.brokerSays(ackUpTo(3), ackUpTo(4))
				r.clientGets(ack(1), c.want, ack(3), ack(4))
			})
		})
	}
}

func TestNackInPlaceOfAConfirmIsAForgedReply(t *testing.T) {
	script(t, func(r *rig) {
		r.confirming()
		r.up(publish(1, "m1"), publish(1, "m2"))
		first := r.last().Seq - 1
		r.next(wire.Publish, wire.Reply, "m1", verb(wire.Refuse))
		r.brokerSays(ackUpTo(2))
		r.clientGets(nackOf(1), ack(2))
		r.saw("publish reply 1 m1", "publish reply 1 m1 failed nack forged", "publish reply 1 m2")
		if e := r.events[len(r.events)-2]; e.Ref != first {
			t.Errorf("the nack is %+v", e)
		}
	})
}

func TestKeptConfirmIsOvertakenAndEndsWithItsChannel(t *testing.T) {
	script(t, func(r *rig) {
		r.confirming()
		r.up(publish(1, "m1"), publish(1, "m2"), publish(1, "m3"))
		first, releaseFirst := kept()
		third, releaseThird := kept()
		r.next(wire.Publish, wire.Reply, "m1", first)
		r.next(wire.Publish, wire.Reply, "m3", third)
		r.brokerSays(ackUpTo(3))
		r.clientGets(ack(2))
		releaseFirst()
		r.clientGets(ack(1))
		r.up(closeWith(frame.Success, ""))
		r.down(closeOk())
		r.open(1)
		releaseThird()
		r.clientGets()
	})
}

func TestPublishAnsweredInTheBrokersPlace(t *testing.T) {
	noRoute := wire.Action{Verb: wire.Refuse, Code: "no-route"}
	for name, c := range map[string]struct {
		action     wire.Action
		sent, want []byte
		event      string
	}{
		"faked":     {verb(wire.Fake), publish(1, "m1"), ack(1), "publish reply 1 m1 forged"},
		"nacked":    {verb(wire.Refuse), publish(1, "m1"), frame.Build(1, frame.BasicNack, uint64(1), uint8(3)), "publish reply 1 m1 failed nack forged"},
		"returned":  {noRoute, mandatory("m1"), slices.Concat(returned("m1"), ack(1)), "publish reply 1 m1 failed NO_ROUTE forged"},
		"discarded": {noRoute, publish(1, "m1"), ack(1), "publish reply 1 m1 forged"},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(r *rig) {
				r.confirming()
				r.next(wire.Publish, wire.Request, "m1", c.action)
				r.clientSays(c.sent)
				r.clientGets(c.want)
				r.saw(c.event)
				r.up(publish(1, "m2"))
				r.brokerSays(ack(1))
				r.clientGets(ack(2))
			})
		})
	}
}

func TestReturnMarksItsOwnConfirm(t *testing.T) {
	script(t, func(r *rig) {
		r.confirming()
		r.up(mandatory("m1"), mandatory("m2"))
		r.down(returned("m2"), ackUpTo(2))
		r.saw("other reply 1 m2 failed NO_ROUTE", "publish reply 1 m1", "publish reply 1 m2 failed NO_ROUTE")
	})
}

func TestKeptPublishHoldsUpOnlyItsChannel(t *testing.T) {
	script(t, func(r *rig) {
		hold, release := kept()
		r.next(wire.Publish, wire.Request, "m1", hold)
		goodbye := closeReason{frame.Success, "", 0}.frame(0)
		r.clientSays(publish(1, "m1"), publish(1, "m2"), publish(2, "m3"), frame.Heartbeat, goodbye)
		r.brokerGets(publish(2, "m3"), frame.Heartbeat)
		if m := r.events[len(r.events)-4:]; m[1].Behind != m[0].Seq || m[2].Behind != 0 {
			t.Errorf("m2 is behind %d and m3 behind %d; m1 is %d", m[1].Behind, m[2].Behind, m[0].Seq)
		}
		release()
		r.brokerGets(publish(1, "m1"), publish(1, "m2"), goodbye)
	})
}

func TestHalfCloseWaitsForWhatIsKept(t *testing.T) {
	script(t, func(r *rig) {
		hold, release := kept()
		r.next(wire.Publish, wire.Request, "m1", hold)
		r.clientSays(publish(1, "m1"))
		_ = r.feed.Close()
		r.brokerGets()
		early := r.broker.halfClosed
		release()
		r.brokerGets(publish(1, "m1"))
		if early || !r.broker.halfClosed {
			t.Errorf("half-closed before the publish: %v; after it: %v", early, r.broker.halfClosed)
		}
		r.down(frame.Heartbeat)
	})
}

func TestReadingStopsAtTheLimitOfHeldBytes(t *testing.T) {
	script(t, func(r *rig) {
		hold, release := kept()
		r.next(wire.Publish, wire.Request, "m1", hold)
		large := slices.Concat(publishMethod(1, 0), header(1, maxHeld, 0), frame.New(frame.TypeBody, 1, make([]byte, maxHeld)))
		r.clientSays(publish(1, "m1"), large, publish(2, "m2"))
		r.brokerGets()
		release()
		r.brokerGets(publish(1, "m1"), large, publish(2, "m2"))
	})
}

func TestBrokerHearsHeartbeatsWhilePublishesAreLost(t *testing.T) {
	script(t, func(r *rig) {
		r.decide = func(e *wire.Event) { e.Action.Verb = wire.Drop }
		for range 4 {
			time.Sleep(20 * time.Second)
			r.clientSays(publish(1, "m"))
		}
		r.brokerGets(frame.Heartbeat, frame.Heartbeat)
		time.Sleep(time.Minute)
		r.clientSays(frame.Heartbeat)
		r.brokerGets() // a heartbeat that a fault takes stays lost
	})
}

func TestAlarmBlocksEveryConnectionThatPublishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay := newRelay(&settings{})
		first, second, consumer := connect(t, relay), connect(t, relay), connect(t, relay)
		first.next(wire.Publish, wire.Request, "m1", wire.Action{Verb: wire.Block, Time: 40 * time.Second})
		for _, r := range []*rig{first, second} {
			r.clientSays(publish(1, "m1"), consume(1, "c"))
			r.clientGets(frame.Build(0, frame.ConnectionBlocked, "low on memory"))
			r.brokerGets()
			r.down(frame.Heartbeat)
		}
		consumer.consuming()
		time.Sleep(40 * time.Second)
		for _, r := range []*rig{first, second} {
			r.clientGets(frame.Build(0, frame.ConnectionUnblocked))
			r.brokerGets(frame.Heartbeat, publish(1, "m1"), consume(1, "c"))
		}
	})
}

func TestShiftMovesTheTimestamp(t *testing.T) {
	stamped := func(at uint64) []byte { return append(publishMethod(1, 0), header(1, 0, 1<<6, at)...) }
	script(t, func(r *rig) {
		r.next(wire.Publish, wire.Request, "", wire.Action{Shift: -55 * time.Second})
		r.clientSays(stamped(1000))
		r.brokerGets(stamped(945))
	})
}

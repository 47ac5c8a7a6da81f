package amqp091

import (
	"testing"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

func TestDetachClosesTheChannelTowardBothPeers(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		r.next(wire.Deliver, wire.Reply, "m2", wire.Action{Verb: wire.Detach, Scope: wire.ScopeLink})
		r.brokerSays(deliver(1, "m1"), deliver(2, "m2"), deliver(3, "m3"))
		r.clientSays(ack(1), publish(2, "p1"))
		r.saw("deliver reply 1/c m2", "close reply 1 failed PRECONDITION_FAILED forged", "publish request 2 p1")
		r.brokerGets(closeWith(frame.Success, injected), publish(2, "p1"))
		r.brokerSays(closeOk())
		r.clientGets(deliver(1, "m1"), closeWith(frame.PreconditionFailed, injected))
		r.clientSays(closeOk())
		r.open(1)
		r.consuming()
		r.down(deliver(1, "m1"))
		r.up(ackUpTo(1))
	})
}

func TestClosesThatCrossAForcedOneAreAnswered(t *testing.T) {
	script(t, func(r *rig) {
		r.next(wire.Publish, wire.Request, "m1", verb(wire.Detach))
		r.clientSays(publish(1, "m1"), closeWith(frame.Success, "bye"))
		r.brokerSays(closeWith(frame.NotFound, "no exchange"))
		r.brokerGets(closeWith(frame.Success, injected), closeOk())
		r.brokerSays(closeOk())
		r.clientGets(refusalOfMethod(frame.BasicPublish, frame.PreconditionFailed, injected), closeOk())
		r.clientSays(closeOk())
		r.open(1)
	})
}

func TestForcedCloseWaitsForTheEndOfAnInterleavedMessage(t *testing.T) {
	script(t, func(r *rig) {
		r.consuming()
		// Channel 1's message has begun to pass, and the rest waits behind an unfinished one.
		r.clientSays(publishMethod(1, 0), publishMethod(2, 0), content(1, "p1"))
		r.brokerGets(publishMethod(1, 0))
		r.next(wire.Deliver, wire.Reply, "m1", verb(wire.Detach))
		r.brokerSays(deliver(1, "m1"))
		r.brokerGets()
		r.clientSays(content(2, "p2"))
		r.brokerGets(publishMethod(2, 0), content(1, "p1"), content(2, "p2"), closeWith(frame.Success, injected))
	})
}

func TestInterleavedMessageIsLostWhole(t *testing.T) {
	script(t, func(r *rig) {
		r.next(wire.Publish, wire.Request, "p1", verb(wire.Drop))
		r.clientSays(publishMethod(1, 0), publishMethod(2, 0), content(1, "p1"), frame.Heartbeat, content(2, "p2"))
		r.brokerGets(publishMethod(2, 0), frame.Heartbeat, content(2, "p2"))
	})
}

func TestHardErrorClosesTheConnection(t *testing.T) {
	script(t, func(r *rig) {
		r.next(wire.Subscribe, wire.Request, "", wire.Action{Verb: wire.Refuse, Code: "320"})
		r.clientSays(consume(1, "c"), publish(2, "m1"))
		r.saw("subscribe reply 1 failed CONNECTION_FORCED forged", "close reply failed CONNECTION_FORCED forged",
			"close reply 1 failed CONNECTION_FORCED forged", "close reply 2 failed CONNECTION_FORCED forged")
		r.brokerGets(normalClose.frame(0))
		r.brokerSays(frame.Build(0, frame.ConnectionCloseOk))
		r.clientGets(closeReason{frame.ConnectionForced, injected, 0}.frame(0))
		early := r.halfClosed
		r.clientSays(frame.Build(0, frame.ConnectionCloseOk))
		r.brokerGets()
		if early || !r.halfClosed {
			t.Errorf("hung up before the client's answer: %v; after it: %v", early, r.halfClosed)
		}
	})
}

func TestRefusedCallClosesItsChannel(t *testing.T) {
	script(t, func(r *rig) {
		r.next(wire.Subscribe, wire.Request, "", verb(wire.Refuse))
		r.clientSays(consume(1, "c"))
		r.brokerSays(closeOk())
		r.clientGets(refusalOfMethod(frame.BasicConsume, frame.NotFound, injected))
		r.saw("subscribe request 1", "subscribe reply 1 failed NOT_FOUND forged", "close reply 1 failed NOT_FOUND forged")
	})
}

func TestLostAnswerSilencesItsChannelUntilItCloses(t *testing.T) {
	script(t, func(r *rig) {
		r.next(wire.Subscribe, wire.Reply, "", verb(wire.Drop))
		r.up(consume(1, "c"))
		r.brokerSays(frame.Build(1, frame.BasicConsumeOk, "c"), deliver(1, "m1"))
		r.down(frame.Heartbeat)
		r.up(closeWith(frame.Success, ""))
		r.down(closeOk())
	})
}

func TestDisconnectComesAfterWhatWentBefore(t *testing.T) {
	script(t, func(r *rig) {
		hold, release := kept()
		r.next(wire.Publish, wire.Request, "m1", hold)
		r.next(wire.Publish, wire.Request, "m2", wire.Action{Verb: wire.Disconnect, How: wire.BySilence})
		r.clientSays(publish(1, "m1"), publish(1, "m2"), publish(1, "m3"))
		release()
		r.brokerGets(publish(1, "m1"))
		r.brokerSays(frame.Heartbeat)
		r.clientGets()
		r.saw("publish request 1 m2")
		if r.cut != wire.BySilence {
			t.Errorf("cut by %q", r.cut)
		}
	})
}

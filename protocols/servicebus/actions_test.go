package servicebus_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/wire"
)

// The SDK retries each of these by itself, so what the broker stores shows
// whether the first try reached it.
func TestActionsOnTheWayToAPublish(t *testing.T) {
	for _, c := range []struct {
		op     wire.Op
		side   wire.Side
		action wire.Action
		stored string
	}{
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Fake}, "b"},
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Refuse}, "ab"},
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Throttle, Time: time.Second}, "ab"},
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Duplicate}, "aab"},
		{wire.Publish, wire.Request, wire.Action{Delay: 20 * time.Millisecond}, "ab"},
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Detach}, "ab"},
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Detach, Scope: wire.ScopeSession}, "ab"},
		{wire.Publish, wire.Request, wire.Action{Verb: wire.Disconnect, How: wire.ByReset}, "ab"},
		{wire.Publish, wire.Reply, wire.Action{Verb: wire.Refuse, Code: "503"}, "aab"},
		{wire.Publish, wire.Reply, wire.Action{Verb: wire.Duplicate}, "ab"},
		{wire.Publish, wire.Reply, wire.Action{Verb: wire.Detach}, "aab"},
		{wire.Publish, wire.Reply, wire.Action{Verb: wire.Disconnect, How: wire.ByClose}, "aab"},
		{wire.Auth, wire.Request, wire.Action{Verb: wire.Fake}, "ab"},
		{wire.Auth, wire.Request, wire.Action{Verb: wire.Throttle}, "ab"},
		{wire.Auth, wire.Request, wire.Action{Verb: wire.Duplicate}, "ab"},
		{wire.Auth, wire.Reply, wire.Action{Verb: wire.Refuse, Code: "InternalError"}, "ab"},
		{wire.Other, wire.Request, wire.Action{Verb: wire.Detach}, "ab"},
		{wire.Other, wire.Reply, wire.Action{Verb: wire.Detach}, "ab"},
	} {
		t.Run(fmt.Sprint(c.op, " ", c.side, " ", c.action.Verb, " ", c.action.Scope), func(t *testing.T) {
			b := start(t, brokers.Setup{}, once(c.op, c.side, c.action))
			s := b.sender()
			check(t, s.SendMessage(b.ctx, &azservicebus.Message{Body: []byte("a")}, nil))
			check(t, s.SendMessage(b.ctx, &azservicebus.Message{Body: []byte("b")}, nil))
			equal(t, "stored", b.stored(), c.stored)
			b.Await(func(e *wire.Event) bool { return e.Action.Verb != wire.Pass || e.Action.Kept() })
		})
	}
}

func TestActionsOnTheWayToASettlement(t *testing.T) {
	for _, c := range []struct {
		op               wire.Op
		side             wire.Side
		action           wire.Action
		received, stored string
	}{
		{wire.Subscribe, wire.Request, wire.Action{Verb: wire.Refuse}, "m1m2", "m3"},
		{wire.Subscribe, wire.Reply, wire.Action{Verb: wire.Refuse}, "m1m2", "m3"},
		{wire.Subscribe, wire.Request, wire.Action{Verb: wire.Detach, Scope: wire.ScopeSession}, "m1m2", "m3"},
		{wire.Poll, wire.Request, wire.Action{Delay: 20 * time.Millisecond}, "m1m2", "m3"},
		{wire.Deliver, wire.Reply, wire.Action{Verb: wire.Drop}, "m2m3", "m1"},
		{wire.Deliver, wire.Reply, wire.Action{Verb: wire.Duplicate}, "m1m1", "m2m3"},
		{wire.Deliver, wire.Reply, wire.Action{Delay: 20 * time.Millisecond}, "m1m2", "m3"},
		{wire.Settle, wire.Request, wire.Action{Verb: wire.Fake}, "m1m2", "m1m3"},
		{wire.Settle, wire.Request, wire.Action{Verb: wire.Duplicate}, "m1m2", "m3"},
		{wire.Settle, wire.Reply, wire.Action{Delay: 20 * time.Millisecond}, "m1m2", "m3"},
	} {
		t.Run(fmt.Sprint(c.op, " ", c.side, " ", c.action.Verb), func(t *testing.T) {
			b := start(t, brokers.Setup{Messages: 3}, once(c.op, c.side, c.action))
			r, received := b.receiver(), ""
			for range 2 {
				m := b.receive(r)
				received += string(m.Body)
				check(t, r.CompleteMessage(b.ctx, m, nil))
			}
			equal(t, "received", received, c.received)
			equal(t, "stored", b.stored(), c.stored)
			b.Await(func(e *wire.Event) bool { return e.Action.Verb != wire.Pass || e.Action.Kept() })
		})
	}
}

func TestARefusalReachesTheSDKAsItsOwnError(t *testing.T) {
	for _, op := range []wire.Op{wire.Renew, wire.Settle} {
		for _, side := range []wire.Side{wire.Request, wire.Reply} {
			t.Run(fmt.Sprint(op, " ", side), func(t *testing.T) {
				b := start(t, brokers.Setup{Messages: 1}, once(op, side, wire.Action{Verb: wire.Refuse, Code: "410"}))
				r := b.receiver()
				m := b.receive(r)
				err := errors.Join(r.RenewMessageLock(b.ctx, m, nil), r.CompleteMessage(b.ctx, m, nil))
				if sdk := new(azservicebus.Error); !errors.As(err, &sdk) || sdk.Code != azservicebus.CodeLockLost {
					t.Errorf("got %v, want a lost lock", err)
				}
				forged := b.Await(func(e *wire.Event) bool { return e.Forged })
				equal(t, "ref", forged.Ref, b.first(op, wire.Request).Seq)
				equal(t, "refusal", forged.Refusal, wire.LockLost)
			})
		}
	}
}

func TestAFakedRenewalShowsALaterEndAndRecordsNone(t *testing.T) {
	b := start(t, brokers.Setup{Messages: 1}, once(wire.Renew, wire.Request, wire.Action{Verb: wire.Fake}))
	r := b.receiver()
	m := b.receive(r)
	before := *m.LockedUntil
	time.Sleep(20 * time.Millisecond)
	check(t, r.RenewMessageLock(b.ctx, m, nil))
	if !m.LockedUntil.After(before) {
		t.Errorf("the lock was shown to end at %v, and then at %v", before, m.LockedUntil)
	}
	near(t, "shown", time.Until(*m.LockedUntil), lock)
	reply := b.first(wire.Renew, wire.Reply)
	equal(t, "forged", reply.Forged, true)
	equal(t, "until", reply.Items[0].Until, 0)
}

func TestALostCallLeavesItsLinkWorking(t *testing.T) {
	for _, side := range []wire.Side{wire.Request, wire.Reply} {
		t.Run(side.String(), func(t *testing.T) {
			b := start(t, brokers.Setup{Messages: 1}, once(wire.Renew, side, wire.Action{Verb: wire.Drop}))
			r := b.receiver()
			m := b.receive(r)
			ctx, giveUp := context.WithCancel(b.ctx)
			lost := make(chan error)
			go func() { lost <- r.RenewMessageLock(ctx, m, nil) }()
			b.first(wire.Renew, side)
			equal(t, "stored", b.stored(), "m1")
			giveUp()
			if err := <-lost; !errors.Is(err, context.Canceled) {
				t.Errorf("the lost renewal returned %v", err)
			}
			check(t, r.RenewMessageLock(b.ctx, m, nil))
		})
	}
}

func TestAHeldCallHoldsNothingElse(t *testing.T) {
	gate := make(chan struct{})
	b := start(t, brokers.Setup{Messages: 2}, once(wire.Renew, wire.Request, wire.Action{Held: true, Gate: gate}))
	r := b.receiver()
	first, held := b.receive(r), make(chan error)
	go func() { held <- r.RenewMessageLock(b.ctx, first, nil) }()
	b.first(wire.Renew, wire.Request)
	second := b.receive(r)
	must(r.PeekMessages(b.ctx, 1, nil))
	check(t, r.CompleteMessage(b.ctx, second, nil))
	equal(t, "renewals answered", len(b.all(wire.Renew, wire.Reply)), 0)
	close(gate)
	check(t, <-held)
}

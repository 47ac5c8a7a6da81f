package assertions

import (
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func TestLockRenewal(t *testing.T) {
	lock := wire.Item{Message: "1", Lock: "a"}
	until := func(t time.Duration) wire.Item { return wire.Item{Message: "1", Lock: "a", Until: t} }
	onLink := func(e *wire.Event) { e.Link, e.Tied = "l", true }
	delivery := at(0, deliver(until(15*s)), onLink)
	settle := func(t time.Duration, tweaks ...tweak) wire.Event {
		return at(t, request(wire.Settle, lock), append(tweaks, asking(wire.Complete))...)
	}
	renew := func(t time.Duration, tweaks ...tweak) wire.Event { return at(t, request(wire.Renew, lock), tweaks...) }
	closes := func(t time.Duration, e wire.Event) wire.Event {
		return at(t, e, onLink, func(e *wire.Event) { e.Scope = wire.ScopeLink })
	}
	refuse, drop := acted(wire.Action{Verb: wire.Refuse}), acted(wire.Action{Verb: wire.Drop})
	remote := at(0, deliver(wire.Item{Message: "1", Lock: "a", Until: 15 * s, Slack: 2 * s}))
	stall := wire.Event{Kind: wire.Stalled, Wait: 3 * s}
	lease := wire.Item{Partition: "p", Lock: "a"}
	leased := at(0, reply(wire.Claim, 0, wire.Item{Partition: "p", Lock: "a", Until: 15 * s}))

	tell(t, &lockRenewal{}, []story{
		{"nothing delivered", history{at(0, request(wire.Poll))}, Inconclusive, "No locked message"},
		{"a quick handler", history{delivery, settle(1 * s)}, Inconclusive, "Make the handler take longer"},
		{"renewed in time", history{delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, until(22*s))), settle(20 * s)}, Pass, "1 lock"},
		{"renewed and still held", history{delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, until(22*s)))}, Pass, "1 lock"},
		{"a lapse that the client is never told of", history{
			at(0, deliver(until(15*s)), acted(wire.Action{Shift: 55 * s})), settle(20*s, oneWay),
		}, Fail, "skewed-clock: The lock on orders #1 lapsed at 15.0s. The client had been shown 70.0s."},
		{"a late renewal", history{delivery, renew(60 * s), at(60*s, reply(wire.Renew, 2, lock), refused(wire.LockLost))}, Fail, "not-renewed"},
		{"renewed once and then late", history{delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, until(22*s))), settle(30 * s)}, Fail, "renewed-late"},
		{"a lapse that it may have meant", history{delivery, at(60*s, happens(wire.Stopping))}, Inconclusive, "settles-all"},
		{"renewed, and then left to lapse", history{
			delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, until(22*s))), at(60*s, happens(wire.Stopping)),
		}, Inconclusive, "settles-all"},
		{"a lapse when it settles all", history{declared(wire.SettlesAll), delivery, at(16*s, happens(wire.Stopping))}, Fail, "lapsed at 15.0s"},
		{"a later detach does not undo that", history{declared(wire.SettlesAll), delivery, closes(16*s, reply(wire.Close, 0))}, Fail, "lapsed"},
		{"closing in time ends the holding", history{
			declared(wire.SettlesAll), delivery, closes(5*s, request(wire.Close)), at(60*s, happens(wire.Stopping)),
		}, Inconclusive, ""},
		{"an HTTP connection's close does not", history{
			at(0, deliver(until(15*s))), at(1*s, request(wire.Close), func(e *wire.Event) { e.Scope = wire.ScopeConnection }), settle(20 * s),
		}, Fail, "lapsed"},
		{"a prefetched message given back late", history{delivery, at(20*s, request(wire.Settle, lock), asking(wire.Release))}, Inconclusive, ""},
		{"a delivery that was lost", history{declared(wire.SettlesAll), at(0, deliver(until(15*s)), drop), at(60*s, happens(wire.Stopping))}, Inconclusive, "No locked"},
		{"a delivery that came too late", history{
			at(0, deliver(until(15*s)), acted(wire.Action{Delay: 20 * s})), at(20*s, released(1)), settle(21 * s),
		}, Inconclusive, ""},
		{"a renewal delayed past the expiry", history{
			delivery, renew(7*s, acted(wire.Action{Delay: 10 * s})), at(17*s, released(2)), at(17*s, reply(wire.Renew, 2, lock), refused(wire.LockLost)), settle(20 * s),
		}, Pass, ""},
		{"a short delay excuses no more than itself", history{
			at(0, deliver(until(15*s)), acted(wire.Action{Delay: 1 * s})), at(1*s, released(1)), settle(20 * s),
		}, Fail, "lapsed"},
		{"a stall of the network", history{delivery, stall, settle(17 * s)}, Inconclusive, ""},
		{"stalls that overlap count once", history{delivery, stall, stall, stall, settle(20 * s)}, Fail, "lapsed"},
		{"giving up after one error", history{
			delivery, renew(7*s, refuse), at(7*s, reply(wire.Renew, 2, lock), forged, refused(wire.Busy)), settle(20 * s),
		}, Fail, "renewal-given-up"},
		{"trying again after an error", history{
			delivery, renew(7*s, refuse), at(7*s, reply(wire.Renew, 2, lock), forged, refused(wire.Busy)),
			renew(8 * s), at(8*s, reply(wire.Renew, 4, until(23*s))), settle(20 * s),
		}, Pass, ""},
		{"every renewal is refused", history{delivery, renew(7*s, acted(wire.Action{Verb: wire.Refuse, Relentless: wire.Forever})), settle(20 * s)}, Pass, ""},
		{"giving up after a lost reply", history{delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, until(22*s)), drop), settle(30 * s)}, Fail, "renewal-given-up"},
		{"a lost reply that held the new receipt", history{
			delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, wire.Item{Lock: "a", Next: "b", Until: 22 * s}), drop),
			settle(10 * s), at(10*s, reply(wire.Settle, 4, lock), refused(wire.LockLost)),
		}, Pass, ""},
		{"an old receipt", history{
			delivery, renew(7 * s), at(7*s, reply(wire.Renew, 2, wire.Item{Lock: "a", Next: "b", Until: 22 * s})),
			settle(10 * s), at(10*s, reply(wire.Settle, 4, lock), refused(wire.LockLost)),
		}, Fail, "stale-receipt"},
		{"a faked renewal", history{delivery, renew(7*s, acted(wire.Action{Verb: wire.Fake})), at(7*s, reply(wire.Renew, 2, until(22*s)), forged), settle(20 * s)}, Pass, ""},
		{"a made-up loss", history{delivery, renew(7*s, refuse), at(7*s, reply(wire.Renew, 2, lock), forged, refused(wire.LockLost)), settle(20 * s)}, Pass, ""},
		{"a renewal that races its settlement", history{
			delivery, renew(7 * s), settle(7 * s), at(7*s, reply(wire.Settle, 3, lock)), at(7*s, reply(wire.Renew, 2, lock), refused(wire.LockLost)),
		}, Pass, ""},
		{"a settlement that races its renewal", history{
			delivery, renew(7 * s), settle(7 * s), at(7*s, reply(wire.Renew, 2, until(22*s))), at(7*s, reply(wire.Settle, 3, lock), refused(wire.LockLost)),
		}, Pass, ""},
		{"a settlement sent again", history{delivery, settle(5*s, drop), settle(20 * s), at(20*s, reply(wire.Settle, 3, lock), refused(wire.LockLost))}, Inconclusive, ""},
		{"a silent disconnect", history{
			delivery, renew(7*s, acted(wire.Action{Verb: wire.Disconnect, How: wire.BySilence})), settle(20 * s),
		}, Pass, ""},
		{"within a remote clock's error", history{remote, settle(16*s, oneWay)}, Inconclusive, "may have lapsed"},
		{"past a remote clock's error", history{remote, settle(18*s, oneWay)}, Fail, "lapsed"},
		{"the remote broker settles the doubt", history{remote, renew(16 * s), at(16*s, reply(wire.Renew, 2, until(31*s))), settle(20 * s)}, Pass, ""},
		{"or refuses", history{remote, renew(16 * s), at(16*s, reply(wire.Renew, 2, lock), refused(wire.LockLost))}, Fail, "lapsed"},
		{"a slow broker had used most of the lock", history{
			at(5*s, deliver(wire.Item{Lock: "a", Until: 6 * s, Slack: 5 * s})), renew(7 * s), at(7*s, reply(wire.Renew, 2, lock), refused(wire.LockLost)),
		}, Inconclusive, "may have lapsed"},
		{"a write under a lapsed lease", history{leased, at(20*s, request(wire.Publish, lease))}, Fail, "orders/p lapsed"},
		{"a lease outlasts a settlement", history{leased, at(5*s, request(wire.Settle, lease), oneWay), at(20*s, request(wire.Settle, lease))}, Fail, "lapsed"},
		{"a lease released late", history{leased, at(20*s, request(wire.Claim, lease), asking(wire.Release))}, Inconclusive, ""},
		{"a lease that another broke", history{
			leased, at(2*s, request(wire.Claim, wire.Item{Partition: "p"}), asking(wire.Break), byClient(1)),
			at(5*s, request(wire.Renew, lease)), at(5*s, reply(wire.Renew, 3, lease), refused(wire.LockLost)),
		}, Inconclusive, ""},
		{"a shared lease that another released", history{
			leased, at(2*s, request(wire.Claim, lease), asking(wire.Release), byClient(1)),
			at(5*s, request(wire.Renew, lease)), at(5*s, reply(wire.Renew, 3, lease), refused(wire.LockLost)),
		}, Inconclusive, ""},
		{"a fixed lock settled in time", history{at(0, deliver(wire.Item{Lock: "a", Until: 15 * s, Fixed: true})), settle(5*s, oneWay)}, Pass, ""},
		{"the broker ends the channel for it", history{
			at(0, deliver(wire.Item{Lock: "a", Until: 15 * s, Slack: 5 * s, Fixed: true}), onLink), at(16*s, closes(0, reply(wire.Close, 0, lock)), refused(wire.LockLost)),
		}, Fail, "held-too-long"},
		{"a pause that outlasts the lock", history{declared(wire.SettlesAll), delivery, at(s, paused(20*s)), settle(22 * s), at(22*s, reply(wire.Settle, 4, lock), refused(wire.LockLost))}, Inconclusive, ""},
		{"a delivery during such a pause", history{declared(wire.SettlesAll), paused(20 * s), delivery, settle(50 * s)}, Inconclusive, ""},
		{"a short pause excuses no more than itself", history{delivery, at(s, paused(2*s)), settle(20 * s)}, Fail, "lapsed"},
		{"a later stall does not undo a lapse", history{declared(wire.SettlesAll), delivery, at(16*s, stall), at(17*s, happens(wire.Stopping))}, Fail, "lapsed"},
		{"an outage", history{
			declared(wire.SettlesAll), remote, at(s, request(wire.Poll), byClient(1), acted(wire.Action{Verb: wire.Disconnect, Outage: 5 * s})), settle(30 * s),
		}, Inconclusive, ""},
		{"a delivery to a killed process", history{declared(wire.SettlesAll), request(wire.Poll), killed, remote, at(60*s, happens(wire.Stopping))}, Inconclusive, ""},
		{"keeps renewing what it has settled", history{
			delivery, settle(s), at(s, reply(wire.Settle, 2, lock)), renew(2 * s), at(2*s, reply(wire.Renew, 4, lock), refused(wire.LockLost)), renew(3 * s),
		}, Fail, "renewed-after-settling"},
		{"one renewal just after the settlement", history{
			delivery, renew(s), at(s, reply(wire.Renew, 2, until(16*s))), settle(2*s, oneWay), renew(2 * s), at(9*s, happens(wire.Stopping)),
		}, Pass, ""},
		{"that renewal is retried", history{
			delivery, renew(s), at(s, reply(wire.Renew, 2, until(16*s))), settle(2*s, oneWay),
			renew(2 * s), at(2*s, reply(wire.Renew, 5, lock), refused(wire.Busy)), renew(5 * s),
		}, Pass, ""},
		{"given back for a time, and put off again", history{
			declared(wire.SettlesAll), delivery, at(s, request(wire.Settle, until(40*s)), asking(wire.Abandon)), at(s, reply(wire.Settle, 3, until(40*s))),
			renew(20 * s), renew(30 * s), at(60*s, happens(wire.Stopping)),
		}, Inconclusive, "No lock was renewed"},
		{"a tag from a closed channel", history{at(0, request(wire.Settle, wire.Item{Lock: "x", Refusal: wire.LockLost}))}, Fail, "stale-lock"},
	})
}

func TestLockRenewalWaitsOnlyForOpenLocks(t *testing.T) {
	item := wire.Item{Lock: "a", Until: 15 * s}
	judge, _ := play(t, &lockRenewal{}, history{declared(wire.SettlesAll), at(2*s, deliver(item))})
	if early, late := judge.(Waiter).Pending(1*s), judge.(Waiter).Pending(3*s); early != 0 || late != 15*s {
		t.Errorf("pending until %s and %s, want 0 and 15s", early, late)
	}
}

func TestLockRenewalForgetsSettledLocks(t *testing.T) {
	item := wire.Item{Lock: "a", Until: 15 * s}
	judge, _ := play(t, &lockRenewal{}, history{
		deliver(item), request(wire.Settle, item), reply(wire.Settle, 2, item),
		deliver(item), request(wire.Settle, item), at(0, request(wire.Close), func(e *wire.Event) { e.Scope = wire.ScopeConnection }),
	})
	if j := judge.(*lockJudge); j.held+len(j.names)+len(j.conns) > 0 {
		t.Errorf("it still tracks %v, %v and %v", j.held, j.names, j.conns)
	}
}

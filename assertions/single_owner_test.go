package assertions

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// leaseCall is a request under a lease and its reply, which the tweaks change.
func leaseCall(t time.Duration, client int, op wire.Op, outcome wire.Outcome, id string, tweaks ...tweak) history {
	item := wire.Item{Partition: "p0", Lock: id}
	asked := at(t, request(op, item), byClient(client), asking(outcome))
	if op == wire.Renew || outcome == wire.Acquire {
		item.Until = t + 15*s
	}
	return history{asked, at(t, reply(op, latest, item), append(tweaks, byClient(client), asking(outcome))...)}
}

func TestSingleOwner(t *testing.T) {
	ids := []string{"a", "b"}
	acquire := func(t time.Duration, client int, tweaks ...tweak) history {
		return leaseCall(t, client, wire.Claim, wire.Acquire, ids[client], tweaks...)
	}
	renew := func(t time.Duration, tweaks ...tweak) history { return leaseCall(t, 0, wire.Renew, 0, "a", tweaks...) }
	write := func(t time.Duration, tweaks ...tweak) history {
		return leaseCall(t, 0, wire.Publish, 0, "a", tweaks...)
	}
	end := func(t time.Duration) history { return history{at(t, happens(wire.Stopping))} }
	join := slices.Concat[history]
	lost, busy := refused(wire.LockLost), refused(wire.Busy)
	lapsed := join(acquire(0, 0), renew(5*s, busy, forged), acquire(16*s, 1))
	takeOver := leaseCall(s, 1, wire.Claim, wire.Break, "b", func(e *wire.Event) { e.Items[0].Until, e.Items[0].Slack = s, wire.Forever })
	ofContainer := func(h history) history {
		for i := range h {
			if h[i].Items = slices.Clone(h[i].Items); len(h[i].Items) > 0 {
				h[i].Items[0].Partition = ""
			}
		}
		return h
	}

	tell(t, &singleOwner{Grace: 2 * s}, []story{
		{"one client alone proves nothing", join(acquire(0, 0), renew(5*s)), Inconclusive, "clients: 2"},
		{"a refused rival passes", join(acquire(0, 0), acquire(s, 1, refused(wire.Conflict))), Pass, "1 lease"},
		{"stopping after a failed renewal passes", join(lapsed, end(60*s)), Pass, ""},
		{"writing past the term fails", join(lapsed, write(19*s, lost)), Fail, "outlived-lease"},
		{"a write already on its way passes", join(lapsed, write(17*s, lost), end(60*s)), Pass, ""},
		{"writing past the term with no rival passes", join(acquire(0, 0), acquire(s, 1, refused(wire.Conflict)), write(30*s, lost)), Pass, ""},
		{"an SDK's retry of a write passes", join(acquire(0, 0), write(5*s, busy), acquire(16*s, 1), write(25*s, lost)), Pass, ""},
		{"one late renewal passes", join(lapsed, renew(25*s, lost), end(60*s)), Pass, ""},
		{"renewing after being told fails", join(lapsed, renew(20*s, lost), renew(25*s, lost)), Fail, "ignored-loss"},
		{"a refusal that was lost told nothing", join(lapsed, renew(20*s, lost, acted(wire.Action{Verb: wire.Drop})), renew(25*s, lost)), Pass, ""},
		{"a refusal tells only once it arrives", join(lapsed, renew(20*s, lost, acted(wire.Action{Delay: 9 * s})), renew(25*s, busy)), Pass, ""},
		{"a delayed refusal tells when it does", join(lapsed, renew(20*s, lost, acted(wire.Action{Delay: s})), history{at(21*s, released(8))}, renew(25*s)), Fail, "at 21.0s"},
		{"competing again passes", join(lapsed, renew(20*s, lost), acquire(21*s, 0, refused(wire.Conflict)), acquire(40*s, 0), renew(45*s)), Pass, ""},
		{"a forged renewal splits the lease", join(acquire(0, 0), renew(10*s, forged), acquire(16*s, 1), end(19*s)), Fail, "false-success"},
		{"a forged renewal after the takeover does too", join(lapsed, renew(20*s, forged)), Fail, "false-success"},
		{"a fenced write ends a false belief in time", join(acquire(0, 0), renew(10*s, forged), acquire(16*s, 1), write(17*s, lost), end(30*s)), Pass, ""},
		{"a forged grant splits the lease", join(acquire(0, 0), acquire(s, 1, forged), end(5*s)), Fail, "false-success"},
		{"a released lease is no longer believed in", join(acquire(0, 0), renew(s, forged), leaseCall(2*s, 0, wire.Claim, wire.Release, "a"), acquire(3*s, 1), end(9*s)), Pass, ""},
		{"a dead client believes nothing", join(acquire(0, 0), renew(10*s, forged), history{at(11*s, happens(wire.Exited))}, acquire(16*s, 1), end(30*s)), Pass, ""},
		{"the victim of a break is spared until it is told", join(acquire(0, 0), acquire(s, 1), write(9*s, lost), end(30*s)), Pass, ""},
		{"so is the victim of a takeover", join(acquire(0, 0), takeOver, renew(9*s, lost), end(30*s)), Pass, ""},
		{"but not after it is told", join(acquire(0, 0), takeOver, renew(9*s, lost), write(15*s, lost)), Fail, "ignored-loss"},
		{"workers may share the id of a container's lease", ofContainer(join(acquire(0, 0), leaseCall(s, 1, wire.Claim, wire.Acquire, "a"), renew(5*s), end(30*s))), Pass, ""},
		{"another application may not ignore its loss", ofContainer(join(lapsed, renew(20*s, lost), renew(25*s, lost))), Fail, "ignored-loss"},
		{"two clients with one id fail", join(acquire(0, 0), leaseCall(s, 1, wire.Claim, wire.Acquire, "a"), renew(5*s)), Fail, "shared-id"},
	})
}

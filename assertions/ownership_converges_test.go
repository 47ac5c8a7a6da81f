package assertions

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

// checkpointStore writes the history of consumers that share a hub. Client 0 is "a", and so on.
type checkpointStore struct {
	history
	now     time.Duration
	records []wire.Item
	views   map[int][]wire.Item
}

// storeOwned starts with one letter for each partition's owner, or a dash for none.
func storeOwned(owners string) *checkpointStore {
	c := &checkpointStore{views: map[int][]wire.Item{}}
	for p := range owners {
		c.records = append(c.records, wire.Item{Partition: strconv.Itoa(p)})
	}
	c.add(wire.Event{Kind: wire.Setup, Entity: "Orders", Items: append([]wire.Item{}, c.records...)})
	for p, owner := range owners {
		if owner != '-' {
			c.list(int(owner-'a')).claim(int(owner-'a'), p)
		}
	}
	return c
}

func (c *checkpointStore) add(e wire.Event, tweaks ...tweak) *checkpointStore {
	e.Group = "g"
	c.history = append(c.history, at(c.now, e, tweaks...))
	return c
}

func (c *checkpointStore) list(client int) *checkpointStore {
	c.views[client] = append([]wire.Item{}, c.records...)
	return c.add(reply(wire.List, 0, c.views[client]...), byClient(client))
}

func (c *checkpointStore) write(client, p int, owner string, outcome wire.Outcome, tweaks ...tweak) *checkpointStore {
	item := c.views[client][p]
	item.Owner = owner
	c.add(request(wire.Claim, item), append(tweaks, byClient(client), asking(outcome))...)
	if c.history[len(c.history)-1].Action.Kept() {
		c.add(released(uint64(len(c.history))))
	}
	if item.ETag != c.records[p].ETag {
		return c.add(reply(wire.Claim, 0, item), byClient(client), asking(outcome), refused(wire.Conflict))
	}
	item.ETag = strconv.Itoa(len(c.history))
	c.records[p] = item
	return c.add(reply(wire.Claim, 0, item), byClient(client), asking(outcome))
}

func (c *checkpointStore) claim(client, p int, tweaks ...tweak) *checkpointStore {
	return c.write(client, p, string(rune('a'+client)), wire.Acquire, tweaks...)
}

func (c *checkpointStore) renew(client int) *checkpointStore {
	for p, record := range c.list(client).records {
		if record.Owner == string(rune('a'+client)) {
			c.claim(client, p)
		}
	}
	return c
}

// rounds plays n rounds, a second apart.
func (c *checkpointStore) rounds(n int, round func(*checkpointStore)) *checkpointStore {
	for range n {
		c.now += s
		round(c)
	}
	return c
}

func TestOwnershipConverges(t *testing.T) {
	type store = checkpointStore
	late := acted(wire.Action{Delay: 700 * ms})
	alone := func(c *store) { c.renew(0) }
	idle := func(c *store) { c.add(request(wire.Heartbeat)) }
	calm := func(c *store) { c.renew(0).renew(1) }
	stealsLast := func(c *store) { c.list(1).claim(1, 3, late).renew(0).claim(1, 0, late) }
	stealsTooLate := func(c *store) { c.list(1).renew(0).claim(1, 0, late).claim(1, 3, late) }
	loses := func(c *store) { c.list(1).renew(0).claim(1, 0) }
	flaps := func(c *store) { c.list(1).claim(1, 0).list(0).claim(0, 0) }
	started, exited := happens(wire.Started), happens(wire.Exited)
	in := func(namespace string) tweak { return func(e *wire.Event) { e.Namespace = namespace } }
	outsider := func(c *store) {
		c.records[1].Owner, c.records[1].ETag = "z", fmt.Sprint(c.now)
		c.renew(0)
	}
	outage := storeOwned("aaaa-").add(started).add(declared(wire.ConsumesUntilStopped)).list(0)
	for p := range 4 {
		outage.write(0, p, "", wire.Release)
	}
	outage.rounds(9, func(c *store) {
		c.add(request(wire.List, wire.Item{}), acted(wire.Action{Verb: wire.Refuse}))
	})
	for p := range 5 {
		outage.rounds(1, alone).claim(0, p)
	}
	outage.rounds(4, alone)

	tell(t, &ownershipConverges{Within: 10 * s, Steady: 3 * s, Chances: 3}, []story{
		{"no claims prove nothing", history{at(s, request(wire.Poll))}, Inconclusive, "No client claimed"},
		{"even shares pass", storeOwned("aabb").rounds(4, calm).history, Pass, "2:2"},
		{"an odd partition is even enough", storeOwned("aab").rounds(4, calm).history, Pass, "2:1"},
		{"so is a spare consumer", storeOwned("a").rounds(12, calm).history, Pass, "1:0"},
		{"even shares must last", storeOwned("aabb").rounds(2, calm).history, Inconclusive, "longer duration"},
		{"refusals on the way don't count", storeOwned("aaab").rounds(8, loses).list(1).claim(1, 0).rounds(4, calm).history, Pass, "2:2"},
		{"stealing after renewing starves", storeOwned("aaab").rounds(11, stealsLast).history, Fail, "starved: The partitions of orders (g) stayed at shares of 3:1"},
		{"a claimant that never won has a share of none", storeOwned("aaaa").rounds(12, loses).history, Fail, "4:0"},
		{"a fault that leaves no chance is unfair", storeOwned("aaab").rounds(30, stealsTooLate).history, Inconclusive, "too few fair chances"},
		{"so is one that stalls the network", storeOwned("aaa-").add(wire.Event{Kind: wire.Stalled, Wait: 20 * s}).rounds(25, idle).history, Inconclusive, "too few fair chances"},
		{"a past fault excuses nothing", storeOwned("aaab").rounds(2, stealsTooLate).rounds(11, alone).history, Fail, "3:1"},
		{"ground that an outage cost may be regained", outage.history, Pass, "shares of 5."},
		{"listing without claiming is uneven", storeOwned("aaaa").rounds(12, calm).history, Fail, "uneven"},
		{"a partition that nobody claims fails", storeOwned("aaa-").rounds(11, alone).history, Fail, "unowned"},
		{"each step buys more time", storeOwned("aaaa").rounds(8, calm).claim(1, 0).rounds(8, calm).claim(1, 1).rounds(4, calm).history, Pass, "2:2"},
		{"partitions that keep moving fail", storeOwned("aabb").rounds(12, flaps).history, Fail, "unsteady"},
		{"even if every share is even", storeOwned("aab").rounds(12, flaps).history, Fail, "unsteady"},
		{"a dead consumer's partitions must be taken over", storeOwned("aabb").add(exited, byClient(1)).rounds(11, alone).history, Fail, "2 partitions had no live owner"},
		{"taking them over passes", storeOwned("aabb").add(exited, byClient(1)).list(0).claim(0, 2).claim(0, 3).rounds(4, alone).history, Pass, "shares of 4."},
		{"a consumer may leave", storeOwned("ab").list(1).write(1, 1, "", wire.Release).list(0).claim(0, 1).rounds(4, alone).history, Pass, "shares of 2."},
		{"unless it is declared to stay", storeOwned("a").add(started).add(declared(wire.ConsumesUntilStopped)).list(0).write(0, 0, "", wire.Release).rounds(11, idle).history, Fail, "unowned"},
		{"it may vanish unseen", storeOwned("aa").list(1).rounds(12, alone).history, Pass, "shares of 2."},
		{"but not hang", storeOwned("aa").add(started, byClient(1)).list(1).rounds(12, alone).history, Fail, "2:0"},
		{"leaving after steady shares passes", storeOwned("aa").rounds(4, alone).add(exited).history, Pass, ""},
		{"leaving before them does not", storeOwned("aaab").add(exited).add(exited, byClient(1)).history, Inconclusive, "left before"},
		{"a consumer outside the proxy can't be judged", storeOwned("a-").rounds(12, outsider).history, Inconclusive, "does not go through"},
		{"nor can consumers with separate records", storeOwned("a-").claim(0, 1, in("x")).list(1).claim(1, 0, in("y")).rounds(12, flaps).history, Inconclusive, "shared: true"},
	})
	tell(t, &ownershipConverges{Within: 10 * s, Steady: 3 * s}, []story{
		{"with no chances asked for, the shares alone count", storeOwned("aaab").rounds(11, stealsTooLate).history, Fail, "starved"},
	})
}

func TestOwnershipConvergesWaitsForOpenDeadlines(t *testing.T) {
	rules := &ownershipConverges{Within: 10 * s, Steady: 3 * s}
	for owners, want := range map[string]time.Duration{"aaab": 10 * s, "aabb": 3 * s} {
		judge, _ := play(t, rules, storeOwned(owners).history)
		if got := judge.(Waiter).Pending(s); got != want {
			t.Errorf("%s is pending until %s, want %s", owners, got, want)
		}
	}
}

func TestOwnershipConvergesIsAwaitedThroughProgress(t *testing.T) {
	c := storeOwned("aa--").rounds(2, func(c *checkpointStore) { c.renew(0) }).claim(0, 2)
	judge, _ := play(t, &ownershipConverges{Within: 10 * s, Steady: 3 * s}, c.history)
	if got := judge.(Waiter).Pending(s); got != 12*s {
		t.Errorf("it is pending until %s", got)
	}
}

func TestOwnershipConvergesPassesExactlyEvenShares(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		owners := rapid.StringMatching("[abc]{1,9}").Draw(r, "owners")
		shares := make([]int, 3)
		for _, owner := range owners {
			shares[owner-'a']++
		}
		want := Fail
		if max(shares[0], shares[1], shares[2])-min(shares[0], shares[1], shares[2]) <= 1 {
			want = Pass
		}
		c := storeOwned(owners).rounds(12, func(c *checkpointStore) { c.renew(0).renew(1).renew(2) })
		if _, got := play(t, &ownershipConverges{Within: 10 * s, Steady: 3 * s, Chances: 3}, c.history); got.Verdict != want {
			r.Fatalf("got %+v, want %s", got, want)
		}
	})
}

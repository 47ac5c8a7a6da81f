package assertions

import (
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func TestIdleHangOnAChangingCluster(t *testing.T) {
	on := func(node string) tweak {
		return func(e *wire.Event) {
			e.Log, e.Ordered, e.Group, e.Node, e.Native = true, true, "g", node, e.Op.String()
		}
	}
	// exchange adds a request and its reply, which lists the given items.
	exchange := func(h history, t time.Duration, op wire.Op, node string, items ...wire.Item) history {
		return append(h, at(t, request(op), on(node)), at(t, reply(op, uint64(len(h)+1), items...), on(node)))
	}
	moved := wire.Item{Partition: "0", Refusal: wire.Moved}
	every := func(h history, step func(history, time.Duration) history) history {
		for t := time.Duration(0); t < 15*s; t += s {
			h = step(h, t)
		}
		return h
	}
	beat := func(h history, t time.Duration) history { return exchange(h, t, wire.Heartbeat, "0") }
	member := func() history { return exchange(history{declared(wire.NeverPauses)}, 0, wire.Poll, "0") }
	fetchOf := func(h history, t time.Duration, node, partition string) history {
		h = exchange(h, t, wire.Poll, node)
		h[len(h)-2].Items = []wire.Item{{Partition: partition}}
		return h
	}
	brings := func(h history, t time.Duration, node, partition string) history {
		return append(fetchOf(h, t, node, partition), at(t, deliver(wire.Item{Partition: partition}), on(node)))
	}
	lostFetch := func(h history, t time.Duration) history {
		h = exchange(h, t, wire.Poll, "0")
		acted(wire.Action{Verb: wire.Drop})(&h[len(h)-1])
		return h
	}
	tell(t, &idleHang{After: 10 * s}, []story{
		{"retries on a dead connection", every(member(), lostFetch), Fail, "stopped answering"},
	})
	tell(t, tenSeconds, []story{
		{"may wait long for records that were lost", append(member(),
			at(s, deliver(wire.Item{Partition: "0"}), on("0"), acted(wire.Action{Verb: wire.Drop})), at(40*s, happens(wire.Stopping)),
		), Pass, ""},
		{"fetches in rounds, and works on one node's records", every(brings(fetchOf(member(), 0, "1", "1"), 0, "0", "0"), beat), Pass, ""},
		{"is always busy with one node, and forgets the other", every(fetchOf(member(), 0, "1", "1"), func(h history, t time.Duration) history {
			return brings(h, t, "0", "0")
		}), Fail, "owed node 1"},
		{"commits a node's records, and never asks it again", every(
			append(brings(member(), 0, "1", "1"), at(0, request(wire.Settle, wire.Item{Partition: "1", Offset: 1}), on("0")), reply(wire.Settle, 7)),
			func(h history, t time.Duration) history { return fetchOf(h, t, "0", "0") },
		), Fail, "owed node 1"},
		{"never fetches one of its partitions", every(
			exchange(member(), 0, wire.Subscribe, "0", wire.Item{Partition: "0"}, wire.Item{Partition: "1"}),
			func(h history, t time.Duration) history { return fetchOf(h, t, "0", "0") },
		), Fail, "owed a fetch of orders/1"},
		{"works through a rebalance on a partition that it keeps", every(
			exchange(brings(member(), 0, "0", "0"), 0, wire.Subscribe, "0", wire.Item{Partition: "0"}), beat,
		), Pass, ""},
		{"keeps asking the old leader", every(nil, func(h history, t time.Duration) history {
			return exchange(h, t, wire.Poll, "0", moved)
		}), Fail, "wrong-broker"},
		{"waits out a long election", every(nil, func(h history, t time.Duration) history {
			return exchange(exchange(h, t, wire.Poll, "0", moved), t, wire.List, "0")
		}), Pass, ""},
		{"a slow handler on standing credit is no silent member", history{
			declared(wire.ConsumesUntilStopped),
			at(0, request(wire.Poll), on(""), oneWay, func(e *wire.Event) { e.Wait, e.Count = wire.Forever, 1 }),
			at(s, deliver(wire.Item{Partition: "0"}), on(""), oneWay),
			at(30*s, happens(wire.Stopping)),
		}, Pass, ""},
		{"a member with no partition only beats", every(exchange(member(), 0, wire.Subscribe, "0"), beat), Pass, ""},
		{"a member with a partition must fetch", every(exchange(member(), 0, wire.Subscribe, "0", wire.Item{Partition: "0"}), beat), Fail, "Its last request was heartbeat"},
	})
}

func TestIdleHangDoubtsASilentHolder(t *testing.T) {
	holding := func(rest ...wire.Event) history {
		return append(history{
			declared(wire.ConsumesUntilStopped), request(wire.Poll), reply(wire.Poll, 2), deliver(wire.Item{Message: "1", Until: 5 * s}),
		}, rest...)
	}
	tell(t, tenSeconds, []story{
		{"long after its lock lapsed", holding(at(20*s, happens(wire.Stopping))), Inconclusive, "slow handler"},
		{"but not one that renews", holding(
			at(4*s, request(wire.Renew)), at(4*s, reply(wire.Renew, 5, wire.Item{Until: 19 * s})), at(20*s, happens(wire.Stopping)),
		), Pass, ""},
	})
}

func BenchmarkIdleHangOnPublishes(b *testing.B) {
	judge, promise := (tenSeconds).Start(), declared(wire.KeepsPublishing)
	judge.Observe(&promise)
	sent, answer := request(wire.Publish, wire.Item{Partition: "0"}), reply(wire.Publish, 0, wire.Item{Partition: "0"})
	sent.Log, sent.Node, answer.Log, answer.Node = true, "0", true, "0"
	sent.Ordered, answer.Ordered = true, true
	b.ReportAllocs()
	for b.Loop() {
		sent.Seq += 2
		answer.Seq, answer.Ref = sent.Seq+1, sent.Seq
		judge.Observe(&sent)
		judge.Observe(&answer)
	}
}

package assertions

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func TestSingleOwnerOfPartitions(t *testing.T) {
	by := func(member int, t time.Duration, e wire.Event, partitions ...string) wire.Event {
		e.Group, e.Member, e.Log = "g", string(rune('A'+member)), true
		for _, p := range partitions {
			e.Items = append(e.Items, wire.Item{Partition: p})
		}
		return at(t, e, byClient(member))
	}
	assignment := func(e wire.Event) wire.Event { e.Assignment = true; return e }
	given := func(member int, partitions ...string) wire.Event {
		return assignment(by(member, 0, reply(wire.Subscribe, 0), partitions...))
	}
	keeps := func(member int, partitions ...string) wire.Event {
		return assignment(by(member, 0, request(wire.Subscribe), partitions...))
	}
	fetches := func(partition string) history {
		return history{by(0, s, request(wire.Poll), partition), by(0, 4*s, request(wire.Poll), partition)}
	}
	commit := func(member int, offset int64, tweaks ...tweak) history {
		item := wire.Item{Partition: "1", Offset: offset}
		return history{by(member, 0, request(wire.Settle, item)), at(0, by(member, 0, reply(wire.Settle, latest, item)), tweaks...)}
	}
	eager := history{given(0, "0", "1"), keeps(0), given(0, "0"), given(1, "1")}
	revoking := history{given(0, "0", "1"), given(0, "0")}
	handed := history{keeps(0, "0"), given(1, "1")}
	evicted := history{given(0, "0", "1"), given(1, "0", "1")}
	told := history{at(0, assignment(by(0, 0, reply(wire.Heartbeat, 0))), refused(wire.Moved))}
	tell(t, partitionOwners{}, []story{
		{"one member", history{given(0, "0")}, Inconclusive, "No partition went"},
		{"an eager rebalance", slices.Concat(eager, fetches("0")), Pass, "1 time"},
		{"a last fetch", slices.Concat(eager, fetches("1")[:1]), Pass, ""},
		{"goes on fetching", slices.Concat(eager, fetches("1")), Fail, "two-consumers"},
		{"gets it back", slices.Concat(eager, history{keeps(1), given(0, "1")}, fetches("1")), Pass, ""},
		{"commits between the news and letting go", slices.Concat(revoking, commit(0, 3), handed, commit(1, 5)), Pass, ""},
		{"commits after letting go", slices.Concat(revoking, handed, commit(1, 5), commit(0, 3)), Fail, "from 5 to 3"},
		{"which the broker refuses", slices.Concat(revoking, handed, commit(1, 5), commit(0, 3, refused(wire.Moved))), Pass, ""},
		{"evicted and not told", slices.Concat(evicted, fetches("1")), Pass, ""},
		{"evicted and told", slices.Concat(evicted, told, fetches("1")), Fail, "two-consumers"},
	})
}

// partitionOwners is single-owner's judge of partitions alone.
type partitionOwners struct{}

func (partitionOwners) Start() Judge { return newPartitionJudge(2 * s) }

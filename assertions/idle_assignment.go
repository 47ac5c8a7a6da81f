package assertions

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// assigned follows the reply to a step of joining a group. Its items, if it has
// any, are the member's partitions from now on.
func (w *worker) assigned(e *wire.Event) {
	w.forgetPartitions() // a fetch may have crossed the new assignment
	if w.unassigned = len(e.Items) == 0; w.unassigned {
		return
	}
	own := map[string]bool{}
	for i := range e.Items {
		own[partitionName(e, &e.Items[i])] = true
	}
	w.keepUnsettled(own)
	if !inOrder(e) || !w.judge.neverPauses {
		return
	}
	if w.unfetched = own; w.coverage == nil {
		w.coverage = w.oweCoverage(e)
	}
}

// forgetPartitions is for a rebalance, after which the client may have others.
func (in *intake) forgetPartitions() {
	clear(in.unfetched)
	for _, n := range in.nodes {
		clear(n.partitions)
	}
}

// keepUnsettled takes from the client the records of every partition but these.
func (in *intake) keepUnsettled(partitions map[string]bool) {
	for _, n := range in.nodes {
		maps.DeleteFunc(n.unsettled, func(partition string, _ int64) bool { return !partitions[partition] })
	}
}

// oweCoverage finds a broker that stalls before its first fetch, or after a leader moves to it.
func (w *worker) oweCoverage(e *wire.Event) *debt {
	return w.owe(&debt{
		cause: "broker-stalled",
		owed:  func() bool { return !w.done && len(w.unfetched) > 0 && w.fetched > 0 && !w.holds() },
		what: func() string {
			return fmt.Sprintf("it is declared never to pause, and owed a fetch of %s", slices.Min(slices.Collect(maps.Keys(w.unfetched))))
		},
		advice: "One broker's connection is stuck while the others go on, or the client has lost track of a partition's leader.",
	}, e.At)
}

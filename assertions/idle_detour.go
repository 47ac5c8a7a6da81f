package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// detours finds a client that is busy and gets nowhere: it keeps asking a node
// that no longer leads a partition, and never looks up the one that does.
type detours map[string]detour // by partition

type detour struct {
	node  string
	seq   uint64
	since time.Duration
}

func (d detours) observe(e *wire.Event, j *idleJudge) {
	switch {
	case !e.Log:
	case e.Op == wire.List || e.Op == wire.Subscribe:
		clear(d)
	case e.Op != wire.Poll && e.Op != wire.Publish || e.Side != wire.Reply || e.Forged || !e.Reaches():
	case len(d) > 0 || e.Refused():
		for i := range e.Items {
			d.answered(e, &e.Items[i], j)
		}
	}
}

func (d detours) answered(e *wire.Event, item *wire.Item, j *idleJudge) {
	partition := e.Label(item)
	switch first, known := d[partition]; {
	case item.Refusal != wire.Moved:
		delete(d, partition)
	case !known || first.node != e.Node:
		if j.room(len(d), "partitions") {
			d[partition] = detour{e.Node, e.Seq, e.At}
		}
	case e.At-first.since > j.after && first.seq != 0:
		j.fail(Finding{
			Summary: fmt.Sprintf("For %s the client kept asking node %s for %s, which had moved, and never looked it up again.",
				units.Seconds(e.At-first.since), e.Node, partition),
			Cause:  "wrong-broker",
			Events: evidence(first.seq, e.Seq),
			Advice: "When a broker says that it no longer leads a partition, refresh the metadata before the next try.",
		})
		d[partition] = detour{node: e.Node}
	}
}

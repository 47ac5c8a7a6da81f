package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// maxLanes is how many messages and partitions of a client get a lane of their
// own, beside those that a finding concerns.
const maxLanes = 12

// Lane is a row of the timeline.
type Lane struct {
	Client int    `json:"client"`
	Label  string `json:"label"`
}

const (
	callsLabel  = "driver's calls"
	logLabel    = "its log"
	othersLabel = "other messages"
)

// layout gives each client a lane, and below it one for each message or partition.
type layout struct {
	lanes []Lane
	index map[Lane]int
	// aliases holds the label of the message that a digest or a lock belongs to.
	aliases map[string]string
}

func newLayout(events []report.Brief, log []LogLine, proof map[uint64]bool) *layout {
	l := &layout{index: map[Lane]int{}, aliases: map[string]string{}}
	for i := range events {
		l.learn(&events[i].Event)
	}
	wanted := map[Lane]bool{}
	for i := range events {
		for _, item := range items(&events[i].Event) {
			if proof[events[i].Seq] && len(wanted) < 2*maxLanes {
				wanted[l.own(&events[i].Event, &item)] = true
			}
		}
	}
	counts := map[int]int{}
	for i := range events {
		l.place(&events[i].Event, wanted, counts)
	}
	for _, line := range log {
		l.add(clientLane(line.Client))
		l.add(Lane{line.Client, logLabel})
	}
	slices.SortStableFunc(l.lanes, func(a, b Lane) int { return cmp.Or(a.Client-b.Client, a.rank()-b.rank()) })
	for i, lane := range l.lanes {
		l.index[lane] = i
	}
	return l
}

// items returns the items to draw, or one empty item for an event without any.
func items(e *wire.Event) []wire.Item {
	if len(e.Items) == 0 || e.Kind == wire.Setup || e.Kind == wire.Fed || e.Kind == wire.Audit {
		return []wire.Item{{}}
	}
	return e.Items
}

func clientLane(client int) Lane { return Lane{client, fmt.Sprint("client ", client)} }

func (l Lane) rank() int {
	switch l.Label {
	case clientLane(l.Client).Label:
		return 0
	case callsLabel, logLabel:
		return 1
	case othersLabel:
		return 3
	default:
		return 2
	}
}

// label names the partition or the message of an item on the wire, or is "".
func label(e *wire.Event, item wire.Item) string {
	if item.Partition != "" && (e.Log || item.Message == "") {
		item.Message = ""
	} else if item.Message == "" {
		return ""
	}
	return e.Label(&item)
}

// learn prefers the wire's name for a message to the driver's.
func (l *layout) learn(e *wire.Event) {
	for _, item := range items(e) {
		name := label(e, item)
		for _, alias := range []string{item.Digest, item.Lock, item.Next} {
			if alias != "" && name != "" && (e.Kind == wire.Traffic || l.aliases[alias] == "") {
				l.aliases[alias] = name
			}
		}
	}
}

// own returns the lane that an item has if there is room.
func (l *layout) own(e *wire.Event, item *wire.Item) Lane {
	name := cmp.Or(label(e, *item), l.aliases[item.Lock], l.aliases[item.Digest])
	if e.Kind == wire.Call {
		name = cmp.Or(l.aliases[item.Digest], callsLabel)
	}
	return Lane{e.Client, cmp.Or(name, clientLane(e.Client).Label)}
}

func (l *layout) place(e *wire.Event, wanted map[Lane]bool, counts map[int]int) {
	l.add(clientLane(e.Client))
	for _, item := range items(e) {
		lane := l.own(e, &item)
		if _, placed := l.index[lane]; !placed && lane.rank() == 2 && !wanted[lane] {
			if counts[e.Client]++; counts[e.Client] > maxLanes {
				lane.Label = othersLabel
			}
		}
		l.add(lane)
	}
}

func (l *layout) add(lane Lane) {
	if _, placed := l.index[lane]; !placed {
		l.index[lane], l.lanes = 0, append(l.lanes, lane)
	}
}

// laneOf returns the index of the lane that an item is drawn in.
func (l *layout) laneOf(e *wire.Event, item *wire.Item) int {
	if i, placed := l.index[l.own(e, item)]; placed {
		return i
	}
	return l.index[Lane{e.Client, othersLabel}]
}

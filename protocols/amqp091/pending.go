package amqp091

import (
	"cmp"
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// pendingList is the messages of a channel that await an acknowledgement, in the
// order of the tags that the acknowledging peer knows them by.
type pendingList[T any] struct {
	entries []entry[T]
	first   int // the entries before this index have been taken
	taken   []entry[T]
	// ackSingly says that a fault has touched the channel's numbers. From then on each
	// message is acknowledged alone, so that no cumulative ack undoes the fault.
	ackSingly bool
}

type entry[T any] struct {
	tag   uint64
	value T
}

func (l *pendingList[T]) pending() []entry[T] { return l.entries[l.first:] }

func (l *pendingList[T]) add(tag uint64, value T) {
	if l.first > len(l.entries)/2 {
		l.entries, l.first = slices.Delete(l.entries, 0, l.first), 0
	}
	l.entries = append(l.entries, entry[T]{tag, value})
}

func (l *pendingList[T]) find(tag uint64) (i int, found bool) {
	return slices.BinarySearchFunc(l.pending(), tag, func(e entry[T], tag uint64) int { return cmp.Compare(e.tag, tag) })
}

// take removes the messages that an acknowledgement covers: all of them, if it
// is cumulative and its tag is 0. The result is valid until the next take.
func (l *pendingList[T]) take(tag uint64, cumulative bool) []entry[T] {
	open := l.pending()
	from, found := l.find(tag)
	to := from
	if found {
		to++
	}
	if cumulative {
		from = 0
		if tag == 0 {
			to = len(open)
		}
	}
	l.taken = append(l.taken[:0], open[from:to]...)
	if from < len(open)-to { // close the gap from its shorter side
		copy(open[to-from:], open[:from])
		l.first += to - from
	} else {
		l.entries = slices.Delete(l.entries, l.first+from, l.first+to)
	}
	return l.taken
}

// acknowledge observes each message that an acknowledgement covers, and reports whether the
// frame can be forwarded unchanged. If not, it calls alone to acknowledge each message
// separately, and stops when alone returns false.
func (l *pendingList[T]) acknowledge(tag uint64, cumulative bool, observe func(*T) wire.Action, alone func(*T, wire.Action) bool) (whole bool) {
	batch := l.take(tag, cumulative)
	for i := range batch {
		a := observe(&batch[i].value)
		if !l.ackSingly && (a.Verb != wire.Pass || a.Gate != nil) {
			l.ackSingly = true
			for j := range i {
				alone(&batch[j].value, wire.Action{})
			}
		}
		if l.ackSingly && !alone(&batch[i].value, a) {
			break
		}
	}
	return !l.ackSingly
}

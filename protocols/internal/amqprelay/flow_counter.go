package amqprelay

import "math"

// grant is a window or credit: the sender may send size units, starting with the one numbered
// from.
type grant struct{ from, size uint32 }

// remaining returns how many units remain when the next one is numbered next.
func (g grant) remaining(next uint32) int64 { return int64(g.size) - int64(int32(next-g.from)) }

// flowCounter translates flow control between two peers whose counts differ, because the relay
// has dropped or added units. A unit is a transfer frame for a session's window, and a
// delivery for a link's credit.
type flowCounter struct {
	received uint32 // the sender's count
	sent     uint32 // the receiver's count
	waiting  int    // units in the relay that the receiver is still to get
	granted  grant  // by the receiver, in its count
	shown    grant  // to the sender, in its count
}

// start sets the number of the first unit.
func (m *flowCounter) start(n uint32) {
	m.received, m.sent, m.granted.from, m.shown.from = n, n, n, n
}

// room returns how many more units the receiver takes.
func (m *flowCounter) room() int64 { return m.granted.remaining(m.sent) }

// freeRoom returns the room that remains once the waiting units have been forwarded.
func (m *flowCounter) freeRoom() uint32 {
	return uint32(min(max(m.room()-int64(m.waiting), 0), math.MaxUint32))
}

// offer returns the grant to show the sender.
func (m *flowCounter) offer() grant {
	m.shown = grant{m.received, m.freeRoom()}
	return m.shown
}

// starved reports whether the sender has used up its grant while the receiver still has room.
// The receiver can't know that, so it would never grant more.
func (m *flowCounter) starved() bool { return m.shown.remaining(m.received) <= 0 && m.freeRoom() > 0 }

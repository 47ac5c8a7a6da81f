package amqprelay

import "math"

// grant lets a sender go on for size more units from the one numbered from.
type grant struct{ from, size uint32 }

// left returns how many units remain when the next one is numbered next.
func (g grant) left(next uint32) int64 { return int64(g.size) - int64(int32(next-g.from)) }

// flowCounter translates one flow of units: a session's transfer frames under its
// window, or a link's deliveries under its credit.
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
func (m *flowCounter) room() int64 { return m.granted.left(m.sent) }

// spare returns the room that no waiting unit will use.
func (m *flowCounter) spare() uint32 {
	return uint32(min(max(m.room()-int64(m.waiting), 0), math.MaxUint32))
}

// offer returns the grant to show the sender.
func (m *flowCounter) offer() grant {
	m.shown = grant{m.received, m.spare()}
	return m.shown
}

// starved reports whether the sender has run out though the receiver has not.
// The receiver can't know, so it would never grant more.
func (m *flowCounter) starved() bool { return m.shown.left(m.received) <= 0 && m.spare() > 0 }

package amqprelay

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// delivery is one message on its way over a link.
type delivery struct {
	link    *link
	in, out uint32 // its id to the sender, and to the receiver
	sent    bool   // it has an out
	settled bool   // its sender needs no disposition
	// own marks one that the relay made, of which the sender knows nothing.
	own bool
	// unobserved marks one whose dispositions are no events.
	unobserved bool
	// shared marks one that a queued step or a half-read transfer may refer to, so it can't be recycled.
	shared bool
	// request is the Publish, or the Deliver and then the Settle.
	request operation
	// rejection is the error that the client gave in its Settle.
	rejection string
}

var deliveries = sync.Pool{New: func() any { return new(delivery) }}

// recycle is for a delivery that is settled, and that its direction has forgotten.
func (d *delivery) recycle() {
	if !d.shared && cap(d.request.items) <= 1 {
		*d = delivery{request: operation{items: d.request.items[:0]}}
		deliveries.Put(d)
	}
}

// direction holds the transfers that one peer sends in a session. Its flowCounter counts frames.
type direction struct {
	flowCounter
	first          uint32 // the number of the first frame
	outgoingWindow uint32

	arrived, numbered bool // a delivery has come from the sender; one has gone to the receiver
	nextIn, nextOut   uint32
	// byOut holds the unsettled deliveries that have been sent. byIn holds those that
	// can't be found there by the sender's id: the unsent and the renumbered.
	byOut table
	byIn  map[uint32]*delivery
}

// arrive notes the id that a sender gave a delivery. Any gap is passed on.
func (n *direction) arrive(id uint32) {
	if n.arrived || !n.numbered {
		n.nextOut += id - n.nextIn
	}
	n.arrived, n.nextIn = true, id+1
}

// trackByIn tracks a delivery by its sender's id, because it is unsent or renumbered.
func (n *direction) trackByIn(d *delivery) {
	if !d.settled {
		if n.byIn == nil {
			n.byIn = map[uint32]*delivery{}
		}
		n.byIn[d.in], d.shared = d, true
	}
}

// number gives d the id that its receiver expects next.
func (n *direction) number(d *delivery) {
	d.out, d.sent, n.numbered = n.nextOut, true, true
	n.nextOut++
	if !d.settled {
		n.byOut.put(d)
	}
	if d.in != d.out && !d.own {
		n.trackByIn(d)
	}
}

func (n *direction) forget(d *delivery) {
	if d.sent {
		n.byOut.remove(d)
	}
	if n.byIn[d.in] == d {
		delete(n.byIn, d.in)
	}
	d.settled = true
}

func (n *direction) forgetLink(l *link) {
	for d := range n.byOut.all() {
		if d.link == l {
			n.byOut.remove(d)
		}
	}
	maps.DeleteFunc(n.byIn, func(_ uint32, d *delivery) bool { return d.link == l })
}

func (n *direction) lookUp(id uint32, byReceiver bool) *delivery {
	d := n.byOut.get(id)
	if byReceiver || d != nil && d.in == id && !d.own {
		return d
	}
	return n.byIn[id]
}

// find appends the unsettled deliveries whose ids run from first to last, in order.
func (n *direction) find(found []settlement, first, last uint32, byReceiver bool) []settlement {
	add := func(id uint32) {
		if d := n.lookUp(id, byReceiver); d != nil && id-first <= last-first {
			found = append(found, settlement{delivery: d, id: id})
		}
	}
	if uint64(last-first) <= uint64(n.byOut.len+len(n.byIn)) {
		for i := range last - first + 1 {
			add(first + i)
		}
		return found
	}
	for d := range n.byOut.all() {
		add(d.out)
	}
	for id := range n.byIn {
		add(id)
	}
	slices.SortFunc(found, func(a, b settlement) int { return cmp.Compare(a.id-first, b.id-first) })
	return slices.CompactFunc(found, func(a, b settlement) bool { return a.id == b.id })
}

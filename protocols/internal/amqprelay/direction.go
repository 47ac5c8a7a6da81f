package amqprelay

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// delivery is one message on its way over a link.
type delivery struct {
	link                 *link
	senderID, receiverID uint32 // its delivery id, as each peer knows it
	sent                 bool   // forwarding has begun, so receiverID is set
	settled              bool   // its sender needs no disposition
	// synthetic marks a delivery that the relay made: a duplicate, or a forged reply. The link's
	// sender knows nothing of it.
	synthetic bool
	// unobserved marks a delivery whose dispositions are not reported as events.
	unobserved bool
	// shared marks a delivery that a queued step or a half-read transfer may refer to, so it
	// can't be recycled.
	shared bool
	// request is the operation that the broker's disposition answers. For a client's message
	// it is the Publish. For a broker's it is the Deliver, until the client's Settle replaces
	// it.
	request operation
	// rejection is the error that the client gave in its Settle.
	rejection string
}

var deliveries = sync.Pool{New: func() any { return new(delivery) }}

// recycle returns d to the pool, unless something may still refer to it. d must be settled,
// and its direction must have forgotten it.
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

	arrived                      bool // a delivery has come from the sender
	numbered                     bool // a delivery has gone to the receiver
	nextSenderID, nextReceiverID uint32
	// byReceiverID holds the unsettled deliveries that have been forwarded. bySenderID holds those
	// that can't be found there by the sender's id, because they are not yet forwarded or have
	// been renumbered.
	byReceiverID table
	bySenderID   map[uint32]*delivery
}

// arrive notes the id that a sender gave a delivery. If the sender skipped ids, the receiver
// sees the same gap.
func (n *direction) arrive(id uint32) {
	if n.arrived || !n.numbered {
		n.nextReceiverID += id - n.nextSenderID
	}
	n.arrived, n.nextSenderID = true, id+1
}

// trackBySenderID tracks a delivery by its sender's id, because it is unsent or renumbered.
func (n *direction) trackBySenderID(d *delivery) {
	if !d.settled {
		if n.bySenderID == nil {
			n.bySenderID = map[uint32]*delivery{}
		}
		n.bySenderID[d.senderID], d.shared = d, true
	}
}

// assignReceiverID gives d the id that its receiver expects next.
func (n *direction) assignReceiverID(d *delivery) {
	d.receiverID, d.sent, n.numbered = n.nextReceiverID, true, true
	n.nextReceiverID++
	if !d.settled {
		n.byReceiverID.put(d)
	}
	if d.senderID != d.receiverID && !d.synthetic {
		n.trackBySenderID(d)
	}
}

func (n *direction) forget(d *delivery) {
	if d.sent {
		n.byReceiverID.remove(d)
	}
	if n.bySenderID[d.senderID] == d {
		delete(n.bySenderID, d.senderID)
	}
	d.settled = true
}

func (n *direction) forgetLink(l *link) {
	for d := range n.byReceiverID.all() {
		if d.link == l {
			n.byReceiverID.remove(d)
		}
	}
	maps.DeleteFunc(n.bySenderID, func(_ uint32, d *delivery) bool { return d.link == l })
}

func (n *direction) lookUp(id uint32, byReceiver bool) *delivery {
	d := n.byReceiverID.get(id)
	if byReceiver || d != nil && d.senderID == id && !d.synthetic {
		return d
	}
	return n.bySenderID[id]
}

// find appends the unsettled deliveries whose ids run from first to last, in order.
func (n *direction) find(found []settlement, first, last uint32, byReceiver bool) []settlement {
	add := func(id uint32) {
		if d := n.lookUp(id, byReceiver); d != nil && id-first <= last-first {
			found = append(found, settlement{delivery: d, id: id})
		}
	}
	if uint64(last-first) <= uint64(n.byReceiverID.len+len(n.bySenderID)) {
		for i := range last - first + 1 {
			add(first + i)
		}
		return found
	}
	for d := range n.byReceiverID.all() {
		add(d.receiverID)
	}
	for id := range n.bySenderID {
		add(id)
	}
	slices.SortFunc(found, func(a, b settlement) int { return cmp.Compare(a.id-first, b.id-first) })
	return slices.CompactFunc(found, func(a, b settlement) bool { return a.id == b.id })
}

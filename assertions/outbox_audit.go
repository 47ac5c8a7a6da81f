package assertions

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// writeTime is how long a broker may need to store what it does not answer for.
const writeTime = 250 * time.Millisecond

// audit is what an entity held when it was read back.
type audit struct {
	seq, after uint64 // its first event, and the last event before the reading began
	at         time.Duration
	copies     map[content][]position
	ends       map[string]int64 // past the last offset that was found, by partition
	count      int
}

type content struct{ digest, key string }

type position struct {
	partition string
	offset    int64
}

func (o *outbox) readAudit(e *wire.Event) {
	d := destination{e.Proxy, e.Entity}
	found := o.audits[d]
	if found == nil || found.after != e.Ref {
		found = &audit{seq: e.Seq, after: e.Ref, at: e.At, copies: map[content][]position{}, ends: map[string]int64{}}
		o.audits[d] = found
	}
	for _, item := range e.Items {
		found.ends[item.Partition] = max(found.ends[item.Partition], item.Offset+1)
		if (o.byDigest[item.Digest] != nil || item.Carries != "") && o.room(found.count, "messages") {
			c := content{item.Digest, item.Key}
			found.copies[c] = append(found.copies[c], position{item.Partition, item.Offset})
			found.count++
		}
	}
}

// applyAudits gives each copy that an audit found to the attempt that made it,
// and marks as lost the attempts that are left without one.
func (o *outbox) applyAudits() {
	if len(o.audits) == 0 {
		return
	}
	type group struct {
		*audit
		content
	}
	var order []group
	groups := map[group][]*attempt{}
	for _, m := range o.messages {
		for _, a := range m.attempts {
			if g := (group{o.audits[m.destination], content{a.digest, a.key}}); g.audit != nil && a.outcome() != outcomeLost {
				if groups[g] == nil {
					order = append(order, g)
				}
				groups[g] = append(groups[g], a)
			}
		}
	}
	keyless := map[*audit]map[string][]position{}
	for _, found := range o.audits {
		keyless[found] = map[string][]position{}
		for c, copies := range found.copies {
			// A broker may give a key to a message that came with none.
			if c.key == "" || groups[group{found, c}] == nil {
				keyless[found][c.digest] = append(keyless[found][c.digest], copies...)
			}
		}
	}
	for _, g := range order {
		copies := g.copies[g.content]
		if g.key == "" {
			copies = keyless[g.audit][g.digest]
		}
		o.match(g.audit, groups[g], copies)
	}
}

// match compares the attempts that have one body and key with the copies of it that were found.
func (o *outbox) match(found *audit, attempts []*attempt, copies []position) {
	slices.SortStableFunc(attempts, func(a, b *attempt) int { return cmp.Compare(a.arrival, b.arrival) })
	pool := newCopyPool(copies)
	var unanswered []*attempt
	for _, a := range attempts {
		switch {
		case a.arrival == 0:
		case a.written != outcomeStored:
			unanswered = append(unanswered, a)
		case pool.takeAcknowledged(a):
			o.found(a)
		case found.disproves(a):
			a.written, a.audited = outcomeLost, true
		}
	}
	unanswered = slices.DeleteFunc(unanswered, func(a *attempt) bool {
		return slices.ContainsFunc(a.message.attempts, func(b *attempt) bool { return b.audited && b.written == outcomeStored && a.sameTo(b) }) &&
			(!a.log || pool.left == 0)
	})
	if pool.left > len(unanswered) && !slices.ContainsFunc(attempts, func(a *attempt) bool { return a.doubled }) {
		return // something else put this body there, so a copy proves nothing
	}
	for _, a := range unanswered {
		if pool.take(a) {
			o.found(a)
		} else if found.covers(a) && !a.message.delivered {
			a.written, a.audited = outcomeLost, true
		}
	}
}

// found is for an attempt that the audit shows. Its transaction must have been committed.
func (o *outbox) found(a *attempt) {
	known := a.outcome() == outcomeStored
	a.written, a.audited = outcomeStored, true
	switch {
	case a.txn != nil && a.txn.state == txnUnknown:
		o.txns.commit(a.txn)
	case !known:
		o.announce(a)
	}
}

// covers reports whether the audit would have found a, had the broker stored it.
func (found *audit) covers(a *attempt) bool {
	if a.arrival > found.after || a.txn != nil && (a.txn.arrived > found.after || a.txn.state == txnUnknown && !a.txn.troubled && !a.conn.closed) {
		return false
	}
	if failed, _ := a.hasFailed(); a.awaited && !failed {
		return false
	}
	return a.conn.closed || a.arrivedAt+writeTime <= found.at
}

// disproves reports whether the audit outweighs the broker's word that it took a. A
// queue may have given a message away or let it expire, and a log can be read only
// as far as its first open transaction.
func (found *audit) disproves(a *attempt) bool {
	switch {
	case !found.covers(a) && a.txn != nil, a.arrival > found.after:
		return false
	case a.log:
		return a.offset < found.ends[a.partition] || a.txn != nil && a.txn.state == txnUnknown
	default:
		return a.producer != "" && !a.message.delivered && !a.message.hasCopy() // the queue took it for another
	}
}

func (m *outMessage) hasCopy() bool {
	return slices.ContainsFunc(m.attempts, func(a *attempt) bool { return a.audited && a.written == outcomeStored })
}

// copyPool holds the copies of one body that no attempt has yet accounted for.
type copyPool struct {
	byPartition map[string][]int64 // offsets, in order
	taken       map[position]bool
	left        int
}

func newCopyPool(copies []position) *copyPool {
	p := &copyPool{byPartition: map[string][]int64{}, taken: map[position]bool{}, left: len(copies)}
	for _, c := range copies {
		p.byPartition[c.partition] = append(p.byPartition[c.partition], c.offset)
	}
	for _, offsets := range p.byPartition {
		slices.Sort(offsets)
	}
	return p
}

// takeAcknowledged finds the copy of an attempt that the broker said it took.
func (p *copyPool) takeAcknowledged(a *attempt) bool {
	if !a.log {
		repeat := slices.ContainsFunc(a.message.attempts, func(b *attempt) bool { return b.audited && b.written == outcomeStored && b.sameTo(a) })
		return repeat || p.take(a)
	}
	at := position{a.partition, a.offset}
	if _, there := slices.BinarySearch(p.byPartition[a.partition], a.offset); !there {
		// Some logs name neither the partition nor the offset in their answer.
		return a.offset == 0 && p.take(a)
	}
	if p.taken[at] {
		return a.offset != 0 || a.producer != "" || p.take(a)
	}
	p.taken[at] = true
	p.left--
	return true
}

// take gives a the first copy that is left in its partition, or in any if it names none.
func (p *copyPool) take(a *attempt) bool {
	partition := a.partition
	if _, has := p.byPartition[partition]; !has && (partition == "" || !a.log) {
		partition = p.firstPartition()
	}
	for offsets := p.byPartition[partition]; len(offsets) > 0; offsets = offsets[1:] {
		at := position{partition, offsets[0]}
		if a.log && p.taken[at] {
			continue
		}
		p.byPartition[partition] = offsets[1:]
		p.left--
		if a.log && partition == a.partition && a.written != outcomeStored {
			a.offset, a.placed = at.offset, true
		}
		return true
	}
	return false
}

// firstPartition returns the least partition that has a copy left.
func (p *copyPool) firstPartition() (first string) {
	for partition, offsets := range p.byPartition {
		if len(offsets) > 0 && (first == "" || partition < first) {
			first = partition
		}
	}
	return first
}

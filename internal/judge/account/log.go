package account

import "github.com/skewproxy/skewproxy/wire"

// maxPartitions is how many partitions or sessions of one entity are followed.
const maxPartitions = 10_000

// Partition is the clients' position in one partition of a log. A session has none.
type Partition struct {
	// Read says that a client has polled it, or was delivered from it.
	Read bool
	// placed says that the client's first position is known.
	placed bool
	// The offsets after the last message that was delivered, committed, and read on from.
	next, committed, fetched int64
	// believed is how many messages past committed the client takes for committed.
	believed int
}

func (n *Entity) partition(name string) *Partition {
	p := n.Partitions[name]
	if p == nil {
		if p = new(Partition); n.Partitions == nil {
			n.Partitions = map[string]*Partition{}
		}
		if len(n.Partitions) < maxPartitions {
			n.Partitions[name] = p
		}
	}
	return p
}

// moveTo notes that the client reads from offset, and counts what it passes over.
func (n *Entity) moveTo(p *Partition, offset int64) {
	if passed := offset - p.next; passed > 0 {
		// Only of a log that was filled here is it known that each offset has a message.
		switch {
		case n.PutIn == 0:
		case p.placed:
			n.Skipped += int(passed)
		default:
			n.Before += int(passed)
		}
		p.next, p.committed, p.fetched = offset, p.committed+passed, p.fetched+passed
	}
	p.Read, p.placed = true, true
}

// fetch follows a poll. Standing credit names no position.
func (n *Entity) fetch(e *wire.Event, item *wire.Item) {
	p := n.partition(item.Partition)
	if p.Read = true; e.Wait >= wire.Forever {
		return
	}
	n.Commits = n.Commits || e.Group != ""
	n.moveTo(p, item.Offset)
	n.readOn(p, item.Offset)
}

func (n *Entity) readOn(p *Partition, offset int64) {
	if offset > p.fetched {
		n.Fetched += int(offset - p.fetched)
		p.fetched = offset
	}
}

func (n *Entity) deliverRecords(e *wire.Event, item *wire.Item, arrives bool) {
	p := n.partition(item.Partition)
	if !arrives && p.placed {
		// A link that goes on past a lost record leaves its client no way to know.
		p.placed = !e.Tied || e.Action.Verb != wire.Drop || len(e.Faults) == 0
		return
	}
	if n.moveTo(p, item.Offset); !arrives {
		return
	}
	end := item.Offset + int64(max(1, item.Count))
	if end > p.next {
		n.Delivered += int(end - p.next)
		p.next = end
	}
	if e.Tied { // it came on standing credit, so no later poll says that it was read
		n.readOn(p, end)
	}
}

func (n *Entity) commit(item *wire.Item) {
	p := n.partition(item.Partition)
	n.Commits = true
	if end := min(item.Offset, p.next); end > p.committed {
		more := int(end - p.committed)
		n.Completed, p.committed = n.Completed+more, end
		n.setBelieved(p, p.believed-more)
	}
}

func (n *Entity) believeCommit(item *wire.Item) {
	p := n.partition(item.Partition)
	n.setBelieved(p, max(p.believed, int(min(item.Offset, p.next)-p.committed)))
}

func (n *Entity) setBelieved(p *Partition, count int) {
	n.Believed += max(0, count) - p.believed
	p.believed = max(0, count)
}

package account

import "github.com/skewproxy/skewproxy/wire"

// maxPartitions is how many partitions or sessions of one entity are followed.
const maxPartitions = 10_000

// Partition is the clients' position in one partition of a log. A session has none.
type Partition struct {
	// Read says that a client has polled it, or was delivered from it.
	Read bool
	// positionKnown says that the client's first position is known.
	positionKnown bool
	// The offsets after the last message that was delivered, committed, and read past.
	next, committed, fetched int64
	// stored is the offset after the last message that a producer with an id has stored.
	stored int64
	// believed and tried are this partition's parts of the entity's Believed and Tried.
	believed, tried int
}

func (n *Entity) partition(name string) *Partition {
	p := n.Partitions[name]
	if p == nil {
		p = new(Partition)
		if n.Partitions == nil {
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
		// Each offset is known to have a message only in a log that skewproxy filled.
		switch {
		case n.PutIn == 0:
		case p.positionKnown:
			n.Skipped += int(passed)
		default:
			n.Before += int(passed)
		}
		p.next, p.committed, p.fetched = offset, p.committed+passed, p.fetched+passed
	}
	p.Read, p.positionKnown = true, true
}

// fetch follows a poll. Standing credit names no position.
func (n *Entity) fetch(e *wire.Event, item *wire.Item) {
	p := n.partition(item.Partition)
	p.Read = true
	if e.Wait >= wire.Forever {
		return
	}
	n.Commits = n.Commits || e.Group != ""
	n.moveTo(p, item.Offset)
	n.markFetched(p, item.Offset)
}

func (n *Entity) markFetched(p *Partition, offset int64) {
	if offset > p.fetched {
		n.Fetched += int(offset - p.fetched)
		p.fetched = offset
	}
}

func (n *Entity) deliverRecords(e *wire.Event, item *wire.Item, arrives bool) {
	p := n.partition(item.Partition)
	if !arrives && p.positionKnown {
		// If a link continues after a dropped record, the client can't know that it missed one.
		p.positionKnown = !e.Tied || e.Action.Verb != wire.Drop || len(e.Faults) == 0
		return
	}
	n.moveTo(p, item.Offset)
	if !arrives {
		return
	}
	end := item.Offset + int64(max(1, item.Count))
	if end > p.next {
		n.Delivered += int(end - p.next)
		p.next = end
	}
	if e.Tied { // it came on standing credit, so no later poll says that it was read
		n.markFetched(p, end)
	}
}

func (n *Entity) commit(item *wire.Item) {
	p := n.partition(item.Partition)
	n.Commits = true
	if end := min(item.Offset, p.next); end > p.committed {
		more := int(end - p.committed)
		n.Completed, p.committed = n.Completed+more, end
		setPart(&n.Believed, &p.believed, p.believed-more)
		setPart(&n.Tried, &p.tried, p.tried-more)
	}
}

func (n *Entity) believeCommit(item *wire.Item) {
	p := n.partition(item.Partition)
	setPart(&n.Believed, &p.believed, max(p.believed, p.uncommitted(item)))
}

func (n *Entity) tryCommit(item *wire.Item) {
	p := n.partition(item.Partition)
	setPart(&n.Tried, &p.tried, max(p.tried, p.uncommitted(item)))
}

// uncommitted is how many more messages a commit would complete.
func (p *Partition) uncommitted(commit *wire.Item) int {
	return int(min(commit.Offset, p.next) - p.committed)
}

// setPart changes a partition's part of its entity's total.
func setPart(total, part *int, to int) {
	*total += max(0, to) - *part
	*part = max(0, to)
}

// isResend reports whether the reply to a publish gives only offsets that its log has given
// before. The broker has then recognised a resend, and stored nothing.
func (a *Account) isResend(reply *wire.Event) bool {
	repeated := len(reply.Items) > 0
	for i := range reply.Items {
		item := &reply.Items[i]
		n := a.entities[entityID{reply.Proxy, reply.EntityOf(item)}]
		if refusal, _ := reply.RefusalOf(item); n == nil || item.Producer == "" || refusal != wire.Accepted {
			repeated = false
		} else if p := n.partition(item.Partition); item.Offset >= p.stored {
			repeated, p.stored = false, item.Offset+int64(max(1, item.Count))
		}
	}
	return repeated
}

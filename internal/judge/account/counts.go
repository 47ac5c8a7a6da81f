package account

// Counts is the account of one entity, or of several together.
type Counts struct {
	// PutIn includes Fresh. Delivered counts each message once.
	PutIn, Fresh, Published, Delivered, Completed, GivenBack, DeadLettered, Deferred int
	// Destroyed counts deliveries that needed no settlement, and were lost on their way.
	Destroyed int
	// Before counts a log's messages that lie before the client's first position,
	// and Skipped those that it jumped over later.
	Before, Skipped int
	// Fetched counts a log's messages that the client has read past.
	Fetched int
	// Believed counts the unfinished messages whose completion seemed to succeed, and never reached the broker.
	Believed int
	// Tried counts a log's uncommitted messages that the client has sent a commit for.
	Tried int
	// Returned counts the messages that the client is done with, and that have not been
	// redelivered. It gave them back more than once, or its settlement was lost and they have no
	// lock that can lapse.
	Returned int
}

func (c *Counts) add(d Counts, sign int) {
	c.PutIn += sign * d.PutIn
	c.Fresh += sign * d.Fresh
	c.Published += sign * d.Published
	c.Delivered += sign * d.Delivered
	c.Completed += sign * d.Completed
	c.GivenBack += sign * d.GivenBack
	c.DeadLettered += sign * d.DeadLettered
	c.Deferred += sign * d.Deferred
	c.Destroyed += sign * d.Destroyed
	c.Before += sign * d.Before
	c.Skipped += sign * d.Skipped
	c.Fetched += sign * d.Fetched
	c.Believed += sign * d.Believed
	c.Tried += sign * d.Tried
	c.Returned += sign * d.Returned
}

// Entity is a queue or a log.
type Entity struct {
	Proxy, Name string
	Counts
	// Consumed says that a client has subscribed to it, and Polled that one has asked it for messages.
	Consumed, Polled bool
	// Written says that a client has tried to publish to it.
	Written bool
	Log     bool
	// Commits says that its consumers record their position: they have committed,
	// or act in a group that exists for that.
	Commits bool
	// Partitions holds the partitions or sessions that are set up or read.
	Partitions map[string]*Partition

	queue queue
}

// Finished counts the messages that need nothing more from the client. Where a
// log's consumer keeps no position at the broker, the wire shows only that it read on.
func (n *Entity) Finished() int {
	if n.Log && !n.Commits {
		return n.Fetched
	}
	return n.Completed + n.DeadLettered + n.Deferred
}

// Owed counts the messages that were put in or delivered, and that the client can still finish.
func (n *Entity) Owed() int {
	return max(0, max(n.PutIn-n.Before-n.Skipped, n.Delivered)-n.Finished()-n.Destroyed)
}

// Totals sums the entities that are consumed.
type Totals struct {
	Counts
	Finished, Owed, Entities int
}

func (t *Totals) add(n *Entity, sign int) {
	t.Counts.add(n.Counts, sign)
	t.Finished += sign * n.Finished()
	t.Owed += sign * n.Owed()
	t.Entities += sign
}

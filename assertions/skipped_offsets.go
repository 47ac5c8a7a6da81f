package assertions

import (
	"fmt"

	"github.com/skewproxy/skewproxy/wire"
)

// skippedOffsets finds the messages of a log that consumers skip and then commit past.
// It follows only the logs that the set-up made: elsewhere, members of the group
// that don't go through the proxy may have read them.
type skippedOffsets map[destination]map[string]*readCursor // by partition

// readCursor is how far one partition has been delivered with no gap.
type readCursor struct {
	next int64  // every offset from the first poll's up to this one was delivered
	jump uint64 // the latest poll, if it starts past next
}

// observe follows e, and returns how many commits it judged.
func (c skippedOffsets) observe(e *wire.Event, l *ledger) (commits int) {
	if e.Kind == wire.Setup {
		c[destination{e.Proxy, e.Entity}] = map[string]*readCursor{}
	}
	if !e.Log || e.Op == wire.Publish {
		return 0
	}
	for i := range e.Items {
		item := &e.Items[i]
		log := c[destination{e.Proxy, e.EntityOf(item)}]
		switch cursor := log[item.Partition]; {
		case cursor == nil:
			if log != nil && e.Is(wire.Poll, wire.Request) && l.room(len(log), "partitions") {
				log[item.Partition] = &readCursor{next: item.Offset}
			}
		case e.Is(wire.Poll, wire.Request):
			cursor.poll(e.Seq, item.Offset)
		case e.Is(wire.Deliver, wire.Reply) && e.Reaches() && item.Offset <= cursor.next:
			cursor.next = max(cursor.next, item.Offset+int64(max(item.Count, 1)))
		case e.Is(wire.Settle, wire.Request):
			commits = 1
			cursor.commit(e, item, l)
		}
	}
	return commits
}

func (c *readCursor) poll(seq uint64, offset int64) {
	switch {
	case offset <= c.next:
		c.jump = 0
	case c.jump == 0:
		c.jump = seq
	}
}

func (c *readCursor) commit(e *wire.Event, item *wire.Item, l *ledger) {
	if item.Offset <= c.next {
		return
	}
	l.fail(Finding{
		Summary: fmt.Sprintf("The client committed offset %d of %s, but offset %d was never delivered.", item.Offset, e.Label(item), c.next),
		Cause:   "skipped",
		Events:  evidence(c.jump, e.Seq),
		Advice:  "After an error or a rebalance, go on from the last offset handled or committed, not from the end of the log.",
	})
	c.next = item.Offset
}

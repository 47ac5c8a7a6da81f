package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// maxUnanswered is how many requests one connection may have at the broker.
const maxUnanswered = 1 << 20

// exchange is what a response needs to know of its request.
type exchange struct {
	api         *api
	correlation uint32
	seq         uint64
	op          wire.Op
	node, group string
	entity      string
	clientID    string
	member, txn string
	epoch       int
	outcome     wire.Outcome
	groupKind   groupKind

	items []wire.Item
	parts []partitionItems
	index map[shape.Partition]*partitionItems // made when parts are too many to search

	listsAll         bool // a Metadata request that names no topic
	refusable        bool
	newSession       []fetchPosition // what a Fetch that may open a session asks for
	override         *override       // what a fault puts in the response
	hiddenFromClient bool            // the response is discarded: the request is a duplicate, or the proxy's own
	answered         chan struct{}   // closed at the response to a request that outlives its connection

	next *exchange
}

// partitionItems is one partition of a request, and the items that belong to it.
type partitionItems struct {
	shape.Partition
	from, to int
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (x *exchange) recycle() {
	*x = exchange{items: x.items[:0], parts: x.parts[:0]}
	exchanges.Put(x)
}

// item returns an item for a partition, and makes the first topic the entity.
func (x *exchange) item(topic string, index int32) wire.Item {
	if x.entity == "" {
		x.entity = topic
	}
	item := wire.Item{Partition: strconv.Itoa(int(index))}
	if topic != x.entity {
		item.Entity = topic
	}
	return item
}

// add lists a partition that has one item.
func (x *exchange) add(p shape.Partition, item wire.Item) {
	if x.full() {
		return
	}
	x.items = append(x.items, item)
	x.parts = append(x.parts, partitionItems{p, len(x.items) - 1, len(x.items)})
}

// full reports whether the frame has more than can be listed.
func (x *exchange) full() bool { return len(x.items) > maxItems }

// addTopic lists a whole topic.
func (x *exchange) addTopic(p shape.Partition, name string) {
	item := x.item(name, 0)
	item.Partition = ""
	x.add(p, item)
}

// itemsOf returns the items that the request has for a partition.
func (x *exchange) itemsOf(p shape.Partition) []wire.Item {
	const fewParts = 16
	if len(x.parts) <= fewParts {
		if i := slices.IndexFunc(x.parts, func(q partitionItems) bool { return q.Partition == p }); i >= 0 {
			return x.items[x.parts[i].from:x.parts[i].to]
		}
		return nil
	}
	if x.index == nil {
		x.index = make(map[shape.Partition]*partitionItems, len(x.parts))
		for i := range x.parts {
			x.index[x.parts[i].Partition] = &x.parts[i]
		}
	}
	if q := x.index[p]; q != nil {
		return x.items[q.from:q.to]
	}
	return nil
}

// covered returns the partitions that an action's verb is meant for.
func (x *exchange) covered(a *wire.Action) (partitions []shape.Partition) {
	chosen := slices.Sorted(slices.Values(a.Items))
	for _, p := range x.parts {
		if i, _ := slices.BinarySearch(chosen, p.from); a.Items == nil || i < len(chosen) && chosen[i] < p.to {
			partitions = append(partitions, p.Partition)
		}
	}
	return partitions
}

// describe gives e what both sides of the exchange have in common. A reply may already have an Epoch of its own.
func (x *exchange) describe(e *wire.Event, side wire.Side) {
	e.Op, e.Side, e.Native, e.Ref, e.Log = x.op, side, x.api.name, x.seq, true
	e.Node, e.Group, e.Entity, e.Items = x.node, x.group, x.entity, x.items
	e.Member, e.Txn, e.Epoch, e.Outcome, e.Ordered = x.member, x.txn, cmp.Or(e.Epoch, x.epoch), x.outcome, true
	switch x.op {
	case wire.Settle:
		e.Outcome = wire.Complete
	case wire.Close:
		e.Scope = wire.ScopeGroup
	}
}

// queue holds a connection's unanswered requests, oldest first.
type queue struct {
	mu          sync.Mutex
	first, last *exchange
	length      int
}

func (q *queue) push(x *exchange) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.length++
	if q.length > maxUnanswered {
		return fmt.Errorf("the client is over the limit of %d unanswered requests", maxUnanswered)
	}
	if q.first == nil {
		q.first = x
	} else {
		q.last.next = x
	}
	q.last = x
	return nil
}

// take returns the request that a response answers, or nil. Responses come in
// order, so any request before it gets none.
func (q *queue) take(correlation uint32) *exchange {
	q.mu.Lock()
	defer q.mu.Unlock()
	for x, n := q.first, 1; x != nil; x, n = x.next, n+1 {
		if x.correlation == correlation {
			q.first, q.length = x.next, q.length-n
			return x
		}
	}
	return nil
}

func (q *queue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.first == nil
}

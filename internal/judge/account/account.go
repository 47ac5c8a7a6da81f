// Package account counts what becomes of a run's messages: put in, published,
// delivered, completed, given back, dead-lettered and left.
//
// It counts by what the broker did, and not by what the client was shown. A
// delete that a fault kept from the broker completes nothing, and what is done
// in a transaction counts when that is committed. Queues are followed message by
// message (queue.go), and logs by their offsets (log.go).
package account

import (
	"maps"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/wire"
)

// MaxOpen is how many unfinished messages are followed, and maxEntities how many entities.
const (
	MaxOpen     = 1_000_000
	maxEntities = 100_000
)

// Account follows one run. The zero Account is ready.
type Account struct {
	// Consumed sums the entities that clients consume, and Fed those of them that messages were put in.
	Consumed, Fed Totals
	// PutIn counts the messages put in any entity.
	PutIn int
	// NoCommits is set by the caller, if consumers of logs keep their position outside the broker.
	NoCommits bool
	// OneWay says that a publish has asked for no reply.
	OneWay bool
	// Published counts the messages that clients stored in all entities. Confirmed counts
	// the requests that the broker took, and LastPublish is the Seq of the latest.
	Published, Confirmed int
	LastPublish          uint64
	// Overflowed says that there was more than could be followed, so the counts may be wrong.
	Overflowed bool

	entities map[entityID]*Entity
	order    []*Entity
	logs     map[string]*Entity // by name in lower case
	claimed  map[string]bool    // the same names, of logs whose partitions are claimed
	open     int
	// pending holds the settlements that reached the broker and await its reply, by connection and Seq.
	pending map[uint64]map[uint64]*wire.Event
	// uncommitted holds what each open transaction has done.
	uncommitted map[string][]*wire.Event
}

type entityID struct{ proxy, name string }

// Duty returns the totals that a consumer is responsible for. If messages were put in any entities,
// only those count, because a framework may also have queues for its own use.
func (a *Account) Duty() Totals {
	if a.PutIn > 0 {
		return a.Fed
	}
	return a.Consumed
}

// Entities lists the entities in the order of their first mention.
func (a *Account) Entities() []*Entity { return a.order }

// Observe counts e, which must have been through contract.Tracker.
func (a *Account) Observe(e *wire.Event) {
	switch e.Kind {
	case wire.Setup, wire.Fed:
		a.putIn(e)
	case wire.Released:
		if released := e.Origin; released != nil && released.Side == wire.Request {
			a.arrived(released, e.At)
		}
	case wire.Traffic:
		a.traffic(e)
	}
}

func (a *Account) traffic(e *wire.Event) {
	switch {
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		a.closed(e)
	case e.Op == wire.Deliver:
		a.eachItem(e, func(n *Entity, item *wire.Item, i int) { a.deliver(n, e, item, itemArrives(e, i)) })
	case e.Side == wire.Request:
		a.request(e)
	case e.Origin != nil:
		a.reply(e)
	}
}

func (a *Account) request(e *wire.Event) {
	switch e.Op {
	case wire.Subscribe, wire.Poll:
		a.eachItem(e, func(n *Entity, item *wire.Item, _ int) { n.noteConsumer(e, item) })
	case wire.Claim:
		a.claim(e)
	case wire.Publish, wire.Settle:
		if Publishes(e) {
			a.OneWay = a.OneWay || e.OneWay
			a.eachItem(e, func(n *Entity, _ *wire.Item, _ int) { n.Written, n.Log = true, n.Log || e.Log })
		}
		if e.Op == wire.Settle && e.Log {
			a.eachItem(e, func(n *Entity, item *wire.Item, _ int) { n.tryCommit(item) })
		}
		if !e.Action.Kept() {
			a.arrived(e, e.At)
		}
	}
}

// claim records the logs whose partitions a consumer claims. Such a consumer stores its position in
// the same store as its claims.
func (a *Account) claim(e *wire.Event) {
	for i := range e.Items {
		name := strings.ToLower(e.EntityOf(&e.Items[i]))
		if e.Group == "" || a.claimed[name] || len(a.claimed) >= maxEntities {
			continue
		}
		if a.claimed == nil {
			a.claimed = map[string]bool{}
		}
		a.claimed[name] = true
		if a.logs[name] != nil {
			a.change(a.logs[name], func() { a.logs[name].Commits = true })
		}
	}
}

func (a *Account) deliver(n *Entity, e *wire.Event, item *wire.Item, arrives bool) {
	n.Consumed, n.Polled, n.Log = true, true, e.Log
	if e.Log {
		n.deliverRecords(e, item, arrives)
	} else {
		a.deliverMessage(n, e, item, arrives)
	}
}

func (a *Account) settle(n *Entity, e *wire.Event, item *wire.Item) {
	if e.Log {
		n.commit(item)
	} else {
		a.settleMessage(n, e, item)
	}
}

func (a *Account) putIn(e *wire.Event) {
	a.eachItem(e, func(n *Entity, item *wire.Item, i int) {
		if item.Partition != "" {
			if p := n.partition(item.Partition); e.Kind == wire.Setup {
				p.next, p.committed, p.fetched = item.Offset, item.Offset, item.Offset
			}
		}
		if i > 0 {
			return
		}
		a.PutIn += e.Count
		n.PutIn += e.Count
		if e.Fresh {
			n.Fresh += e.Count
		}
	})
}

// noteConsumer notes a subscription or a poll.
func (n *Entity) noteConsumer(e *wire.Event, item *wire.Item) {
	n.Consumed, n.Log = true, n.Log || e.Log
	if e.Op != wire.Poll {
		return
	}
	n.Polled = true
	if e.Log && item.Partition != "" {
		n.fetch(e, item)
	}
}

// countBelieved counts a completion that the client believes succeeded, and that had no effect at
// the broker.
func (n *Entity) countBelieved(e *wire.Event, item *wire.Item) {
	switch {
	case e.Outcome != wire.Complete:
	case e.Log:
		n.believeCommit(item)
	default:
		n.believeCompleted(item)
	}
}

// eachItem calls visit with each of e's items and its entity. An event with no items has one that is empty.
func (a *Account) eachItem(e *wire.Event, visit func(n *Entity, item *wire.Item, i int)) {
	items := e.Items
	if len(items) == 0 {
		items = noItems
	}
	for i := range items {
		if n := a.entity(e, &items[i]); n != nil {
			a.change(n, func() { visit(n, &items[i], i) })
		}
	}
}

var noItems = []wire.Item{{}}

// change calls apply, which modifies one entity, and updates the totals.
func (a *Account) change(n *Entity, apply func()) {
	wasLog := n.Log
	a.total(n, -1)
	apply()
	if n.Log && !wasLog {
		name := strings.ToLower(n.Name)
		a.logs[name], n.Commits = n, n.Commits || a.claimed[name]
	}
	n.Commits = n.Commits && !a.NoCommits
	a.total(n, 1)
}

func (a *Account) total(n *Entity, sign int) {
	if n.Consumed {
		a.Consumed.add(n, sign)
	}
	if n.Consumed && n.PutIn > 0 {
		a.Fed.add(n, sign)
	}
}

// entity returns the entity of an item, or nil if it names none.
func (a *Account) entity(e *wire.Event, item *wire.Item) *Entity {
	id := entityID{e.Proxy, e.EntityOf(item)}
	known := a.entities[id]
	// A log's position may be kept behind another proxy, in a container that may have the log's name.
	if e.Op == wire.Settle && e.Log && (known == nil || !known.Log) {
		return a.logs[strings.ToLower(id.name)]
	}
	if known != nil || id.name == "" {
		return known
	}
	if len(a.entities) >= maxEntities {
		a.Overflowed = true
		return nil
	}
	if a.entities == nil {
		a.entities, a.logs = map[entityID]*Entity{}, map[string]*Entity{}
	}
	n := &Entity{Proxy: id.proxy, Name: id.name}
	a.entities[id], a.order = n, append(a.order, n)
	return n
}

// Remainder returns Setup events that start a new account with the messages that are left in this
// one.
func (a *Account) Remainder() (events []wire.Event) {
	for _, n := range a.order {
		if n.PutIn == 0 {
			continue
		}
		e := wire.Event{Kind: wire.Setup, Proxy: n.Proxy, Entity: n.Name, Count: n.Owed()}
		for _, name := range slices.Sorted(maps.Keys(n.Partitions)) {
			p := n.Partitions[name]
			if !n.Commits {
				p = &Partition{committed: p.fetched}
			}
			e.Items = append(e.Items, wire.Item{Partition: name, Offset: p.committed})
		}
		events = append(events, e)
	}
	return events
}

// Publishes reports whether e sends messages. A write of a blob or a row is a Publish too, and has none.
func Publishes(e *wire.Event) bool { return e.Is(wire.Publish, wire.Request) && e.Count > 0 }

// itemArrives reports whether one of e's items gets through. Only an answer can be forged in part.
func itemArrives(e *wire.Event, i int) bool {
	partly := e.Action.Verb == wire.Refuse || e.Action.Verb == wire.Fake
	return e.Reaches() || partly && !e.Action.Covers(i)
}

func clone(e *wire.Event) *wire.Event {
	c := *e
	c.Items, c.Origin = slices.Clone(e.Items), nil
	return &c
}

package account

import (
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// A publish or a settlement counts once the broker has taken it: when it arrives if it gets
// no reply, at its reply otherwise, and in a transaction when that is committed.

// arrived handles a request at the moment when it is forwarded to the broker, or dropped.
func (a *Account) arrived(e *wire.Event, now time.Duration) {
	switch {
	case !Publishes(e) && e.Op != wire.Settle:
	case !e.Reaches():
		if e.Op == wire.Settle && (e.OneWay || e.Action.Verb == wire.Fake) {
			a.eachItem(e, func(n *Entity, item *wire.Item, _ int) { n.countBelieved(e, item) })
		}
	case e.OneWay:
		a.countAccepted(e, nil, now)
	case e.Op == wire.Settle:
		if a.pending == nil {
			a.pending = map[uint64]map[uint64]*wire.Event{}
		}
		if a.pending[e.Conn] == nil {
			a.pending[e.Conn] = map[uint64]*wire.Event{}
		}
		if len(a.pending[e.Conn]) < MaxOpen {
			a.pending[e.Conn][e.Seq] = clone(e)
		}
	}
}

func (a *Account) reply(e *wire.Event) {
	delete(a.pending[e.Conn], e.Ref)
	switch request := e.Origin; {
	case e.Op == wire.Transact:
		a.endTransaction(e)
	case e.Op == wire.Renew && !e.Forged && !e.Refused():
		a.eachItem(e, func(n *Entity, item *wire.Item, _ int) { n.renew(item) })
	case !Publishes(request) && e.Op != wire.Settle:
	case !e.Forged || request.Action.Items != nil: // a fault may answer for some items only
		a.countAccepted(request, e, e.At)
	}
}

// closed counts as done the settlements that reached the broker and were never answered. If one
// failed, its message is redelivered and counts as unfinished again.
func (a *Account) closed(e *wire.Event) {
	for _, seq := range slices.Sorted(maps.Keys(a.pending[e.Conn])) {
		a.countAccepted(a.pending[e.Conn][seq], nil, e.At)
	}
	delete(a.pending, e.Conn)
}

// countAccepted counts the items of a publish or a settlement that the broker took. reply is nil if there was none.
func (a *Account) countAccepted(request, reply *wire.Event, now time.Duration) {
	taken := *request
	taken.At = now
	if !request.Reaches() || request.Refused() || reply != nil && reply.Refused() {
		taken.Items, taken.Count = acceptedItems(request, reply), 0
		if len(taken.Items) == 0 {
			return
		}
	}
	if reply != nil && request.Log && request.Op == wire.Publish && a.isResend(reply) {
		a.LastPublish = max(a.LastPublish, request.Seq)
		a.Confirmed++
		return
	}
	if taken.Txn == "" {
		a.apply(&taken)
		return
	}
	if a.uncommitted == nil {
		a.uncommitted = map[string][]*wire.Event{}
	}
	a.Overflowed = a.Overflowed || len(a.uncommitted[taken.Txn]) >= MaxOpen
	if !a.Overflowed {
		a.uncommitted[taken.Txn] = append(a.uncommitted[taken.Txn], clone(&taken))
	}
}

func acceptedItems(request, reply *wire.Event) (items []wire.Item) {
	for i, item := range request.Items {
		refusal := item.Refusal
		if reply != nil && refusal == wire.Accepted {
			refusal = reply.Refusal
			if i < len(reply.Items) {
				refusal, _ = reply.RefusalOf(&reply.Items[i])
			}
		}
		if refusal == wire.Accepted && itemArrives(request, i) {
			items = append(items, item)
		}
	}
	return items
}

func (a *Account) endTransaction(e *wire.Event) {
	if e.Forged || e.Refused() {
		return
	}
	if e.Origin.Outcome == wire.Complete {
		for _, done := range a.uncommitted[e.Txn] {
			a.apply(done)
		}
	}
	delete(a.uncommitted, e.Txn)
}

func (a *Account) apply(e *wire.Event) {
	if e.Op == wire.Settle {
		a.eachItem(e, func(n *Entity, item *wire.Item, _ int) { a.settle(n, e, item) })
		return
	}
	a.LastPublish = max(a.LastPublish, e.Seq)
	a.Confirmed++
	a.eachItem(e, func(n *Entity, item *wire.Item, _ int) {
		count := max(1, item.Count)
		if len(e.Items) <= 1 {
			count = max(count, e.Count)
		}
		n.Published += count
		a.Published += count
	})
}

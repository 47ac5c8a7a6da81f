package account

import (
	"cmp"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// remembered is the minimum number of a queue's finished messages that are recognised if they are
// redelivered.
const remembered = 1 << 15

// queue holds the messages of a queue that have been delivered, by their id.
type queue struct {
	open map[string]message
	// finished holds the latest finished messages, and older those before them.
	finished, older map[string]state
	// locks gives the message of each lock, for a settlement that names only that.
	locks map[string]string
}

type message struct {
	lock      string
	until     time.Duration // when its lock ends, or 0 if it is not known to
	givenBack int
	believed  bool // it counts under Believed
	returned  bool // it counts under Returned
}

// state is how a message was finished.
type state uint8

const (
	completed state = iota + 1
	deadLettered
	deferred
	destroyed
)

func (n *Entity) counter(s state) *int {
	switch s {
	case deadLettered:
		return &n.DeadLettered
	case deferred:
		return &n.Deferred
	case destroyed:
		return &n.Destroyed
	default:
		return &n.Completed
	}
}

func (a *Account) deliverMessage(n *Entity, e *wire.Event, item *wire.Item, arrives bool) {
	q, id := &n.queue, cmp.Or(item.Message, item.Digest, item.Lock)
	if q.open == nil {
		q.open, q.finished, q.locks = map[string]message{}, map[string]state{}, map[string]string{}
	}
	if item.Partition != "" {
		n.partition(item.Partition)
	}
	m, open := q.open[id]
	if was := q.reopen(id); was != 0 {
		*n.counter(was)--
	} else if !open {
		n.Delivered++
	}
	a.forget(n, id)
	switch {
	case e.OneWay && arrives:
		n.finish(id, completed)
	case e.OneWay:
		n.finish(id, destroyed)
	case a.open >= MaxOpen:
		a.Overflowed = true
	default:
		a.open++
		m = message{lock: item.Lock, givenBack: m.givenBack}
		if !item.Fixed && item.Until > 0 {
			m.until = item.Until + item.Slack
		}
		q.open[id], q.locks[item.Lock] = m, id
	}
}

func (a *Account) settleMessage(n *Entity, e *wire.Event, item *wire.Item) {
	id, m, open := n.queue.find(item)
	if !open {
		return
	}
	// Nobody answers a one-way settlement, so only the time shows that it came too late.
	if e.OneWay && m.until > 0 && e.At > m.until {
		n.countBelieved(e, item)
		return
	}
	switch e.Outcome {
	case wire.Abandon, wire.Release:
		n.GivenBack++
		m.givenBack++
		if m.givenBack > 1 && !m.returned {
			m.returned = true
			n.Returned++
		}
		n.queue.open[id] = m
		return
	case wire.DeadLetter:
		n.finish(id, deadLettered)
	case wire.Defer:
		n.finish(id, deferred)
	default:
		n.finish(id, completed)
	}
	a.forget(n, id)
}

// find returns the open message that an item names, by its id or by its lock.
func (q *queue) find(item *wire.Item) (id string, m message, open bool) {
	id = item.Message
	_, open = q.open[id]
	if !open && item.Lock != "" {
		id = q.locks[item.Lock]
	}
	m, open = q.open[id]
	return id, m, open
}

func (n *Entity) believeCompleted(item *wire.Item) {
	id, m, open := n.queue.find(item)
	if !open || m.believed {
		return
	}
	m.believed = true
	n.Believed++
	if m.until == 0 && !m.returned { // with no lock to lapse, the broker will not deliver it again
		m.returned = true
		n.Returned++
	}
	n.queue.open[id] = m
}

// renew records a lock's new expiry and its new name.
func (n *Entity) renew(item *wire.Item) {
	q := &n.queue
	id, m, open := q.find(item)
	if !open {
		return
	}
	m.until = item.Until + item.Slack
	if item.Next != "" {
		delete(q.locks, m.lock)
		m.lock, q.locks[item.Next] = item.Next, id
	}
	q.open[id] = m
}

// forget takes a message out of the open ones, if it is there.
func (a *Account) forget(n *Entity, id string) {
	m, open := n.queue.open[id]
	if !open {
		return
	}
	a.open--
	if m.returned {
		n.Returned--
	}
	if m.believed {
		n.Believed--
	}
	delete(n.queue.open, id)
	delete(n.queue.locks, m.lock)
}

func (n *Entity) finish(id string, s state) {
	*n.counter(s)++
	q := &n.queue
	if len(q.finished) >= remembered {
		q.older, q.finished = q.finished, map[string]state{}
	}
	if id != "" {
		q.finished[id] = s
	}
}

// reopen forgets that a message was finished, and returns how it was, or 0.
func (q *queue) reopen(id string) state {
	was := cmp.Or(q.finished[id], q.older[id])
	delete(q.finished, id)
	delete(q.older, id)
	return was
}

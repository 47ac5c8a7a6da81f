package servicebus

import (
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// Limits on what a namespace holds.
const (
	maxStored     = 1 << 30 // bytes of messages and session state
	maxEntities   = 10000   // queues, subscriptions and hubs
	maxPartitions = 1024
)

// namespace holds the entities. mu guards it, all that it leads to, and the server.
type namespace struct {
	Options
	mu      sync.Mutex
	queues  map[queueName]*queue
	hubs    map[string]*hub
	replies map[*server.Link]*replyLink
	clients map[server.ConnectionID]*client
	timers  map[*timer]struct{}
	stored  int
}

type queueName struct{ entity, subscription string }

func newNamespace(o Options) *namespace {
	return &namespace{
		Options: o, queues: map[queueName]*queue{}, hubs: map[string]*hub{},
		replies: map[*server.Link]*replyLink{}, timers: map[*timer]struct{}{},
		clients: map[server.ConnectionID]*client{},
	}
}

func (ns *namespace) attach(l *server.Link) {
	if err := ns.route(l); err != nil {
		l.Detach(err)
	}
}

func (ns *namespace) route(l *server.Link) error {
	a, err := parseAddress(l.Address)
	switch {
	case err != nil:
		return err
	case ns.clientOf(l).expired(l, time.Now()):
		return errTokenExpired
	case a.management:
		ns.attachManagement(l, a)
		return nil
	case !l.Outgoing:
		return ns.attachPublisher(l, a)
	case a.partition != "":
		return ns.attachReader(l, a)
	}
	q, err := ns.queue(a)
	if err != nil {
		return err
	}
	if len(q.subscriptions) > 0 {
		return server.Errorf(server.NotAllowed, "%q is a topic; receive from one of its subscriptions", a.entity)
	}
	return q.attach(l)
}

// queue returns the queue, topic, subscription or dead-letter queue at an
// address, and makes it on first use.
func (ns *namespace) queue(a address) (*queue, error) {
	if ns.hubs[a.entity] != nil {
		return nil, server.Errorf(server.NotAllowed, "%q is an event hub, not a queue or a topic", a.entity)
	}
	if a.entity == "" {
		return nil, server.Errorf(server.NotFound, "the request names no entity")
	}
	name := queueName{a.entity, a.subscription}
	if ns.queues[name] == nil {
		if err := ns.addQueue(name); err != nil {
			return nil, err
		}
	}
	if a.deadLetters {
		return ns.queues[name].deadLetters, nil
	}
	return ns.queues[name], nil
}

func (ns *namespace) addQueue(name queueName) error {
	if err := ns.admitEntity(); err != nil {
		return err
	}
	q := newQueue(ns, new(int64))
	if name.subscription != "" {
		topic, err := ns.queue(address{entity: name.entity})
		if err != nil {
			return err
		}
		q.lastSequence = topic.lastSequence
		topic.subscriptions = append(topic.subscriptions, q)
	}
	q.deadLetters = newQueue(ns, q.lastSequence)
	ns.queues[name] = q
	return nil
}

func (ns *namespace) admitEntity() error {
	if len(ns.queues)+len(ns.hubs) >= maxEntities {
		return server.Errorf(server.LimitExceeded, "the local broker is at its limit of %d entities", maxEntities)
	}
	return nil
}

// admit says whether there is room for messages.
func (ns *namespace) admit(messages ...amqp10.Message) error {
	size := 0
	for _, m := range messages {
		size += footprint(m)
	}
	return ns.admitBytes(size)
}

func (ns *namespace) admitBytes(size int) error {
	if ns.stored+size > maxStored {
		return server.Errorf(server.LimitExceeded, "the local broker is at its limit of %d stored bytes", maxStored)
	}
	return nil
}

// footprint is roughly the memory that a stored message takes.
func footprint(m amqp10.Message) int {
	const bookkeeping = 400
	return bookkeeping + m.Annotations.Size() + m.Properties.Size() + m.ApplicationProperties.Size() + len(m.Rest)
}

// timer runs a function under the namespace's lock. Once stopped, it never does.
type timer struct {
	ns    *namespace
	clock *time.Timer
}

func (ns *namespace) at(when time.Time, do func()) *timer {
	t := &timer{ns: ns}
	ns.timers[t] = struct{}{}
	t.clock = time.AfterFunc(time.Until(when), func() {
		ns.mu.Lock()
		defer ns.mu.Unlock()
		if _, pending := ns.timers[t]; pending {
			t.stop()
			do()
		}
	})
	return t
}

func (t *timer) stop() {
	if t != nil {
		t.clock.Stop()
		delete(t.ns.timers, t)
	}
}

func (ns *namespace) close() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for t := range ns.timers {
		t.stop()
	}
}

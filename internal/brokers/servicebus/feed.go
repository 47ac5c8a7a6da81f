package servicebus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers"
)

// defaultSession is the session of fed messages that name none, when the only
// receivers are waiting for any session.
const defaultSession = "skewproxy"

// Fill makes a queue, a subscription or, if the setup has partitions, an event hub.
func (b *broker) Fill(ctx context.Context, setup brokers.Setup) error {
	b.ns.mu.Lock()
	defer b.ns.mu.Unlock()
	a, err := parseAddress(setup.Entity)
	if err == nil && setup.Partitions > 0 {
		_, err = b.ns.hub(a.entity, setup.Partitions)
	}
	if err == nil {
		err = b.ns.feed(ctx, a, setup.Messages, setup.Message)
	}
	if err != nil {
		return fmt.Errorf("fill %q: %w", setup.Entity, err)
	}
	return nil
}

// Feed puts messages in a queue, a topic, one subscription or an event hub.
func (b *broker) Feed(ctx context.Context, entity string, messages []brokers.Message) error {
	b.ns.mu.Lock()
	defer b.ns.mu.Unlock()
	a, err := parseAddress(entity)
	if err == nil {
		err = b.ns.feed(ctx, a, len(messages), func(i int) brokers.Message { return messages[i] })
	}
	if err != nil {
		return fmt.Errorf("feed %q: %w", entity, err)
	}
	return nil
}

func (ns *namespace) feed(ctx context.Context, a address, count int, message func(i int) brokers.Message) error {
	store, err := ns.storeAt(a)
	for i := 0; i < count && err == nil; i++ {
		fed := message(i)
		m := compose(fed)
		if err = errors.Join(ctx.Err(), ns.admit(m)); err == nil {
			err = store(m, fed.Partition)
		}
	}
	return err
}

// storeAt returns the function that stores a message at an address, in a partition
// or a session that may be left empty.
func (ns *namespace) storeAt(a address) (func(m amqp10.Message, partition string) error, error) {
	if h := ns.hubs[a.entity]; h != nil {
		return func(m amqp10.Message, id string) error {
			if id == "" {
				h.nextPartition().append(m)
				return nil
			}
			p, err := ns.partition(a.entity, id)
			if err == nil {
				p.append(m)
			}
			return err
		}, nil
	}
	q, err := ns.queue(a)
	if err != nil {
		return nil, err
	}
	sessions, turn := q.sessionsToFeed(), 0
	return func(m amqp10.Message, session string) error {
		if session = cmp.Or(session, sessions[turn%len(sessions)]); session != "" {
			m.Properties = m.Properties.With(amqp10.PropertiesGroupID, amqp10.String(session))
		}
		turn++
		q.publish(m)
		return nil
	}, nil
}

// sessionsToFeed lists the sessions in which q's receivers would get a message.
// It is the empty session unless they all receive by session.
func (q *queue) sessionsToFeed() []string {
	switch {
	case len(q.receivers) > len(q.sessions):
	case len(q.sessions) > 0:
		return slices.Sorted(maps.Keys(q.sessions))
	case len(q.waiters) > 0:
		return []string{defaultSession}
	}
	return []string{""}
}

// compose turns a message to feed into the one that an SDK would have sent.
func compose(fed brokers.Message) amqp10.Message {
	m := amqp10.Message{Rest: amqp10.DataBody(fed.Body)}
	var properties amqp10.Fields
	if fed.ID != "" {
		properties[amqp10.PropertiesMessageID] = amqp10.String(fed.ID)
	}
	if fed.Key != "" {
		m.Annotations = amqp10.Map(amqp10.Symbol(amqp10.PartitionKey), amqp10.String(fed.Key))
	}
	for _, name := range slices.Sorted(maps.Keys(fed.Headers)) {
		if strings.EqualFold(name, "content-type") {
			properties[amqp10.PropertiesContentType] = amqp10.Symbol(fed.Headers[name])
		} else {
			m.ApplicationProperties = m.ApplicationProperties.Put(amqp10.String(name), amqp10.String(fed.Headers[name]))
		}
	}
	m.Properties = amqp10.Compose(amqp10.Properties, properties)
	return m
}

package servicebus

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Audit reads back an event hub, a queue or a topic. Locked, deferred, scheduled
// and dead-lettered messages count. A topic holds, once each, the messages that
// any of its subscriptions holds.
func (b *broker) Audit(_ context.Context, entity string, visit func(brokers.Stored)) error {
	found, err := b.ns.audit(entity)
	for _, stored := range found {
		visit(stored)
	}
	return err
}

func (ns *namespace) audit(entity string) ([]brokers.Stored, error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	a, err := parseAddress(entity)
	if err != nil || a.management {
		return nil, fmt.Errorf("%q is no queue, topic or hub: %w", entity, brokers.ErrNoAudit)
	}
	if h := ns.hubs[a.entity]; h != nil {
		return h.audit(), nil
	}
	if q := ns.queues[queueName{a.entity, a.subscription}]; q != nil {
		return q.audit()
	}
	return nil, nil
}

func (h *hub) audit() (found []brokers.Stored) {
	for i, p := range h.partitions {
		for sequence, e := range p.events {
			found = append(found, brokers.Stored{Partition: strconv.Itoa(i), Offset: int64(sequence), Body: body(e.Message), Key: e.Key()})
		}
	}
	return found
}

func (q *queue) audit() (found []brokers.Stored, err error) {
	messages := map[int64]*message{}
	for _, part := range append([]*queue{q}, q.subscriptions...) {
		if part.discarded {
			return nil, fmt.Errorf("a message has expired or was cancelled, so %w", brokers.ErrNoAudit)
		}
		maps.Copy(messages, part.messages)
		maps.Copy(messages, part.deadLetters.messages)
	}
	for _, m := range slices.SortedFunc(maps.Values(messages), bySequence) {
		found = append(found, brokers.Stored{Partition: m.session, Body: body(m.Message), Key: m.key})
	}
	return found, nil
}

func body(m amqp10.Message) []byte { return bytes.Join(m.BodyParts(), nil) }

package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Audit implements brokers.Auditor. It gets each message without acknowledging it,
// and closing the channel puts them all back in their order.
func (b *broker) Audit(ctx context.Context, queue string, visit func(brokers.Stored)) error {
	if err := b.checkAuditable(ctx, queue); err != nil {
		return err
	}
	return b.withChannel(ctx, func(ch *amqp.Channel) error {
		state, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		if err != nil {
			return fmt.Errorf("%w: %w", brokers.ErrNoAudit, err)
		}
		if state.Consumers > 0 {
			return fmt.Errorf("%w: the queue has consumers, which may hold some of its messages", brokers.ErrNoAudit)
		}
		return readQueue(ch, queue, visit)
	})
}

// readQueue stops at the messages that were there when it began, as a publisher may still be running.
func readQueue(ch *amqp.Channel, queue string, visit func(brokers.Stored)) error {
	for left := -1; left != 0; left-- {
		m, found, err := ch.Get(queue, false)
		if !found {
			return err
		}
		if left < 0 {
			left = 1 + int(m.MessageCount)
		}
		stored := brokers.Stored{Body: m.Body}
		if m.MessageId != "" {
			stored.Key = []byte(m.MessageId)
		}
		visit(stored)
	}
	return nil
}

// checkAuditable refuses an exchange, whose messages may be in any number of queues,
// and a queue that need not hold what was published to it, in that order.
func (b *broker) checkAuditable(ctx context.Context, name string) error {
	path := url.PathEscape(b.vhost) + "/" + url.PathEscape(name)
	if err := b.node.admin.call(ctx, http.MethodGet, "exchanges/"+path, nil); err == nil {
		return fmt.Errorf("%w: it is an exchange", brokers.ErrNoAudit)
	} else if !errors.Is(err, errNotFound) {
		return err
	}
	var queue struct {
		Type      string
		Arguments object
	}
	if err := b.node.admin.get(ctx, "queues/"+path, &queue); errors.Is(err, errNotFound) {
		return fmt.Errorf("%w: there is no such queue", brokers.ErrNoAudit)
	} else if err != nil {
		return err
	}
	if queue.Type == "stream" {
		return fmt.Errorf("%w: it is a stream", brokers.ErrNoAudit)
	}
	for _, argument := range []string{"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-max-priority"} {
		if queue.Arguments[argument] != nil {
			return fmt.Errorf("%w: with %s, the queue itself drops or reorders messages", brokers.ErrNoAudit, argument)
		}
	}
	return nil
}

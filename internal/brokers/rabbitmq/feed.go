package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// feedBatch is how many messages are left unconfirmed at a time.
const feedBatch = 1000

// Fill declares a queue, which is durable and classic unless the setup says otherwise, and publishes to it.
func (b *broker) Fill(ctx context.Context, setup brokers.Setup) error {
	if setup.Partitions > 0 || setup.Session != "" {
		return errors.New("a RabbitMQ queue has no partitions and no sessions")
	}
	err := b.withChannel(ctx, func(ch *amqp.Channel) error {
		err := declare(ch, setup.Entity, setup.Topology)
		for from := 0; from < setup.Messages && err == nil; from += feedBatch {
			batch := make([]brokers.Message, min(feedBatch, setup.Messages-from))
			for i := range batch {
				batch[i] = setup.Message(from + i)
			}
			err = publish(ctx, ch, setup.Entity, batch)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("fill queue %q: %w", setup.Entity, err)
	}
	return nil
}

// Feed implements brokers.Feeder. It declares nothing, so the queue may have any
// arguments, and may be exclusive to a client.
func (b *broker) Feed(ctx context.Context, queue string, messages []brokers.Message) error {
	err := b.withChannel(ctx, func(ch *amqp.Channel) error {
		returned := ch.NotifyReturn(make(chan amqp.Return, feedBatch))
		for batch := range slices.Chunk(messages, feedBatch) {
			if err := publish(ctx, ch, queue, batch); err != nil {
				return err
			}
			if len(returned) > 0 { // a return comes before its confirm
				return errors.New("there is no such queue")
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("feed queue %q: %w", queue, err)
	}
	return nil
}

// publish sends messages through the default exchange, and waits for their confirms.
func publish(ctx context.Context, ch *amqp.Channel, queue string, messages []brokers.Message) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, m := range messages {
		const mandatory = true
		var err error
		if confirms[i], err = ch.PublishWithDeferredConfirmWithContext(ctx, "", cmp.Or(m.Key, queue), mandatory, false, publishing(queue, m)); err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if stored, err := confirm.WaitContext(ctx); !stored {
			return errors.Join(errors.New("RabbitMQ refused a message; the queue may be full"), err)
		}
	}
	return nil
}

// publishing gives a message its properties. One with a key has that as its routing
// key, and reaches the queue by the BCC header, which RabbitMQ removes.
func publishing(queue string, m brokers.Message) amqp.Publishing {
	p := amqp.Publishing{MessageId: m.ID, Body: m.Body, Headers: amqp.Table{}}
	for name, value := range m.Headers {
		if strings.EqualFold(name, "content-type") {
			p.ContentType = value
		} else {
			p.Headers[name] = value
		}
	}
	if m.Key != "" {
		p.Headers["BCC"] = []any{queue}
	}
	return p
}

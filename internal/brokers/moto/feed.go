package moto

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// maxBatchBytes keeps the bodies of a batch well within what SQS takes.
const maxBatchBytes = 128 << 10

// Fill makes the queue and sends its messages. A name that ends in .fifo makes a FIFO queue.
func (a account) Fill(ctx context.Context, setup brokers.Setup) error {
	var err error
	switch {
	case !queueName.MatchString(setup.Entity):
		err = errors.New("a name in SQS is up to 80 letters, digits, hyphens and underscores, and may end in .fifo")
	case setup.Partitions > 0:
		err = errors.New("an SQS queue has no partitions")
	default:
		err = a.create(ctx, setup.Entity)
	}
	if err == nil {
		err = a.send(ctx, setup.Entity, setup.Messages, func(i int) message { return compose(setup.Entity, setup.Message(i)) })
	}
	if err != nil {
		return fmt.Errorf("fill the queue %q: %w", setup.Entity, err)
	}
	return nil
}

// Feed implements brokers.Feeder.
func (a account) Feed(ctx context.Context, queue string, messages []brokers.Message) error {
	if err := a.send(ctx, queue, len(messages), func(i int) message { return compose(queue, messages[i]) }); err != nil {
		return fmt.Errorf("feed the queue %q: %w", queue, err)
	}
	return nil
}

// message is a message as a receive gives it.
type message struct {
	Body, ReceiptHandle string
	Attributes          struct {
		Group string `json:"MessageGroupId"`
	}
	MessageAttributes object
}

// compose turns headers into message attributes. On a FIFO queue, a key chooses the message group.
func compose(queue string, from brokers.Message) message {
	m := message{Body: string(from.Body), MessageAttributes: object{}}
	m.Attributes.Group = from.Partition
	if isFIFO(queue) {
		m.Attributes.Group = cmp.Or(from.Partition, from.Key, "skewproxy")
	}
	for name, value := range from.Headers {
		m.MessageAttributes[name] = object{"DataType": "String", "StringValue": value}
	}
	return m
}

// send sends count messages in their order, in as few batches as fit.
func (a account) send(ctx context.Context, queue string, count int, at func(i int) message) error {
	for next := 0; next < count; {
		var entries []object
		for size := 0; next < count && len(entries) < batchSize; next++ {
			m := at(next)
			if size += len(m.Body); size > maxBatchBytes && len(entries) > 0 {
				break
			}
			entries = append(entries, m.entry(len(entries), isFIFO(queue)))
		}
		if err := a.call(ctx, "SendMessageBatch", object{"QueueUrl": a.queueURL(queue), "Entries": entries}); err != nil {
			return err
		}
	}
	return nil
}

func (m message) entry(index int, fifo bool) object {
	entry := object{"Id": strconv.Itoa(index), "MessageBody": m.Body}
	if len(m.MessageAttributes) > 0 {
		entry["MessageAttributes"] = m.MessageAttributes
	}
	if m.Attributes.Group != "" {
		entry["MessageGroupId"] = m.Attributes.Group
	}
	if fifo {
		entry["MessageDeduplicationId"] = rand.Text()
	}
	return entry
}

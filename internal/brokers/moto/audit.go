package moto

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// auditVisibility is how many seconds an audit has to read a queue.
const auditVisibility = 120

// Audit implements brokers.Auditor. SQS can't peek, so it receives every message
// and then makes them visible again.
func (a account) Audit(ctx context.Context, queue string, visit func(brokers.Stored)) error {
	count, err := a.countVisible(ctx, queue)
	if err != nil {
		return err
	}
	r := reading{account: a, queue: queue}
	if err := errors.Join(r.read(ctx, count), r.restore(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	for _, m := range r.messages {
		stored := brokers.Stored{Body: []byte(m.Body), Partition: m.Attributes.Group}
		if stored.Partition != "" {
			stored.Key = []byte(stored.Partition)
		}
		visit(stored)
	}
	return nil
}

// countVisible returns how many messages a queue holds, if a receive can get them all.
func (a account) countVisible(ctx context.Context, queue string) (int, error) {
	var answer struct {
		Attributes struct {
			Visible  int `json:"ApproximateNumberOfMessages,string"`
			InFlight int `json:"ApproximateNumberOfMessagesNotVisible,string"`
			Delayed  int `json:"ApproximateNumberOfMessagesDelayed,string"`
		}
	}
	err := a.ask(ctx, "GetQueueAttributes", object{"QueueUrl": a.queueURL(queue), "AttributeNames": []string{"All"}}, &answer)
	if errors.Is(err, errNoQueue) {
		return 0, fmt.Errorf("%w: %w", brokers.ErrNoAudit, err)
	} else if answer.Attributes.InFlight+answer.Attributes.Delayed > 0 {
		return 0, fmt.Errorf("%w: some of its messages are in flight or delayed", brokers.ErrNoAudit)
	}
	return answer.Attributes.Visible, err
}

// reading is the messages that an audit has taken from a queue.
type reading struct {
	account
	queue    string
	messages []message
	// deleted is how many of the first messages had to be deleted. A FIFO queue gives
	// no more of a group while ten of its messages are in flight.
	deleted int
}

func (r *reading) read(ctx context.Context, count int) error {
	for len(r.messages) < count {
		var answer struct{ Messages []message }
		err := r.ask(ctx, "ReceiveMessage", object{
			"QueueUrl": r.queueURL(r.queue), "MaxNumberOfMessages": batchSize, "WaitTimeSeconds": 0, "VisibilityTimeout": auditVisibility,
			"AttributeNames": []string{"All"}, "MessageAttributeNames": []string{"All"},
		}, &answer)
		r.messages = append(r.messages, answer.Messages...)
		switch {
		case err != nil || len(answer.Messages) > 0:
		case isFIFO(r.queue) && r.deleted < len(r.messages):
			err = r.deleteHeld(ctx)
		default:
			err = fmt.Errorf("%w: a consumer is taking its messages", brokers.ErrNoAudit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restore gives the messages back. Once some are deleted, all are sent again, which keeps their order.
func (r *reading) restore(ctx context.Context) error {
	if r.deleted == 0 {
		return r.forHeld(ctx, "ChangeMessageVisibilityBatch", object{"VisibilityTimeout": 0})
	}
	if err := r.deleteHeld(ctx); err != nil {
		return err
	}
	return r.send(ctx, r.queue, len(r.messages), func(i int) message { return r.messages[i] })
}

func (r *reading) deleteHeld(ctx context.Context) error {
	err := r.forHeld(ctx, "DeleteMessageBatch", nil)
	r.deleted = len(r.messages)
	return err
}

// forHeld makes a batch request for the messages that are in flight. Each entry also gets the given fields.
func (r *reading) forHeld(ctx context.Context, action string, fields object) error {
	for batch := range slices.Chunk(r.messages[r.deleted:], batchSize) {
		entries := make([]object, len(batch))
		for i, m := range batch {
			entries[i] = object{"Id": strconv.Itoa(i), "ReceiptHandle": m.ReceiptHandle}
			maps.Copy(entries[i], fields)
		}
		if err := r.call(ctx, action, object{"QueueUrl": r.queueURL(r.queue), "Entries": entries}); err != nil {
			return err
		}
	}
	return nil
}

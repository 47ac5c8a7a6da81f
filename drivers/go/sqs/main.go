// The driver of the AWS SDK for Go, on SQS.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
	"github.com/skewproxy/skewproxy/drivers/go/internal/visibility"
)

// The fragile strategies that only SQS allows.
const (
	ignoresFailed = "ignores-failed" // takes a batch's status 200 for the success of every entry
	freshDedupID  = "fresh-dedup-id" // gives each attempt at a send its own deduplication id
)

const longPoll = 2 * time.Second

func main() {
	visibility.Main(visibility.SDK{
		Name:       "aws-sdk-go-v2/sqs",
		Module:     "github.com/aws/aws-sdk-go-v2/service/sqs",
		Calls:      map[string]string{"publish": "SendMessage", "poll": "ReceiveMessage", "renew": "ChangeMessageVisibility", "settle": "DeleteMessage"},
		Wait:       longPoll,
		Options:    map[string]string{"batch": "false"}, // whether to send and delete with the batch calls
		Strategies: []string{ignoresFailed, freshDedupID},
		Open:       open,
	})
}

type queue struct {
	client         *sqs.Client
	name, strategy string
	url            *string
	visibility     int32
	batch          bool
}

func open(ctx context.Context, d *contract.Driver) (visibility.Queue, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	q := &queue{
		name: d.Entity, strategy: d.Options["strategy"], batch: d.Options["batch"] == "true",
		visibility: int32(d.Duration("visibility").Seconds()),
	}
	if d.Options["retry"] == "false" || q.strategy == freshDedupID {
		cfg.RetryMaxAttempts = 1
	}
	q.client = sqs.NewFromConfig(cfg)
	found, err := q.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.name})
	if err != nil {
		return nil, err
	}
	q.url = found.QueueUrl
	return q, nil
}

func (q *queue) Send(ctx context.Context, body string) error {
	if q.strategy != freshDedupID {
		return q.send(ctx, body, body)
	}
	if q.send(ctx, body, rand.Text()) == nil {
		return nil
	}
	return q.send(ctx, body, rand.Text())
}

func (q *queue) send(ctx context.Context, body, dedupID string) error {
	var group, dedup *string
	if strings.HasSuffix(q.name, ".fifo") {
		group, dedup = new("all"), &dedupID
	}
	if !q.batch {
		_, err := q.client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: q.url, MessageBody: &body, MessageGroupId: group, MessageDeduplicationId: dedup})
		return err
	}
	out, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: []types.SendMessageBatchRequestEntry{
		{Id: new("0"), MessageBody: &body, MessageGroupId: group, MessageDeduplicationId: dedup},
	}})
	if err != nil {
		return err
	}
	return q.entryError(out.Failed)
}

func (q *queue) entryError(failed []types.BatchResultErrorEntry) error {
	if len(failed) == 0 || q.strategy == ignoresFailed {
		return nil
	}
	return fmt.Errorf("the entry failed with %s", *failed[0].Code)
}

func (q *queue) Receive(ctx context.Context, most int) (messages []visibility.Message, err error) {
	const count = types.MessageSystemAttributeNameApproximateReceiveCount
	out, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: q.url, MaxNumberOfMessages: int32(most), VisibilityTimeout: q.visibility, WaitTimeSeconds: int32(longPoll.Seconds()),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{count},
	})
	if err != nil {
		return nil, err
	}
	for _, m := range out.Messages {
		deliveries, _ := strconv.Atoi(m.Attributes[string(count)])
		messages = append(messages, visibility.Message{ID: *m.MessageId, Body: *m.Body, Receipt: *m.ReceiptHandle, Deliveries: deliveries})
	}
	return messages, nil
}

func (q *queue) Extend(ctx context.Context, m visibility.Message) (visibility.Message, error) {
	_, err := q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: q.url, ReceiptHandle: &m.Receipt, VisibilityTimeout: q.visibility})
	return m, err
}

func (q *queue) Delete(ctx context.Context, m visibility.Message) error {
	if !q.batch {
		_, err := q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: q.url, ReceiptHandle: &m.Receipt})
		return err
	}
	out, err := q.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: []types.DeleteMessageBatchRequestEntry{
		{Id: new("0"), ReceiptHandle: &m.Receipt},
	}})
	if err != nil {
		return err
	}
	return q.entryError(out.Failed)
}

func (q *queue) CopyAside(ctx context.Context, m visibility.Message) error {
	poison, err := q.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new(strings.TrimSuffix(q.name, ".fifo") + "-poison")})
	if err != nil {
		return err
	}
	_, err = q.client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: poison.QueueUrl, MessageBody: &m.Body})
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// sqsQueue turns the SDK's retries off, so that it sees each error.
type sqsQueue struct {
	*contract.Driver
	client     *sqs.Client
	url        *string // nil until it is looked up
	visibility time.Duration
	batch      bool // whether to send and delete with the batch calls
}

func openSQS(d *contract.Driver, _ *troubles) (broker, error) {
	// The credentials come from the environment, and never from a cloud's metadata service.
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithRetryMaxAttempts(1))
	if err != nil {
		return nil, err
	}
	if os.Getenv("AWS_ENDPOINT_URL_SQS") == "" {
		return nil, errors.New("AWS_ENDPOINT_URL_SQS is not set; run this client under skewproxy")
	}
	return &sqsQueue{Driver: d, client: sqs.NewFromConfig(cfg), visibility: d.Duration("visibility"), batch: d.Options["batch"] == "true"}, nil
}

func (q *sqsQueue) lookUp(ctx context.Context) error {
	if q.url != nil {
		return nil
	}
	return q.Ping(ctx)
}

func (q *sqsQueue) Ping(ctx context.Context) error {
	found, err := q.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.Entity})
	if err == nil {
		q.url = found.QueueUrl
	}
	return err
}

func (q *sqsQueue) Publish(ctx context.Context, body, dedupID string) error {
	if err := q.lookUp(ctx); err != nil {
		return err
	}
	var group, dedup *string
	if strings.HasSuffix(q.Entity, ".fifo") {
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
	return entryError(out.Failed)
}

func (q *sqsQueue) Receive(ctx context.Context) (*message, error) {
	if err := q.lookUp(ctx); err != nil {
		return nil, err
	}
	const count = types.MessageSystemAttributeNameApproximateReceiveCount
	out, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: q.url, MaxNumberOfMessages: 1, VisibilityTimeout: int32(q.visibility.Seconds()), WaitTimeSeconds: int32(pollWait.Seconds()),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{count},
	})
	if err != nil || len(out.Messages) == 0 {
		return nil, err
	}
	m := out.Messages[0]
	deliveries, _ := strconv.Atoi(m.Attributes[string(count)])
	return &message{
		body: *m.Body, deliveries: deliveries, renewEvery: q.visibility / 4,
		complete:  func(ctx context.Context) error { return sqsError(q.delete(ctx, m.ReceiptHandle)) },
		renew:     func(ctx context.Context) error { return q.hide(ctx, m.ReceiptHandle, q.visibility) },
		release:   func(ctx context.Context) error { return q.hide(ctx, m.ReceiptHandle, 0) },
		copyAside: func(ctx context.Context) error { return q.copyAside(ctx, m.Body) },
	}, nil
}

func (q *sqsQueue) hide(ctx context.Context, receipt *string, lasts time.Duration) error {
	_, err := q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: q.url, ReceiptHandle: receipt, VisibilityTimeout: int32(lasts.Seconds())})
	return sqsError(err)
}

func (q *sqsQueue) delete(ctx context.Context, receipt *string) error {
	if !q.batch {
		_, err := q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: q.url, ReceiptHandle: receipt})
		return err
	}
	out, err := q.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: []types.DeleteMessageBatchRequestEntry{
		{Id: new("0"), ReceiptHandle: receipt},
	}})
	if err != nil {
		return err
	}
	return entryError(out.Failed)
}

func (q *sqsQueue) copyAside(ctx context.Context, body *string) error {
	poison, err := q.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new(strings.TrimSuffix(q.Entity, ".fifo") + "-poison")})
	if err != nil {
		return err
	}
	_, err = q.client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: poison.QueueUrl, MessageBody: body})
	return err
}

// Close does nothing, since HTTP holds no state at the broker.
func (*sqsQueue) Close() {}

func entryError(failed []types.BatchResultErrorEntry) error {
	switch {
	case len(failed) == 0:
		return nil
	case *failed[0].Code == "ReceiptHandleIsInvalid":
		return errLockLost
	}
	return fmt.Errorf("the entry failed with %s", *failed[0].Code)
}

func sqsError(err error) error {
	_, invalid := errors.AsType[*types.ReceiptHandleIsInvalid](err)
	_, visible := errors.AsType[*types.MessageNotInflight](err)
	if invalid || visible {
		return errors.Join(errLockLost, err)
	}
	return err
}

package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/queueerror"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// azureQueue turns the SDK's retries off, so that it sees each error.
type azureQueue struct {
	queue, poison *azqueue.QueueClient
	visibility    time.Duration
}

func openAzureQueue(d *contract.Driver, _ *troubles) (broker, error) {
	var options azqueue.ClientOptions
	options.Retry.MaxRetries = -1
	service, err := azqueue.NewServiceClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), &options)
	if err != nil {
		return nil, err
	}
	return &azureQueue{service.NewQueueClient(d.Entity), service.NewQueueClient(d.Entity + "-poison"), d.Duration("visibility")}, nil
}

func (q *azureQueue) Publish(ctx context.Context, body, _ string) error {
	_, err := q.queue.EnqueueMessage(ctx, body, nil)
	return err
}

func (q *azureQueue) Receive(ctx context.Context) (*message, error) {
	out, err := q.queue.DequeueMessage(ctx, &azqueue.DequeueMessageOptions{VisibilityTimeout: new(int32(q.visibility.Seconds()))})
	if err != nil {
		return nil, err
	}
	if len(out.Messages) == 0 {
		contract.Sleep(ctx, pollWait) // the service has no long poll
		return nil, nil
	}
	m := out.Messages[0]
	return &message{
		body: *m.MessageText, deliveries: int(*m.DequeueCount), renewEvery: q.visibility / 4,
		renew:     func(ctx context.Context) error { return q.hide(ctx, m, q.visibility) },
		release:   func(ctx context.Context) error { return q.hide(ctx, m, 0) },
		copyAside: func(ctx context.Context) error { return q.copyAside(ctx, *m.MessageText) },
		complete: func(ctx context.Context) error {
			_, err := q.queue.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
			return azureQueueError(err)
		},
	}, nil
}

// hide changes a message's visibility, and keeps the new receipt in m.
func (q *azureQueue) hide(ctx context.Context, m *azqueue.DequeuedMessage, lasts time.Duration) error {
	out, err := q.queue.UpdateMessage(ctx, *m.MessageID, *m.PopReceipt, *m.MessageText, &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(lasts.Seconds()))})
	if err == nil {
		m.PopReceipt = out.PopReceipt
	}
	return azureQueueError(err)
}

func (q *azureQueue) copyAside(ctx context.Context, body string) error {
	if _, err := q.poison.Create(ctx, nil); err != nil {
		return err
	}
	_, err := q.poison.EnqueueMessage(ctx, body, nil)
	return err
}

func (q *azureQueue) Ping(ctx context.Context) error {
	_, err := q.queue.GetProperties(ctx, nil)
	return err
}

// Close does nothing, since HTTP holds no state at the broker.
func (*azureQueue) Close() {}

func azureQueueError(err error) error {
	if queueerror.HasCode(err, queueerror.MessageNotFound, queueerror.PopReceiptMismatch) {
		return errors.Join(errLockLost, err)
	}
	return err
}

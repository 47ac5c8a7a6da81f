// The driver of the Go SDK for Azure Storage queues.
package main

import (
	"context"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
	"github.com/skewproxy/skewproxy/drivers/go/internal/visibility"
)

func main() {
	visibility.Main(visibility.SDK{
		Name:   "azqueue",
		Module: "github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue",
		Calls:  map[string]string{"publish": "EnqueueMessage", "poll": "DequeueMessages", "renew": "UpdateMessage", "settle": "DeleteMessage"},
		Open:   open,
	})
}

type queue struct {
	client, poison *azqueue.QueueClient
	visibility     int32
}

func open(_ context.Context, d *contract.Driver) (visibility.Queue, error) {
	var options azqueue.ClientOptions
	if d.Options["retry"] == "false" {
		options.Retry.MaxRetries = -1
	}
	service, err := azqueue.NewServiceClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), &options)
	if err != nil {
		return nil, err
	}
	return &queue{
		client: service.NewQueueClient(d.Entity), poison: service.NewQueueClient(d.Entity + "-poison"),
		visibility: int32(d.Duration("visibility").Seconds()),
	}, nil
}

func (q *queue) Send(ctx context.Context, body string) error {
	_, err := q.client.EnqueueMessage(ctx, body, nil)
	return err
}

func (q *queue) Receive(ctx context.Context, most int) (messages []visibility.Message, err error) {
	resp, err := q.client.DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(most)), VisibilityTimeout: &q.visibility})
	for _, m := range resp.Messages {
		messages = append(messages, visibility.Message{
			ID: *m.MessageID, Body: *m.MessageText, Receipt: *m.PopReceipt, Deliveries: int(*m.DequeueCount), Visible: *m.TimeNextVisible,
		})
	}
	return messages, err
}

func (q *queue) Extend(ctx context.Context, m visibility.Message) (visibility.Message, error) {
	resp, err := q.client.UpdateMessage(ctx, m.ID, m.Receipt, m.Body, &azqueue.UpdateMessageOptions{VisibilityTimeout: &q.visibility})
	if err == nil {
		m.Receipt, m.Visible = *resp.PopReceipt, *resp.TimeNextVisible
	}
	return m, err
}

func (q *queue) Delete(ctx context.Context, m visibility.Message) error {
	_, err := q.client.DeleteMessage(ctx, m.ID, m.Receipt, nil)
	return err
}

func (q *queue) CopyAside(ctx context.Context, m visibility.Message) error {
	if _, err := q.poison.Create(ctx, nil); err != nil {
		return err
	}
	_, err := q.poison.EnqueueMessage(ctx, m.Body, nil)
	return err
}

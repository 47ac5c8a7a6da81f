package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const (
	visibilitySeconds = 300
	firstBackOff      = 50 * time.Millisecond
)

// poll receives from a queue for as long as it is allowed to. After an empty or a
// failed receive it waits twice as long as before, up to three intervals.
func (w *worker) poll(ctx context.Context, name string, batch int32, allowed func() bool) {
	queue := w.queues.NewQueueClient(name)
	for backOff := time.Duration(0); waitWhile(ctx, backOff, allowed); {
		got, err := queue.DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{NumberOfMessages: &batch, VisibilityTimeout: new(int32(visibilitySeconds))})
		backOff = min(max(firstBackOff, 2*backOff), 3*w.interval)
		w.report(ctx, "poll", err)
		for _, m := range got.Messages {
			backOff = 0
			w.report(ctx, "settle", w.process(ctx, queue, m))
		}
	}
}

// waitWhile waits, and returns false as soon as ctx ends or allowed says no.
func waitWhile(ctx context.Context, wait time.Duration, allowed func() bool) bool {
	for end := time.Now().Add(wait); ctx.Err() == nil && allowed(); contract.Sleep(ctx, min(time.Until(end), 2*firstBackOff)) {
		if !time.Now().Before(end) {
			return true
		}
	}
	return false
}

func (w *worker) report(ctx context.Context, op string, err error) {
	if err != nil && ctx.Err() == nil {
		w.Error(op, "", err)
	}
}

// process takes a message as an instance's first event. It records that, sets a
// timer and deletes the message, or else gives it back for a time that doubles.
func (w *worker) process(ctx context.Context, queue *azqueue.QueueClient, m *azqueue.DequeuedMessage) error {
	w.Received(*m.MessageText)
	early := *m.MessageText == w.Options["early"] && *m.DequeueCount == 1
	if early || w.work(ctx, queue, m) != nil || w.checkpoint(ctx, *m.MessageID) != nil {
		return update(ctx, queue, m, min(600, int32(1)<<min(10, *m.DequeueCount)))
	}
	timer := &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(-1)), VisibilityTimeout: new(int32(24 * 60 * 60))}
	if _, err := queue.EnqueueMessage(ctx, fmt.Sprintf(`{"timer":%q}`, *m.MessageID), timer); err != nil {
		return err
	}
	_, err := queue.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusBadRequest {
		_, err = queue.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
	}
	return err
}

// work spends the handler's time on a message, and renews its visibility timeout meanwhile.
func (w *worker) work(ctx context.Context, queue *azqueue.QueueClient, m *azqueue.DequeuedMessage) error {
	left := w.Handler
	for ; left > w.interval && contract.Sleep(ctx, w.interval); left -= w.interval {
		if err := update(ctx, queue, m, visibilitySeconds); err != nil {
			return err
		}
	}
	contract.Sleep(ctx, left)
	return ctx.Err()
}

func update(ctx context.Context, queue *azqueue.QueueClient, m *azqueue.DequeuedMessage, seconds int32) error {
	resp, err := queue.UpdateMessage(ctx, *m.MessageID, *m.PopReceipt, *m.MessageText, &azqueue.UpdateMessageOptions{VisibilityTimeout: &seconds})
	if err == nil {
		m.PopReceipt = resp.PopReceipt
	}
	return err
}

// checkpoint appends to an instance's history. The sentinel row's ETag refuses the
// batch if another worker has written the instance meanwhile.
func (w *worker) checkpoint(ctx context.Context, instance string) error {
	sentinel := aztables.TransactionAction{
		ActionType: aztables.TransactionTypeAdd,
		Entity:     entity(instance, "sentinel", map[string]any{"ExecutionId": instance, "IsCheckpointComplete": true}),
	}
	if stored, err := w.history.GetEntity(ctx, instance, "sentinel", nil); err == nil {
		sentinel.ActionType, sentinel.IfMatch = aztables.TransactionTypeUpdateMerge, &stored.ETag
	} else if statusOf(err) != http.StatusNotFound {
		return err
	}
	event := aztables.TransactionAction{
		ActionType: aztables.TransactionTypeInsertReplace,
		Entity:     entity(instance, fmt.Sprintf("%016X", 0), map[string]any{"EventType": "ExecutionStarted"}),
	}
	if _, err := w.history.SubmitTransaction(ctx, []aztables.TransactionAction{event, sentinel}, nil); err != nil {
		return err
	}
	_, err := w.instances.UpsertEntity(ctx, entity(instance, "", map[string]any{"RuntimeStatus": "Running"}), nil)
	return err
}

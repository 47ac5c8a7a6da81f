package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// produce sends each message until it is confirmed, on a new link after a failure.
func produce(ctx context.Context, d *contract.Driver) error {
	next, stop := iter.Pull(d.IDs(ctx))
	defer stop()
	id, more := next()
	return reconnecting(ctx, d, func(l link) error {
		if err := l.Confirm(false); err != nil {
			return err
		}
		returns := l.NotifyReturn(make(chan amqp.Return, 1))
		for ; more; id, more = next() {
			call := contract.Call{Op: "publish", Name: "Publish+Wait", ID: id}
			if err := d.Do(call, func() error { return publish(ctx, d, l, returns, id) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func publish(ctx context.Context, d *contract.Driver, l link, returns <-chan amqp.Return, id string) error {
	// Closing the connection is what ends a wait for a confirm that never comes.
	watchdog := time.AfterFunc(d.Duration("confirm_timeout"), func() { _ = l.conn.Close() })
	defer watchdog.Stop()
	confirmed, err := send(d, l, id)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case acked := <-confirmed:
		if !acked {
			return fmt.Errorf("nacked, or the channel closed: %w", contract.ErrUnknown)
		}
	}
	if len(returns) > 0 { // a return comes before its confirm
		return errors.New((<-returns).ReplyText)
	}
	return nil
}

// send publishes a message, and returns where its confirm will come.
func send(d *contract.Driver, l link, id string) (<-chan bool, error) {
	const mandatory, immediate = true, false
	message := amqp.Publishing{MessageId: id, Body: []byte(id), DeliveryMode: amqp.Persistent}
	confirm, err := l.PublishWithDeferredConfirm("", d.Entity, mandatory, immediate, message)
	if err != nil {
		return nil, err
	}
	confirmed := make(chan bool, 1)
	go func() { confirmed <- confirm.Wait() }()
	return confirmed, nil
}

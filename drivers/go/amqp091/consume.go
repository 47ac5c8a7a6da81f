package main

import (
	"context"
	"errors"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

var errCancelled = errors.New("the consumer was cancelled, or its channel closed")

func consume(ctx context.Context, d *contract.Driver) error {
	return receive(ctx, d, func(m amqp.Delivery) error { return process(ctx, d, m) })
}

// receive hands each delivery to handle, and subscribes again when they stop coming.
func receive(ctx context.Context, d *contract.Driver, handle func(amqp.Delivery) error) error {
	handled := map[string]bool{}
	return reconnecting(ctx, d, func(l link) error {
		deliveries, err := subscribe(d, l)
		if err != nil {
			return err
		}
		for m := range deliveries {
			if err := handle(m); err != nil {
				return err
			}
			handled[string(m.Body)] = true
			if !d.More(ctx, len(handled)) {
				return nil
			}
		}
		return errCancelled
	})
}

func subscribe(d *contract.Driver, l link) (<-chan amqp.Delivery, error) {
	prefetch, err := strconv.Atoi(d.Options["prefetch"])
	if err != nil {
		return nil, err
	}
	if err := l.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return l.Consume(d.Entity, "", false, false, false, false, nil)
}

// process acks on the channel that the message came by, which fails if that has closed.
func process(ctx context.Context, d *contract.Driver, m amqp.Delivery) error {
	id := string(m.Body)
	if !d.Handle(ctx, id) {
		return ctx.Err()
	}
	return d.Do(contract.Call{Op: "settle", Name: "Ack", ID: id}, func() error { return m.Ack(false) })
}

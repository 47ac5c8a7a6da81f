package main

import (
	"context"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

type role = func(context.Context, *contract.Driver) error

// flaws are common mistakes, for the scenarios to catch. The option flaw picks one.
var flaws = map[string]role{
	"subscribes-once": subscribesOnce,
	"skips-seen":      skipsSeen,
	"stale-tags":      staleTags,
	"ignores-outcome": producer(ignoresOutcome),
	"resends-early":   producer(resendsEarly),
}

func unlessFlawed(sound role) role {
	return func(ctx context.Context, d *contract.Driver) error {
		name := d.Options["flaw"]
		if name == "" {
			return sound(ctx, d)
		}
		if flawed := flaws[name]; flawed != nil {
			return flawed(ctx, d)
		}
		return contract.Unsupported("unknown flaw " + name)
	}
}

// subscribesOnce goes on running when its deliveries have stopped.
func subscribesOnce(ctx context.Context, d *contract.Driver) error {
	return connected(ctx, d, func(l link) error {
		if deliveries, err := subscribe(d, l); err == nil {
			for m := range deliveries {
				_ = process(ctx, d, m)
			}
		}
		<-ctx.Done()
		return nil
	})
}

// skipsSeen does not repeat work, and forgets that the repeat needs an ack too.
func skipsSeen(ctx context.Context, d *contract.Driver) error {
	seen := map[string]bool{}
	return receive(ctx, d, func(m amqp.Delivery) error {
		if seen[m.MessageId] {
			return nil
		}
		seen[m.MessageId] = true
		return process(ctx, d, m)
	})
}

// staleTags has a worker that acks on whichever channel is the current one.
func staleTags(ctx context.Context, d *contract.Driver) error {
	var current atomic.Pointer[amqp.Channel]
	work := make(chan amqp.Delivery, 100)
	go func() {
		for m := range work {
			d.Handle(ctx, string(m.Body))
			_ = current.Load().Ack(m.DeliveryTag, false)
		}
	}()
	return receive(ctx, d, func(m amqp.Delivery) error {
		current.Store(m.Acknowledger.(*amqp.Channel))
		work <- m
		return nil
	})
}

// producer reports success for each message once publish has returned.
func producer(publish func(*contract.Driver, link, string)) role {
	return func(ctx context.Context, d *contract.Driver) error {
		return connected(ctx, d, func(l link) error {
			if err := l.Confirm(false); err != nil {
				return err
			}
			for id := range d.IDs(ctx) {
				end := d.Start(contract.Call{Op: "publish", Name: "Publish", ID: id})
				publish(d, l, id)
				end(nil)
			}
			return nil
		})
	}
}

// ignoresOutcome waits for a confirm, but looks neither at it nor for a return.
func ignoresOutcome(d *contract.Driver, l link, id string) {
	if confirmed, err := send(d, l, id); err == nil {
		<-confirmed
	}
}

// resendsEarly takes a slow confirm for a lost message.
func resendsEarly(d *contract.Driver, l link, id string) {
	for {
		confirmed, err := send(d, l, id)
		if err != nil {
			return
		}
		select {
		case <-confirmed:
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

package main

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// rabbitMQ has one connection with one channel, and replaces both after any failure.
type rabbitMQ struct {
	*contract.Driver
	troubles *troubles

	conn       *amqp.Connection
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery // nil until it subscribes
	returns    <-chan amqp.Return   // nil until it asks for confirms
	blocked    atomic.Bool
}

func openRabbitMQ(d *contract.Driver, t *troubles) (broker, error) {
	return &rabbitMQ{Driver: d, troubles: t}, nil
}

// onChannel runs calls on an open channel. The SDK's calls take no time limit, so
// closing the connection is what ends them when ctx times out.
func (r *rabbitMQ) onChannel(ctx context.Context, calls func() error) (err error) {
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if r.conn == nil {
		if err := r.dial(); err != nil {
			return err
		}
	}
	conn := r.conn
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && !r.blocked.Load() {
			_ = conn.CloseDeadline(time.Now().Add(backoff))
		}
	})()
	if r.channel == nil {
		if r.channel, err = conn.Channel(); err != nil {
			return err
		}
	}
	return calls()
}

func (r *rabbitMQ) dial() error {
	conn, err := amqp.DialConfig(os.Getenv("AMQP_URL"), amqp.Config{Heartbeat: 3 * time.Second, Locale: "en_US", Dial: amqp.DefaultDial(callTimeout)})
	if err != nil {
		return err
	}
	r.conn = conn
	alarms := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for alarm := range alarms {
			r.blocked.Store(alarm.Active)
			r.troubles.notice("blocked")
		}
		r.blocked.Store(false)
	}()
	return nil
}

func (r *rabbitMQ) Publish(ctx context.Context, body, _ string) error {
	return r.onChannel(ctx, func() error {
		if r.returns == nil {
			if err := r.channel.Confirm(false); err != nil {
				return err
			}
			r.returns = r.channel.NotifyReturn(make(chan amqp.Return, 1))
		}
		const mandatory, immediate = true, false
		confirm, err := r.channel.PublishWithDeferredConfirm("", r.Entity, mandatory, immediate,
			amqp.Publishing{MessageId: body, Body: []byte(body), DeliveryMode: amqp.Persistent})
		if err != nil {
			return err
		}
		return r.await(ctx, confirm)
	})
}

// await outwaits its time limit during a resource alarm, when a publish is late and not lost.
func (r *rabbitMQ) await(ctx context.Context, confirm *amqp.DeferredConfirmation) error {
	acked, err := confirm.WaitContext(ctx)
	if errors.Is(err, context.DeadlineExceeded) && r.blocked.Load() {
		acked, err = confirm.Wait(), nil
	}
	switch {
	case err != nil:
		return err
	case !acked:
		return errors.New("nacked, or the channel closed")
	case len(r.returns) > 0: // a return comes before its confirm
		return errors.New((<-r.returns).ReplyText)
	}
	return nil
}

func (r *rabbitMQ) Receive(ctx context.Context) (m *message, err error) {
	err = r.onChannel(ctx, func() error {
		if err := r.subscribe(); err != nil {
			return err
		}
		select {
		case delivery, open := <-r.deliveries:
			if !open {
				return errors.New("the consumer was cancelled, or its channel closed")
			}
			m = rabbitMessage(delivery)
		case <-time.After(pollWait):
		case <-ctx.Done():
		}
		return nil
	})
	return m, err
}

func (r *rabbitMQ) subscribe() (err error) {
	const prefetch = 2
	if r.deliveries != nil {
		return nil
	}
	if err := r.channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	r.deliveries, err = r.channel.Consume(r.Entity, "", false, false, false, false, nil)
	return err
}

func rabbitMessage(delivery amqp.Delivery) *message {
	m := &message{
		body: string(delivery.Body), deliveries: 1,
		release: func(context.Context) error { return delivery.Reject(true) },
		complete: func(context.Context) error {
			if err := delivery.Ack(false); err != nil { // its tag means nothing on another channel
				return errors.Join(errLockLost, err)
			}
			return nil
		},
	}
	if delivery.Redelivered {
		m.deliveries = 2
	}
	return m
}

func (r *rabbitMQ) Ping(ctx context.Context) error {
	return r.onChannel(ctx, func() error {
		_, err := r.channel.QueueDeclarePassive(r.Entity, true, false, false, false, nil)
		return err
	})
}

func (r *rabbitMQ) Close() {
	conn := r.conn
	if conn == nil {
		return
	}
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(backoff)) }
	if r.channel != nil {
		watchdog := time.AfterFunc(time.Second, hangUp)
		_ = r.channel.Close() // its answer shows that the broker has read the last ack
		watchdog.Stop()
	}
	hangUp()
	r.conn, r.channel, r.deliveries, r.returns = nil, nil, nil, nil
}

// Package rabbitmq runs the real RabbitMQ as a local broker. The runs of a pool
// share one node, and each has a virtual host of its own.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/protocols"
)

const (
	// RabbitMQ's default account, which works only from loopback.
	user, password = "guest", "guest"
	// tick is how often a channel looks for deliveries that have timed out.
	tick = 250 * time.Millisecond
	// fillBatch is how many messages Fill leaves unconfirmed at a time.
	fillBatch = 1000
)

// Options are the keys under a proxy's broker.
type Options struct {
	ConsumerTimeout time.Duration `yaml:"consumer_timeout" doc:"How long a delivery may go unacknowledged before RabbitMQ closes its channel."`
}

// New returns the options with RabbitMQ's own defaults.
func New() brokers.Options { return &Options{ConsumerTimeout: 30 * time.Minute} }

// Validate refuses a timeout that RabbitMQ would not notice in time.
func (o *Options) Validate() error {
	if o.ConsumerTimeout < time.Second {
		return fmt.Errorf("consumer_timeout: %s is too short; the least is 1s", o.ConsumerTimeout)
	}
	return nil
}

// Start gives the run a virtual host. A pool's first run gets "/", which
// applications use unless they are told otherwise.
func (o *Options) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	n, err := brokers.Shared(pool, "rabbitmq", func() (*node, error) { return startNode(ctx) })
	if err != nil {
		return nil, err
	}
	b := &broker{node: n, vhost: "/", timeout: o.ConsumerTimeout.Truncate(time.Millisecond)}
	if run > 0 {
		b.vhost = fmt.Sprintf("run-%d", run)
	}
	if err := b.create(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// broker is a virtual host.
type broker struct {
	node    *node
	vhost   string
	timeout time.Duration
}

func (b *broker) create(ctx context.Context) error {
	name := url.PathEscape(b.vhost)
	// Whoever makes a virtual host is given every permission in it.
	if err := b.node.admin.call(ctx, http.MethodPut, "vhosts/"+name, object{}); err != nil {
		return err
	}
	return b.node.admin.call(ctx, http.MethodPut, "policies/"+name+"/skewproxy", object{
		"pattern": ".*", "apply-to": "queues", "definition": object{"consumer-timeout": b.timeout.Milliseconds()},
	})
}

func (b *broker) Upstream() protocols.Upstream {
	u := &url.URL{Scheme: "amqp", User: url.UserPassword(user, password), Host: b.node.addr}
	if b.vhost != "/" {
		u.Path = "/" + b.vhost
	}
	return protocols.Upstream{Addr: b.node.addr, URL: u, Local: b}
}

// ConsumerTimeout returns how long a delivery may go unacknowledged, and how
// much later than that the broker may notice.
func (b *broker) ConsumerTimeout() (timeout, slack time.Duration) { return b.timeout, tick }

// Fill declares a durable classic queue. Each message's id is its body.
func (b *broker) Fill(ctx context.Context, setup brokers.Setup) error {
	if setup.Partitions > 0 || setup.Session != "" {
		return errors.New("a RabbitMQ queue has no partitions and no sessions")
	}
	conn, err := amqp.Dial(b.Upstream().URL.String())
	if err != nil {
		return fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	defer conn.Close()
	if err := fill(ctx, conn, setup); err != nil {
		return fmt.Errorf("fill queue %q: %w", setup.Entity, err)
	}
	return nil
}

func fill(ctx context.Context, conn *amqp.Connection, setup brokers.Setup) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := ch.QueueDeclare(setup.Entity, true, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	for from := 0; from < setup.Messages; from += fillBatch {
		if err := publish(ctx, ch, setup.Entity, from, min(from+fillBatch, setup.Messages)); err != nil {
			return err
		}
	}
	return nil
}

func publish(ctx context.Context, ch *amqp.Channel, queue string, from, to int) error {
	var confirms []*amqp.DeferredConfirmation
	for i := from; i < to; i++ {
		body := brokers.Body(i)
		message := amqp.Publishing{MessageId: string(body), Body: body}
		confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, "", queue, false, false, message)
		if err != nil {
			return err
		}
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if stored, err := confirm.WaitContext(ctx); !stored {
			return errors.Join(errors.New("RabbitMQ did not confirm a message"), err)
		}
	}
	return nil
}

// Close deletes the virtual host. The default one goes with the node.
func (b *broker) Close() error {
	if b.vhost == "/" {
		return nil
	}
	return b.node.admin.call(context.Background(), http.MethodDelete, "vhosts/"+b.vhost, nil)
}

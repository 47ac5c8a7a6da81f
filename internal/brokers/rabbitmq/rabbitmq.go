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
	// defaultTimeout is RabbitMQ's own consumer timeout.
	defaultTimeout = 30 * time.Minute
)

// Options are the keys under a proxy's broker.
type Options struct {
	ConsumerTimeout time.Duration `yaml:"consumer_timeout" doc:"How long a delivery may go unacknowledged before RabbitMQ closes its channel."`
}

// New returns the options with RabbitMQ's own defaults.
func New() brokers.Options { return &Options{ConsumerTimeout: defaultTimeout} }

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
	if err := checkTimeout(n.version, o.ConsumerTimeout); err != nil {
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

// checkTimeout refuses a short consumer timeout on a version that would not close
// the channel for it, since locks would be judged by a limit that does not hold.
func checkTimeout(version string, timeout time.Duration) error {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // an unknown version is given the benefit of the doubt
	if timeout < defaultTimeout && (major > 4 || major == 4 && minor >= 3) {
		return fmt.Errorf("this scenario sets consumer_timeout, which RabbitMQ %s does not apply to classic queues; install 4.2 with `%s`, and set %s to its path",
			version, program.Install, program.Setting)
	}
	return nil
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

// withChannel calls use with a channel on a connection of its own, which ends with ctx.
func (b *broker) withChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(b.Upstream().URL.String())
	if err != nil {
		return fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now()) })()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	return use(ch)
}

// Close deletes the virtual host. The default one goes with the node.
func (b *broker) Close() error {
	if b.vhost == "/" {
		return nil
	}
	return b.node.admin.call(context.Background(), http.MethodDelete, "vhosts/"+b.vhost, nil)
}

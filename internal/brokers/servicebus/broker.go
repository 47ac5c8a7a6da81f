// Package servicebus is a stand-in for Azure Service Bus and Event Hubs that runs
// in the process and speaks plain AMQP 1.0. It follows their documentation and
// what their SDKs expect, and was never compared with the services themselves.
package servicebus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
	"github.com/skewproxy/skewproxy/protocols"
)

// Options are the keys under a Service Bus proxy's broker.
type Options struct {
	Lock           time.Duration `yaml:"lock" doc:"How long the lock on a message or a session lasts unless it is renewed."`
	MaxDeliveries  int           `yaml:"max_deliveries" doc:"How many times a message is delivered before it goes to the dead-letter queue."`
	Partitions     int           `yaml:"partitions" doc:"How many partitions an event hub has when the setup does not say."`
	MaxMessageSize int           `yaml:"max_message_size" doc:"The size in bytes of the largest message that can be sent. Left out, it is the Standard tier's: 256 KiB, or 1 MiB for an event hub."`
	TokenLife      time.Duration `yaml:"token_life" doc:"How long a token is good for at most, whatever its own expiry. The client is not told, as when its clock is behind or its key is revoked."`
}

// Defaults returns the options of a new Service Bus queue.
func Defaults() *Options { return &Options{Lock: time.Minute, MaxDeliveries: 10, Partitions: 4} }

// Validate refuses options that no broker could run with.
func (o *Options) Validate() error {
	switch {
	case o.Lock < time.Millisecond:
		return errors.New("lock: must be at least 1ms")
	case o.MaxDeliveries < 1:
		return errors.New("max_deliveries: must be at least 1")
	case o.Partitions < 1 || o.Partitions > maxPartitions:
		return fmt.Errorf("partitions: must be from 1 to %d", maxPartitions)
	case o.TokenLife < 0:
		return errors.New("token_life: must be above 0")
	case o.MaxMessageSize < 0 || o.MaxMessageSize > server.MaxMessageSize:
		return fmt.Errorf("max_message_size: must be from 1 to %d bytes", server.MaxMessageSize)
	}
	return nil
}

// Start returns an empty broker on a free loopback port.
func (o *Options) Start(context.Context, *brokers.Pool, int) (brokers.Broker, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the local Service Bus broker: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	b := &broker{ns: newNamespace(*o), addr: listener.Addr().String(), stop: stop, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		(&server.Server{Lock: &b.ns.mu, Attach: b.ns.attach, Forgotten: errLockLost, Disconnected: b.ns.disconnected}).Serve(ctx, listener)
	}()
	return b, nil
}

type broker struct {
	ns   *namespace
	addr string
	stop func()
	done chan struct{}
}

func (b *broker) Upstream() protocols.Upstream {
	return protocols.Upstream{Addr: b.addr, URL: &url.URL{Scheme: "amqp", Host: b.addr}, Local: b}
}

func (b *broker) Close() error {
	b.stop()
	<-b.done
	b.ns.close()
	return nil
}

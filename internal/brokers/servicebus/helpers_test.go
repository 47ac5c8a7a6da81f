package servicebus

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// bench is a broker, with the real SDK connected to it.
type bench struct {
	*testing.T
	*broker
	ctx    context.Context
	client *azservicebus.Client
}

func start(t *testing.T, options *Options, setups ...brokers.Setup) *bench {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	b := &bench{T: t, ctx: ctx, broker: must(options.Start(ctx, nil, 0)).(*broker)}
	t.Cleanup(func() { _ = b.Close() })
	for _, setup := range setups {
		b.ok(b.Fill(ctx, setup))
	}
	b.client = must(azservicebus.NewClientFromConnectionString(
		"Endpoint=sb://"+b.addr+";SharedAccessKeyName=k;SharedAccessKey=v;UseDevelopmentEmulator=true",
		&azservicebus.ClientOptions{RetryOptions: azservicebus.RetryOptions{MaxRetries: -1}}))
	t.Cleanup(func() { _ = b.client.Close(context.Background()) })
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (b *bench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) receiver(queue string) *azservicebus.Receiver {
	return must(b.client.NewReceiverForQueue(queue, nil))
}

func (b *bench) send(to string, m *azservicebus.Message) {
	b.Helper()
	b.ok(must(b.client.NewSender(to, nil)).SendMessage(b.ctx, m, nil))
}

type source interface {
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
}

// next receives one message, and requires its body and which delivery of it this is.
func (b *bench) next(from source, body string, delivery uint32) *azservicebus.ReceivedMessage {
	b.Helper()
	m := must(from.ReceiveMessages(b.ctx, 1, nil))[0]
	if string(m.Body) != body || m.DeliveryCount != delivery {
		b.Fatalf("got delivery %d of %.20q, want delivery %d of %.20q", m.DeliveryCount, m.Body, delivery, body)
	}
	return m
}

// holds requires the bodies that a peek finds.
func (b *bench) holds(r *azservicebus.Receiver, want ...string) {
	b.Helper()
	var got []string
	for _, m := range must(r.PeekMessages(b.ctx, 100, &azservicebus.PeekMessagesOptions{FromSequenceNumber: new(int64)})) {
		got = append(got, string(m.Body))
	}
	if !slices.Equal(got, want) {
		b.Fatalf("the queue holds %q, want %q", got, want)
	}
}

// lapse moves the end of every lock into the past, as if its time had gone by.
func (b *bench) lapse() {
	b.ns.mu.Lock()
	defer b.ns.mu.Unlock()
	expire := func(l *lease) {
		l.until = time.Now().Add(-time.Millisecond)
		l.timer.clock.Reset(0)
	}
	for _, q := range b.ns.queues {
		for _, l := range q.locks {
			expire(l.lease)
		}
		for _, s := range q.sessions {
			expire(s.lease)
		}
	}
}

func (b *bench) lockLost(err error) {
	b.Helper()
	if e, ok := errors.AsType[*azservicebus.Error](err); !ok || e.Code != azservicebus.CodeLockLost {
		b.Fatalf("got %v, want a lost lock", err)
	}
}

// session opens a plain AMQP session, for what the SDK can't do.
func (b *bench) session(options *amqp.ConnOptions) *amqp.Session {
	conn := must(amqp.Dial(b.ctx, "amqp://"+b.addr, options))
	b.Cleanup(func() { _ = conn.Close() })
	return must(conn.NewSession(b.ctx, nil))
}

func (b *bench) refused(err error, condition string) {
	b.Helper()
	if e, ok := errors.AsType[*amqp.Error](err); !ok || string(e.Condition) != condition {
		b.Fatalf("got %v, want %s", err, condition)
	}
}

// request makes a management request.
func (b *bench) request(node string, properties map[string]any) *amqp.Message {
	s := b.session(nil)
	replies := must(s.NewReceiver(b.ctx, node, nil))
	b.ok(must(s.NewSender(b.ctx, node, nil)).Send(b.ctx, &amqp.Message{ApplicationProperties: properties, Value: ""}, nil))
	return must(replies.Receive(b.ctx, nil))
}

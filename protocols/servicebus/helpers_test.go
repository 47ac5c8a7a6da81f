package servicebus_test

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/internal/brokers"
	local "github.com/skewproxy/skewproxy/internal/brokers/servicebus"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/servicebus"
	"github.com/skewproxy/skewproxy/wire"
)

// lock is the local broker's default lock duration.
const lock = time.Minute

// bench is the SDK, the relay and the local broker.
type bench struct {
	*relaytest.Proxy
	t      *testing.T
	ctx    context.Context
	client *azservicebus.Client
}

func startBroker(t *testing.T, setup brokers.Setup) protocols.Upstream {
	t.Helper()
	broker := must(local.Defaults().Start(t.Context(), nil, 0))
	t.Cleanup(func() { _ = broker.Close() })
	setup.Entity = "orders"
	check(t, broker.Fill(t.Context(), setup))
	return broker.Upstream()
}

func start(t *testing.T, setup brokers.Setup, decide func(*wire.Event)) *bench {
	t.Helper()
	t.Parallel()
	return connect(t, startBroker(t, setup), decide)
}

func connect(t *testing.T, upstream protocols.Upstream, decide func(*wire.Event), tweaks ...func(*proxy.Config)) *bench {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	b := &bench{Proxy: relaytest.Start(t, servicebus.Protocol, upstream, decide, tweaks...), t: t, ctx: ctx}
	b.client = must(azservicebus.NewClientFromConnectionString(b.Env["SERVICEBUS_CONNECTION_STRING"], &azservicebus.ClientOptions{
		RetryOptions: azservicebus.RetryOptions{RetryDelay: time.Millisecond, MaxRetryDelay: time.Millisecond},
	}))
	t.Cleanup(func() {
		_ = b.client.Close(context.Background())
		if log := b.Log(); log != "" {
			t.Errorf("the proxy logged %s", log)
		}
	})
	return b
}

func (b *bench) receiver() *azservicebus.Receiver {
	return must(b.client.NewReceiverForQueue("orders", nil))
}

func (b *bench) sender() *azservicebus.Sender { return must(b.client.NewSender("orders", nil)) }

func (b *bench) receive(r *azservicebus.Receiver) *azservicebus.ReceivedMessage {
	b.t.Helper()
	messages, err := r.ReceiveMessages(b.ctx, 1, nil)
	if err != nil || len(messages) != 1 {
		b.t.Fatalf("received %d messages: %v", len(messages), err)
	}
	return messages[0]
}

// stored returns the bodies that the broker holds.
func (b *bench) stored() (bodies string) {
	b.t.Helper()
	messages, err := b.receiver().PeekMessages(b.ctx, 100, nil)
	check(b.t, err)
	for _, m := range messages {
		bodies += string(m.Body)
	}
	return bodies
}

// all returns the events so far of one side of an operation.
func (b *bench) all(op wire.Op, side wire.Side) (events []wire.Event) {
	for _, e := range b.Events() {
		if e.Is(op, side) {
			events = append(events, e)
		}
	}
	return events
}

func (b *bench) first(op wire.Op, side wire.Side) wire.Event {
	b.t.Helper()
	return b.Await(func(e *wire.Event) bool { return e.Is(op, side) })
}

// once decides on an action for the first event of its kind that allows it.
func once(op wire.Op, side wire.Side, a wire.Action) func(*wire.Event) {
	done := false
	return func(e *wire.Event) {
		if !done && e.Is(op, side) && e.Can != 0 && e.Can.Has(a.Verb.Ability()) {
			done, e.Action = true, a
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// near allows for a stalled machine.
func near(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if (got - want).Abs() > 20*time.Second {
		t.Errorf("%s: got %v, want about %v", what, got, want)
	}
}

package rabbitmq

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/installed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func audit(t *testing.T, b *broker, queue string) (string, error) {
	var found []string
	err := b.Audit(t.Context(), queue, func(s brokers.Stored) { found = append(found, fmt.Sprintf("%s:%s", s.Key, s.Body)) })
	return strings.Join(found, " "), err
}

func TestLocalBroker(t *testing.T) {
	installed.OnPath(t, "rabbitmq")
	var pool brokers.Pool
	t.Cleanup(func() { check(t, pool.Close()) })
	started, err := New().Start(t.Context(), &pool, 0)
	check(t, err)
	b := started.(*broker)
	if b.node.version == "" {
		t.Error("the node's version is unknown")
	}
	conn, err := amqp.Dial(b.Upstream().URL.String())
	check(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	check(t, err)

	t.Run("an audit leaves the messages in their order", func(t *testing.T) {
		check(t, b.Fill(t.Context(), brokers.Setup{Entity: "a/b", Messages: 2}))
		check(t, b.Feed(t.Context(), "a/b", []brokers.Message{{Body: []byte("x")}}))
		for range 2 {
			if got, err := audit(t, b, "a/b"); got != "m1:m1 m2:m2 :x" || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
		}
	})
	t.Run("a client's own queue is fed", func(t *testing.T) {
		const exclusive = true
		_, err := ch.QueueDeclare("own", false, false, exclusive, false, amqp.Table{"x-dead-letter-exchange": "dead"})
		check(t, err)
		m := brokers.Message{ID: "id", Body: []byte("{}"), Key: "order.placed", Headers: map[string]string{"Content-Type": "application/json", "tenant": "7"}}
		check(t, b.Feed(t.Context(), "own", []brokers.Message{m}))
		got, _, err := ch.Get("own", true)
		check(t, err)
		if text := fmt.Sprintln(got.MessageId, got.RoutingKey, got.ContentType, got.Headers); text != "id order.placed application/json map[tenant:7]\n" {
			t.Errorf("got %s", text)
		}
		if err := b.Feed(t.Context(), "missing", []brokers.Message{m}); err == nil || !strings.Contains(err.Error(), "no such queue") {
			t.Errorf("feeding a missing queue gave %v", err)
		}
	})
	t.Run("a setup declares what a service declares", func(t *testing.T) {
		check(t, b.Fill(t.Context(), brokers.Setup{Entity: "orders", Topology: brokers.Topology{
			Arguments: map[string]string{"x-message-ttl": "60000", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "7", "x-single-active-consumer": "true"},
			Exchanges: []brokers.Exchange{{Name: "shop", Type: "topic"}},
			Bindings:  []brokers.Binding{{Exchange: "shop", Key: "order.*"}},
		}}))
		_, err := ch.QueueDeclare("orders", true, false, false, false,
			amqp.Table{"x-message-ttl": int32(60000), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "7", "x-single-active-consumer": true})
		check(t, err)
		check(t, ch.Publish("shop", "order.placed", false, false, amqp.Publishing{}))
		if _, found, err := ch.Get("orders", true); !found {
			t.Errorf("the binding routed nothing: %v", err)
		}
	})
	t.Run("what may be incomplete is not audited", func(t *testing.T) {
		check(t, b.Fill(t.Context(), brokers.Setup{Entity: "consumed"}))
		_, err := ch.Consume("consumed", "", false, false, false, false, nil)
		check(t, err)
		for _, entity := range []string{"shop", "orders", "own", "missing", "consumed"} {
			if _, err := audit(t, b, entity); !errors.Is(err, brokers.ErrNoAudit) {
				t.Errorf("%s gave %v", entity, err)
			}
		}
	})
}

func TestVersionWithoutConsumerTimeoutIsRefusedByName(t *testing.T) {
	for version, refused := range map[string]bool{"3.13.7": false, "4.2.5": false, "4.3.0": true, "5.0.1": true, "": false} {
		err := checkTimeout(version, 5*time.Second)
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "RabbitMQ "+version) {
			t.Errorf("%q gave %v", version, err)
		}
		check(t, checkTimeout(version, defaultTimeout))
	}
}

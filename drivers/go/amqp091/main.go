// Amqp091 is a driver on amqp091-go. It uses only what version 1.3.0 has.
package main

import (
	"context"
	"fmt"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

func main() {
	contract.Main(contract.Spec{
		SDK:    "amqp091-go",
		Module: "github.com/rabbitmq/amqp091-go",
		Options: map[string]string{
			"heartbeat": "", // the SDK's own
			"backoff":   "500ms", "confirm_timeout": "5s", "prefetch": "2",
			"flaw": "", // see fragile.go
		},
		Settings: settings,
		Roles:    contract.Roles{"produce": unlessFlawed(produce), "consume": unlessFlawed(consume)},
	})
}

// settings also lists what the driver adds, since the SDK neither reconnects nor times a confirm out.
func settings(d *contract.Driver) map[string]string {
	changed := map[string]string{"reconnect after": d.Options["backoff"]}
	if d.Options["heartbeat"] != "" {
		changed["Heartbeat"] = d.Options["heartbeat"]
	}
	if d.Role == "consume" {
		changed["prefetchCount"] = d.Options["prefetch"]
	} else {
		changed["wait for a confirm"] = d.Options["confirm_timeout"]
	}
	return changed
}

func dial(d *contract.Driver) (*amqp.Connection, error) {
	if d.Options["heartbeat"] == "" {
		return amqp.Dial(os.Getenv("AMQP_URL"))
	}
	return amqp.DialConfig(os.Getenv("AMQP_URL"), amqp.Config{Heartbeat: d.Duration("heartbeat"), Locale: "en_US"})
}

// link is a connection with one channel, on which the queue is declared.
type link struct {
	*amqp.Channel
	conn *amqp.Connection
}

// reconnecting runs work on one link after another, until it succeeds or ctx ends.
func reconnecting(ctx context.Context, d *contract.Driver, work func(link) error) error {
	for {
		err := connected(ctx, d, work)
		if err == nil {
			return nil
		}
		fmt.Fprintln(os.Stderr, "reconnecting:", err)
		if !contract.Sleep(ctx, d.Duration("backoff")) {
			return ctx.Err()
		}
	}
}

func connected(ctx context.Context, d *contract.Driver, work func(link) error) error {
	conn, err := dial(d)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close() // its answer shows that the broker has read the last ack
	if _, err := ch.QueueDeclare(d.Entity, true, false, false, false, nil); err != nil {
		return err
	}
	return work(link{ch, conn})
}

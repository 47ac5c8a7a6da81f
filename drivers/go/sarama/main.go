// Command sarama is a driver on sarama.
package main

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

func main() {
	contract.Main(contract.Spec{
		SDK: "sarama", Module: "github.com/IBM/sarama",
		Options: map[string]string{ // an empty one leaves the SDK's default
			"group": "skewproxy", "idempotent": "", "compression": "", "timeout": "", "max_wait": "", "in_flight": "", "flush": "", "forbidden": "",
		},
		Settings: func(d *contract.Driver) map[string]string {
			_, changed, _ := configure(d)
			return changed
		},
		Roles: contract.Roles{"produce": produce, "consume": consume},
	})
}

var brokers = strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")

func produce(ctx context.Context, d *contract.Driver) error {
	config, _, err := configure(d)
	if err != nil {
		return err
	}
	producer, err := sarama.NewAsyncProducer(brokers, config)
	if err != nil {
		return err
	}
	var results sync.WaitGroup
	results.Go(func() {
		for m := range producer.Successes() {
			m.Metadata.(func(error))(nil)
		}
	})
	results.Go(func() {
		for failure := range producer.Errors() {
			failure.Msg.Metadata.(func(error))(failure.Err)
		}
	})
	err = d.Publish(ctx, "Input", func(id string, end func(error)) {
		if topic := d.Options["forbidden"]; topic != "" && id == "m2" {
			producer.Input() <- &sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder("x1"), Metadata: func(error) {}}
		}
		producer.Input() <- &sarama.ProducerMessage{Topic: d.Entity, Value: sarama.StringEncoder(id), Metadata: end}
	})
	_ = d.Do(contract.Call{Op: "close", Name: "AsyncClose"}, func() error {
		producer.AsyncClose()
		results.Wait()
		return nil
	})
	return err
}

func consume(ctx context.Context, d *contract.Driver) error {
	config, _, err := configure(d)
	if err != nil {
		return err
	}
	group, err := sarama.NewConsumerGroup(brokers, d.Options["group"], config)
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	h := &handler{driver: d, finish: finish, handled: map[string]bool{}}
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{d.Entity}, h); err != nil && ctx.Err() == nil {
			d.Error("subscribe", "", err)
			contract.Sleep(ctx, 250*time.Millisecond)
		}
	}
	_ = d.Do(contract.Call{Op: "close", Name: "Close"}, group.Close) // its work is done all the same
	return nil
}

type handler struct {
	driver *contract.Driver
	finish func()

	mu      sync.Mutex
	handled map[string]bool
}

func (*handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h *handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		id := string(message.Value)
		if !h.driver.Handle(session.Context(), id) {
			break
		}
		session.MarkMessage(message, "")
		h.mu.Lock()
		if h.handled[id] = true; len(h.handled) == h.driver.Count {
			h.finish()
		}
		h.mu.Unlock()
	}
	return nil
}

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
		Options: map[string]string{"group": "skewproxy", "idempotent": "true", "compression": "none", "timeout": "3s", "max_wait": "500ms"},
		Roles:   contract.Roles{"produce": produce, "consume": consume},
	})
}

var brokers = strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")

func newConfig(d *contract.Driver) *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V2_8_0_0
	config.Net.ReadTimeout = d.Duration("timeout")
	return config
}

func produce(ctx context.Context, d *contract.Driver) error {
	config := newConfig(d)
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = d.Options["idempotent"] == "true"
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Retry.Max = 10
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewRoundRobinPartitioner
	if err := config.Producer.Compression.UnmarshalText([]byte(d.Options["compression"])); err != nil {
		return contract.Unsupported(err.Error())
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
	for id := range d.IDs(ctx) {
		end := d.Start(contract.Call{Op: "publish", Name: "Input", ID: id})
		producer.Input() <- &sarama.ProducerMessage{Topic: d.Entity, Value: sarama.StringEncoder(id), Metadata: end}
	}
	producer.AsyncClose()
	results.Wait()
	return nil
}

func consume(ctx context.Context, d *contract.Driver) error {
	const rebalance = 6 * time.Second
	config := newConfig(d)
	config.Net.ReadTimeout = max(config.Net.ReadTimeout, rebalance+time.Second) // it applies to a join as well
	config.Consumer.MaxWaitTime = d.Duration("max_wait")
	config.Consumer.Retry.Backoff = 250 * time.Millisecond
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 200 * time.Millisecond
	config.Consumer.Group.Session.Timeout = rebalance
	config.Consumer.Group.Rebalance.Timeout = rebalance
	config.Consumer.Group.Rebalance.Retry.Backoff = 250 * time.Millisecond
	config.Consumer.Group.Heartbeat.Interval = 500 * time.Millisecond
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

package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// eventHubs turns the SDKs' retries off, so that it sees each error, and starts
// a new producer or a new processor after one.
type eventHubs struct {
	*contract.Driver
	producer  *azeventhubs.ProducerClient
	processor *hubProcessor
}

var hubRetries = azeventhubs.RetryOptions{MaxRetries: -1}

func openEventHubs(d *contract.Driver, _ *troubles) (broker, error) {
	return &eventHubs{Driver: d}, nil
}

func (h *eventHubs) withProducer(calls func() error) (err error) {
	if h.producer == nil {
		h.producer, err = azeventhubs.NewProducerClientFromConnectionString(os.Getenv("EVENTHUB_CONNECTION_STRING"), h.Entity,
			&azeventhubs.ProducerClientOptions{RetryOptions: hubRetries})
		if err != nil {
			return err
		}
	}
	if err = calls(); err != nil {
		h.Close()
	}
	return err
}

func (h *eventHubs) Publish(ctx context.Context, body, _ string) error {
	return h.withProducer(func() error {
		batch, err := h.producer.NewEventDataBatch(ctx, nil)
		if err != nil {
			return err
		}
		if err := batch.AddEventData(&azeventhubs.EventData{Body: []byte(body)}, nil); err != nil {
			return err
		}
		return h.producer.SendEventDataBatch(ctx, batch, nil)
	})
}

func (h *eventHubs) Ping(ctx context.Context) error {
	return h.withProducer(func() error {
		_, err := h.producer.GetEventHubProperties(ctx, nil)
		return err
	})
}

func (h *eventHubs) Receive(ctx context.Context) (m *message, err error) {
	if h.processor == nil {
		if h.processor, err = startProcessor(h.Driver); err != nil {
			return nil, err
		}
	}
	select {
	case m = <-h.processor.messages:
	case <-h.processor.ctx.Done():
		err = context.Cause(h.processor.ctx)
		h.Close()
	case <-time.After(pollWait):
	case <-ctx.Done():
	}
	return m, err
}

func (h *eventHubs) Close() {
	if h.producer != nil {
		briefly(h.producer.Close)
	}
	if h.processor != nil {
		h.processor.close()
	}
	h.producer, h.processor = nil, nil
}

// hubProcessor runs the SDK's Processor until its first error, and gathers the
// events of all its partitions.
type hubProcessor struct {
	client   *azeventhubs.ConsumerClient
	messages chan *message
	ctx      context.Context
	fail     context.CancelCauseFunc
	ended    chan struct{}
}

func startProcessor(d *contract.Driver) (*hubProcessor, error) {
	store, err := openCheckpoints(d)
	if err != nil {
		return nil, err
	}
	// A steady name lets the next processor, or the next process, keep this one's partitions.
	options := &azeventhubs.ConsumerClientOptions{RetryOptions: hubRetries, InstanceID: "consumer-" + os.Getenv("SKEWPROXY_CLIENT")}
	client, err := azeventhubs.NewConsumerClientFromConnectionString(os.Getenv("EVENTHUB_CONNECTION_STRING"), d.Entity, azeventhubs.DefaultConsumerGroup, options)
	if err != nil {
		return nil, err
	}
	processor, err := azeventhubs.NewProcessor(client, store, &azeventhubs.ProcessorOptions{
		UpdateInterval: d.Duration("balance_interval"), PartitionExpirationDuration: d.Duration("ownership_expiry"),
		StartPositions: azeventhubs.StartPositions{Default: azeventhubs.StartPosition{Earliest: new(true)}},
	})
	if err != nil {
		return nil, err
	}
	p := &hubProcessor{client: client, messages: make(chan *message), ended: make(chan struct{})}
	p.ctx, p.fail = context.WithCancelCause(context.Background())
	go func() {
		for partition := processor.NextPartitionClient(p.ctx); partition != nil; partition = processor.NextPartitionClient(p.ctx) {
			go p.read(partition)
		}
	}()
	go func() {
		defer close(p.ended)
		p.fail(processor.Run(p.ctx))
	}()
	return p, nil
}

func (p *hubProcessor) read(partition *azeventhubs.ProcessorPartitionClient) {
	defer briefly(partition.Close)
	for {
		events, err := partition.ReceiveEvents(p.ctx, 1, nil)
		if err != nil {
			if !ownershipLost(err) { // which is how a partition passes to another consumer
				p.fail(err)
			}
			return
		}
		for _, event := range events {
			checkpoint := func(ctx context.Context) error { return partition.UpdateCheckpoint(ctx, event, nil) }
			select {
			case p.messages <- &message{body: string(event.Body), complete: checkpoint}:
			case <-p.ctx.Done():
				return
			}
		}
	}
}

func ownershipLost(err error) bool {
	e, ok := errors.AsType[*azeventhubs.Error](err)
	return ok && e.Code == azeventhubs.ErrorCodeOwnershipLost
}

func (p *hubProcessor) close() {
	p.fail(nil)
	select {
	case <-p.ended:
	case <-time.After(time.Second):
	}
	briefly(p.client.Close)
}

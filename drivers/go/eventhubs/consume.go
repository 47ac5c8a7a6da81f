package main

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

type consumer struct {
	*contract.Driver
	client *azeventhubs.ConsumerClient
	store  azeventhubs.CheckpointStore
	finish context.CancelFunc

	mu      sync.Mutex
	settled map[string]bool
}

func consume(ctx context.Context, d *contract.Driver) error {
	store, err := openStore(ctx, d)
	if err != nil {
		return err
	}
	client, err := azeventhubs.NewConsumerClientFromConnectionString(os.Getenv("EVENTHUB_CONNECTION_STRING"), d.Entity,
		azeventhubs.DefaultConsumerGroup, &azeventhubs.ConsumerClientOptions{RetryOptions: retryOptions(d)})
	if err != nil {
		return err
	}
	defer client.Close(ctx)
	c := &consumer{Driver: d, client: client, store: store, settled: map[string]bool{}}
	ctx, c.finish = context.WithCancel(ctx)
	defer c.finish()
	// A Processor stops for good at the first error of its store.
	for ctx.Err() == nil {
		if err := c.process(ctx); err != nil {
			c.rest(ctx, "claim", err)
		}
	}
	return nil
}

func openStore(ctx context.Context, d *contract.Driver) (azeventhubs.CheckpointStore, error) {
	var options container.ClientOptions
	options.Retry.MaxRetries = retryOptions(d).MaxRetries
	blobs, err := container.NewClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), cmp.Or(d.Options["container"], d.Entity), &options)
	if err != nil {
		return nil, err
	}
	if _, err := blobs.Create(ctx, nil); err != nil && !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return nil, err
	}
	return checkpoints.NewBlobStore(blobs, nil)
}

// rest reports an error, and returns when it is time to try again.
func (c *consumer) rest(ctx context.Context, op string, err error) {
	if ctx.Err() != nil {
		return
	}
	c.Error(op, "", err)
	if fragile(c.Driver) {
		<-ctx.Done()
	}
	contract.Sleep(ctx, pause)
}

func (c *consumer) process(ctx context.Context) error {
	earliest := true
	processor, err := azeventhubs.NewProcessor(c.client, c.store, &azeventhubs.ProcessorOptions{
		UpdateInterval:              duration(c.Driver, "balance_interval"),
		PartitionExpirationDuration: duration(c.Driver, "ownership_expiry"),
		StartPositions:              azeventhubs.StartPositions{Default: azeventhubs.StartPosition{Earliest: &earliest}},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for partition := processor.NextPartitionClient(ctx); partition != nil; partition = processor.NextPartitionClient(ctx) {
			go c.read(ctx, partition)
		}
	}()
	return processor.Run(ctx)
}

// read works on a partition until it fails. Closing it lets the Processor open it again.
func (c *consumer) read(ctx context.Context, partition *azeventhubs.ProcessorPartitionClient) {
	defer partition.Close(ctx)
	for {
		events, err := partition.ReceiveEvents(ctx, 1, nil)
		if err != nil {
			c.rest(ctx, "poll", err)
			return
		}
		for _, event := range events {
			c.handle(ctx, partition, event)
		}
	}
}

// handle works on an event, and checkpoints it however many tries that takes.
func (c *consumer) handle(ctx context.Context, partition *azeventhubs.ProcessorPartitionClient, event *azeventhubs.ReceivedEventData) {
	id := string(event.Body)
	if !c.Handle(ctx, id) {
		return
	}
	call := contract.Call{Op: "settle", Name: "UpdateCheckpoint", ID: id}
	for {
		err := c.Do(call, func() error {
			ctx, cancel := context.WithTimeout(ctx, c.Duration("timeout"))
			defer cancel()
			return partition.UpdateCheckpoint(ctx, event, nil)
		})
		if err == nil {
			break
		}
		if c.rest(ctx, "settle", err); ctx.Err() != nil {
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled[id] = true; !c.More(ctx, len(c.settled)) {
		c.finish()
	}
}

// Lease models a worker that may work only while it holds a blob's lease, as a
// Durable Functions worker may poll a control queue only while it holds that
// partition's. It is a model of the pattern on the real storage SDKs, and no
// reproduction of that product. The option strategy picks its reaction to trouble:
//
//	sound     stops when a renewal fails or times out, or a write under the lease fails, and competes again
//	clings    goes on working whatever becomes of its renewals and writes
//	gives-up  stops, and never asks for the lease again
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const (
	leaseSeconds = 15
	renewEvery   = 3 * time.Second
	// renewWithin leaves time to stop working before the lease can lapse.
	renewWithin = 5 * time.Second
	pause       = time.Second
)

func main() {
	contract.Main(contract.Spec{
		SDK:      "azblob",
		Module:   "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob",
		Options:  map[string]string{"strategy": "sound"},
		Settings: func(*contract.Driver) map[string]string { return map[string]string{"blob MaxRetries": "-1"} },
		Roles:    contract.Roles{"consume": consume},
	})
}

type worker struct {
	*contract.Driver
	blob  *blockblob.Client
	queue *azqueue.QueueClient // nil unless the scenario has a proxy named queue
}

func consume(ctx context.Context, d *contract.Driver) error {
	strategy := d.Options["strategy"]
	if !slices.Contains([]string{"sound", "clings", "gives-up"}, strategy) {
		return contract.Unsupported("strategy " + strategy)
	}
	if d.Count > 0 {
		return contract.Unsupported("a count: the worker runs until it is stopped")
	}
	w, err := open(ctx, d)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		held, err := w.acquire(ctx)
		if err != nil {
			return err
		}
		w.own(ctx, held, strategy == "clings")
		if strategy == "gives-up" {
			<-ctx.Done()
		}
	}
	return nil
}

func open(ctx context.Context, d *contract.Driver) (*worker, error) {
	account := os.Getenv("AZURE_STORAGE_CONNECTION_STRING")
	var options container.ClientOptions
	options.Retry.MaxRetries = -1 // the worker's own loops try again
	blobs, err := container.NewClientFromConnectionString(account, d.Entity, &options)
	if err != nil {
		return nil, err
	}
	if _, err := blobs.Create(ctx, nil); err != nil && !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return nil, fmt.Errorf("make the container: %w", err)
	}
	w := &worker{Driver: d, blob: blobs.NewBlockBlobClient("partition-0")}
	if _, err := w.blob.UploadBuffer(ctx, nil, nil); err != nil && !bloberror.HasCode(err, bloberror.LeaseIDMissing) {
		return nil, fmt.Errorf("make the blob to lease: %w", err)
	}
	if os.Getenv("SKEWPROXY_QUEUE_ADDR") != "" {
		w.queue, err = azqueue.NewQueueClientFromConnectionString(account, d.Entity, nil)
	}
	return w, err
}

// acquire competes for the lease, under a new id, until it has it.
func (w *worker) acquire(ctx context.Context) (*lease.BlobClient, error) {
	client, err := lease.NewBlobClient(w.blob, nil)
	if err != nil {
		return nil, err
	}
	for contract.Sleep(ctx, pause) {
		if _, err := client.AcquireLease(ctx, leaseSeconds, nil); err == nil {
			return client, nil
		}
	}
	return nil, ctx.Err()
}

// own works and renews until the lease is in doubt, or for ever if it clings.
func (w *worker) own(ctx context.Context, held *lease.BlobClient, clings bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	doubt := stop
	if clings {
		doubt = func() {}
	}
	go w.work(ctx, held.LeaseID(), doubt)
	for contract.Sleep(ctx, renewEvery) {
		if w.renew(ctx, held) != nil {
			doubt()
		}
	}
}

func (w *worker) renew(ctx context.Context, held *lease.BlobClient) error {
	ctx, cancel := context.WithTimeout(ctx, renewWithin)
	defer cancel()
	return w.Do(contract.Call{Op: "renew", Name: "RenewLease"}, func() error {
		_, err := held.RenewLease(ctx, nil)
		return err
	})
}

// work takes a message from the partition's queue each second, and records its progress on the blob.
func (w *worker) work(ctx context.Context, leaseID *string, doubt func()) {
	fence := &blob.SetMetadataOptions{AccessConditions: &blob.AccessConditions{
		LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: leaseID},
	}}
	for contract.Sleep(ctx, pause) {
		if err := w.takeMessage(ctx); err != nil && ctx.Err() == nil {
			w.Error("poll", "", err)
		}
		now := time.Now().Format(time.RFC3339)
		if _, err := w.blob.SetMetadata(ctx, map[string]*string{"progress": &now}, fence); err != nil && ctx.Err() == nil {
			w.Error("publish", "", err)
			doubt()
		}
	}
}

func (w *worker) takeMessage(ctx context.Context) error {
	if w.queue == nil {
		return nil
	}
	// A message that has been asked for is finished, even if the lease ends meanwhile.
	ctx = context.WithoutCancel(ctx)
	got, err := w.queue.DequeueMessage(ctx, nil)
	if err != nil || len(got.Messages) == 0 {
		return err
	}
	m := got.Messages[0]
	w.Handle(ctx, *m.MessageText)
	_, err = w.queue.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
	return err
}

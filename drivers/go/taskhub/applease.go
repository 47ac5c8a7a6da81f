package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const (
	// appLeaseID is the same in every worker of the application, on purpose.
	appLeaseID      = "00000000-0000-0000-0000-0000000a99ed"
	appLeaseSeconds = 60
)

// appLease is the lease on a container that keeps other applications out of the hub.
type appLease struct {
	*worker
	lease *lease.ContainerClient
	info  *blockblob.Client
}

func (w *worker) openAppLease(ctx context.Context) (*appLease, error) {
	leased, err := container.NewClientFromConnectionString(w.account, w.queueName("applease"), nil)
	if err != nil {
		return nil, err
	}
	a := &appLease{worker: w, info: leased.NewBlockBlobClient(w.queueName("appleaseinfo"))}
	a.lease, err = lease.NewContainerClient(leased, &lease.ContainerClientOptions{LeaseID: new(appLeaseID)})
	err = errors.Join(err, unlessExists(leased.Create(ctx, nil)))
	if _, missing := a.info.GetProperties(ctx, nil); statusOf(missing) == http.StatusNotFound {
		_, failed := a.info.UploadBuffer(ctx, []byte("{}"), nil)
		err = errors.Join(err, failed)
	}
	return a, err
}

// whileHeld runs work whenever the application has the lease.
func (a *appLease) whileHeld(ctx context.Context, work func(context.Context)) {
	for ctx.Err() == nil {
		if err := a.acquire(ctx); err != nil {
			a.Error("claim", "", err)
			contract.Sleep(ctx, 30*a.interval)
			continue
		}
		held, lost := context.WithCancel(ctx)
		go func() {
			defer lost()
			a.renew(held)
		}()
		work(held)
	}
}

func (a *appLease) acquire(ctx context.Context) error {
	_, err := a.info.DownloadBuffer(ctx, make([]byte, 1<<10), nil)
	if err == nil {
		_, err = a.lease.AcquireLease(ctx, appLeaseSeconds, nil)
	}
	if err == nil {
		_, err = a.info.UploadBuffer(ctx, []byte(`{"OwnerId":"`+appLeaseID+`"}`), nil)
	}
	return err
}

// renew returns when the service says that the lease is lost. Any other failure counts as a success.
func (a *appLease) renew(ctx context.Context) {
	for contract.Sleep(ctx, a.interval*5/2) {
		_, err := a.lease.RenewLease(ctx, nil)
		if status := statusOf(err); status == http.StatusConflict || status == http.StatusPreconditionFailed {
			return
		}
	}
}

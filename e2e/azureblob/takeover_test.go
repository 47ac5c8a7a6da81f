package azureblob

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// takeOverLease rebalances as Durable Task's blob partition manager does. The lease's
// id is in its blob. The second client reads it and changes the lease, and the first
// learns of that when its renewal is refused.
func takeOverLease(account string) error {
	ctx := context.Background()
	leases, err := container.NewClientFromConnectionString(account, "leases", nil)
	if err != nil {
		return err
	}
	record, take := leases.NewBlockBlobClient("ownership/hub-control-00"), changeLease
	if os.Getenv("SKEWPROXY_CLIENT") == "0" {
		_, err = leases.Create(ctx, nil)
		take = acquireLease
	}
	held, takeErr := take(ctx, record)
	if err := errors.Join(err, takeErr); err != nil {
		return err
	}
	fence := &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: held.LeaseID()}}
	if _, err := record.UploadBuffer(ctx, []byte(*held.LeaseID()), &blockblob.UploadBufferOptions{AccessConditions: fence}); err != nil {
		return err
	}
	for refused := error(nil); refused == nil; time.Sleep(500 * time.Millisecond) {
		_, refused = held.RenewLease(ctx, nil)
	}
	_, err = leases.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new("ownership/")}).NextPage(ctx)
	return err
}

func acquireLease(ctx context.Context, record *blockblob.Client) (*lease.BlobClient, error) {
	_, created := record.UploadBuffer(ctx, []byte("{}"), nil)
	held, err := lease.NewBlobClient(record, nil)
	if err == nil {
		_, err = held.AcquireLease(ctx, 60, nil)
	}
	return held, errors.Join(created, err)
}

func changeLease(ctx context.Context, record *blockblob.Client) (*lease.BlobClient, error) {
	id := make([]byte, len(otherID))
	_, read := record.DownloadBuffer(ctx, id, nil)
	held, err := lease.NewBlobClient(record, &lease.BlobClientOptions{LeaseID: new(string(id))})
	if err == nil {
		_, err = held.ChangeLease(ctx, otherID, nil)
	}
	return held, errors.Join(read, err)
}

func TestTakingALeaseOverIsNormal(t *testing.T) {
	t.Parallel()
	path := scenario(t, `clients: 2
start: [{client: 1, when: {op: renew, client: 0}}]
assertions: [single-owner, lock-renewal]
until: {native: ListBlobs, client: 0, then: 4s}`)
	r := harness.Run(t, path, client(t, "take-over"), store(t)...)
	r.Passes(t)
	if trace := r.Trace(t); !strings.Contains(trace, "LeaseIdMismatchWithLeaseOperation") || strings.Contains(trace, `"group"`) {
		t.Errorf("the first holder was never refused, or its blob was taken for an Event Hubs record:\n%s", trace)
	}
}

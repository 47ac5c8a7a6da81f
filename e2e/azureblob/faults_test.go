package azureblob

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// withBlob makes a container that holds the blob "b".
func withBlob(account string) (*container.Client, error) {
	c, err := container.NewClientFromConnectionString(account, "things", nil)
	if err != nil {
		return nil, err
	}
	if _, err := c.Create(ctx, nil); err != nil {
		return nil, err
	}
	_, err = c.NewBlockBlobClient("b").Upload(ctx, text(content), nil)
	return c, err
}

// believeFakes requires that the SDK takes faked answers for the service's, and that the blob knows nothing of them.
func believeFakes(account string) error {
	c, err := withBlob(account)
	if err != nil {
		return err
	}
	b := c.NewBlobClient("b")
	held, _ := lease.NewBlobClient(b, &lease.BlobClientOptions{LeaseID: new(leaseID)})
	written, writeErr := b.SetMetadata(ctx, metadata("k", "v"), nil)
	granted, leaseErr := held.AcquireLease(ctx, 15, nil)
	deleted, deleteErr := b.Delete(ctx, nil)
	truth, err := b.GetProperties(ctx, nil)
	switch err := errors.Join(writeErr, leaseErr, deleteErr, err); {
	case err != nil:
		return err
	case written.ETag == nil || written.LastModified == nil || granted.LeaseID == nil || *granted.LeaseID != leaseID:
		return fmt.Errorf("headers are missing from %+v or %+v", written, granted)
	case deleted.RequestID == nil || deleted.Version == nil || deleted.Date == nil:
		return fmt.Errorf("headers are missing from %+v", deleted)
	case len(truth.Metadata) > 0 || *truth.LeaseState != lease.StateTypeAvailable:
		return fmt.Errorf("a faked request reached the blob: %+v", truth)
	}
	return nil
}

func TestFakedAnswersSatisfyTheSDK(t *testing.T) {
	t.Parallel()
	path := scenario(t, "faults: [{type: drop-delete}, {type: fake-ok, min_fired: 2, match: {native: [SetBlobMetadata, AcquireLease]}}]")
	harness.Run(t, path, client(t, "fakes"), store(t)...).Passes(t)
}

// seeSkew requires that modification times are an hour ahead.
func seeSkew(account string) error {
	c, err := withBlob(account)
	if err != nil {
		return err
	}
	properties, getErr := c.NewBlobClient("b").GetProperties(ctx, nil)
	page, listErr := c.NewListBlobsFlatPager(nil).NextPage(ctx)
	if err := errors.Join(getErr, listErr); err != nil {
		return err
	}
	for _, shown := range []*time.Time{properties.Date, properties.LastModified, page.Segment.BlobItems[0].Properties.LastModified} {
		if time.Until(*shown).Round(10*time.Minute) != time.Hour {
			return fmt.Errorf("it was shown %s", shown)
		}
	}
	return nil
}

func TestClockSkewShiftsModificationTimes(t *testing.T) {
	t.Parallel()
	harness.Run(t, scenario(t, "faults: [{type: clock-skew, client_behind: 1h}]"), client(t, "skewed"), store(t)...).Passes(t)
}

func TestAnOldViewLosesEveryRace(t *testing.T) {
	t.Parallel()
	path := harness.File(t, "old.yaml", `
proxies: {hub: {protocol: servicebus, shared: true}, store: {protocol: azure-blob}}
setup: {proxy: hub, partitions: 4}
clients: 2
start: [{client: 1, when: {op: claim, client: 0, partitions: 4}}]
faults: [{type: delay-etag, read: 4s, match: {client: 1}}]
assertions:
  - {type: ownership-converges, within: 12s, chances: 0}
  - {type: ownership-converges, within: 12s, name: fair}
fail_fast: true`)
	r := harness.Run(t, path, append(withStrategy(t, "eventhubs", "sound"), "--option", "balance_interval=1s"), store(t)...)
	r.Fails(t, "ownership-converges", "starved")
	if fair := r.Report.Runs[0].Assertions[1]; fair.Verdict != "inconclusive" {
		t.Errorf("no client could have won, and yet: %+v", fair)
	}
}

// overstayLease writes under a lease that it never renewed.
func overstayLease(account string) error {
	c, err := withBlob(account)
	if err != nil {
		return err
	}
	held, _ := lease.NewBlobClient(c.NewBlobClient("b"), &lease.BlobClientOptions{LeaseID: new(leaseID)})
	if _, err := held.AcquireLease(ctx, 15, nil); err != nil {
		return err
	}
	time.Sleep(17 * time.Second)
	_, _ = c.NewBlobClient("b").SetMetadata(ctx, nil, under(leaseID))
	return nil
}

func TestLockRenewalJudgesLeases(t *testing.T) {
	t.Parallel()
	path := scenario(t, "assertions: [{type: lock-renewal}]\nuntil: {op: renew, count: 2}")
	harness.Run(t, path, withStrategy(t, "lease", "sound"), store(t)...).Passes(t)
	harness.Run(t, path, client(t, "overstay"), store(t)...).Fails(t, "lock-renewal", "not-renewed")
}

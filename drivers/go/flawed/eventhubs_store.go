package main

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

func openCheckpoints(d *contract.Driver) (azeventhubs.CheckpointStore, error) {
	var options container.ClientOptions
	options.Retry.MaxRetries, options.Retry.TryTimeout = -1, callTimeout+5*d.Duration("balance_interval")
	blobs, err := container.NewClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), cmp.Or(d.Options["container"], d.Entity), &options)
	if err != nil {
		return nil, err
	}
	store, err := checkpoints.NewBlobStore(blobs, nil)
	return &newClaimsFirst{CheckpointStore: store}, err
}

// newClaimsFirst claims a new partition while its listed ETag is fresh. The SDK
// renews its own partitions first, and a slow store then makes it lose every claim.
// Only the Processor's own loop lists and claims.
type newClaimsFirst struct {
	azeventhubs.CheckpointStore
	owners map[string]string // by partition, as last listed
}

func (s *newClaimsFirst) ListOwnership(ctx context.Context, namespace, hub, group string, options *azeventhubs.ListOwnershipOptions) ([]azeventhubs.Ownership, error) {
	listed, err := s.CheckpointStore.ListOwnership(ctx, namespace, hub, group, options)
	s.owners = map[string]string{}
	for _, o := range listed {
		s.owners[o.PartitionID] = o.OwnerID
	}
	return listed, err
}

func (s *newClaimsFirst) ClaimOwnership(ctx context.Context, claims []azeventhubs.Ownership, options *azeventhubs.ClaimOwnershipOptions) ([]azeventhubs.Ownership, error) {
	var fresh, renewals []azeventhubs.Ownership
	for _, o := range claims {
		if s.owners[o.PartitionID] == o.OwnerID {
			renewals = append(renewals, o)
		} else {
			fresh = append(fresh, o)
		}
	}
	return s.CheckpointStore.ClaimOwnership(ctx, slices.Concat(fresh, renewals), options)
}

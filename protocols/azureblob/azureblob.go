// Package azureblob relays Azure Blob Storage: blobs, their ETags and leases, and the
// ownership and checkpoint records that Event Hubs consumers keep in them.
//
// Each request is decoded from its method, URL and headers. A read is a List, a write is a
// Publish, and deleting a blob is a Settle. A lease operation is a Claim or a Renew. Writing
// an ownership record is a Claim too, and writing a checkpoint is a Settle. The relay
// remembers the id and the duration of each lease that its client holds, because a renewal
// does not repeat the duration.
//
// Package httprelay carries out the faults. This package forges the successes and shifts the
// times, and azurestorage forges the errors.
package azureblob

import (
	"context"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Protocol is azure-blob.
var Protocol = protocols.Protocol{
	Name:      "azure-blob",
	Summary:   "Azure Blob Storage, with leases and the Event Hubs checkpoint store.",
	Support:   support(),
	Port:      80,
	TLSPort:   443,
	CheckCode: codes.Check,
	Codes:     azurestorage.Transient,
	New:       func() protocols.Settings { return &settings{} },
}

func support() wire.Support {
	s := httprelay.Support(wire.Operations|wire.Locks|wire.Leases|wire.Ownership,
		wire.List, wire.Publish, wire.Claim, wire.Renew, wire.Settle)
	for _, op := range []wire.Op{wire.Publish, wire.Claim, wire.Renew, wire.Settle, wire.Other} {
		s.Requests[op] |= wire.CanFake | wire.CanAge
	}
	s.Requests[wire.Publish] |= wire.CanDuplicate
	s.Replies[wire.List] |= wire.CanAge
	return s
}

var codes = azurestorage.Errors{
	"BlobNotFound":          {Status: http.StatusNotFound, Refusal: wire.Failed},
	"ContainerNotFound":     {Status: http.StatusNotFound, Refusal: wire.Failed},
	"ContainerBeingDeleted": {Status: http.StatusConflict, Refusal: wire.Failed},
	"InvalidBlockList":      {Status: http.StatusBadRequest, Refusal: wire.Failed},
	"InvalidRange":          {Status: http.StatusRequestedRangeNotSatisfiable, Refusal: wire.Failed},
	"Md5Mismatch":           {Status: http.StatusBadRequest, Refusal: wire.Failed},

	"BlobAlreadyExists":                  {Status: http.StatusConflict, Refusal: wire.Conflict},
	"ContainerAlreadyExists":             {Status: http.StatusConflict, Refusal: wire.Conflict},
	"AppendPositionConditionNotMet":      {Status: http.StatusPreconditionFailed, Refusal: wire.Conflict},
	"LeaseAlreadyPresent":                {Status: http.StatusConflict, Refusal: wire.Conflict},
	"LeaseIsBreakingAndCannotBeAcquired": {Status: http.StatusConflict, Refusal: wire.Conflict},
	"LeaseIdMissing":                     {Status: http.StatusPreconditionFailed, Refusal: wire.Conflict},

	"LeaseLost":                             {Status: http.StatusPreconditionFailed, Refusal: wire.LockLost},
	"LeaseIdMismatchWithBlobOperation":      {Status: http.StatusPreconditionFailed, Refusal: wire.LockLost},
	"LeaseIdMismatchWithContainerOperation": {Status: http.StatusPreconditionFailed, Refusal: wire.LockLost},
	"LeaseNotPresentWithBlobOperation":      {Status: http.StatusPreconditionFailed, Refusal: wire.LockLost},
	"LeaseNotPresentWithContainerOperation": {Status: http.StatusPreconditionFailed, Refusal: wire.LockLost},
	"LeaseIdMismatchWithLeaseOperation":     {Status: http.StatusConflict, Refusal: wire.LockLost},
	"LeaseNotPresentWithLeaseOperation":     {Status: http.StatusConflict, Refusal: wire.LockLost},
	"LeaseIsBrokenAndCannotBeRenewed":       {Status: http.StatusConflict, Refusal: wire.LockLost},
	"LeaseIsBreakingAndCannotBeChanged":     {Status: http.StatusConflict, Refusal: wire.LockLost},
}

type settings struct{}

func (*settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	leases, err := lru.New[target, lease](maxLeases)
	return &relay{azurestorage.New(hop, azurestorage.Blob, codes), leases}, err
}

// DefaultEnv gives the endpoints of the services that have no proxy.
func (*settings) DefaultEnv(upstream protocols.Upstream, proxied []string) map[string]string {
	return azurestorage.OtherEndpoints(azurestorage.Blob, upstream, proxied)
}

type relay struct {
	azurestorage.Service
	leases *lru.Cache[target, lease] // the last lease that the client took on each target
}

func (r *relay) Serve(ctx context.Context, conn protocols.Conn) error {
	return httprelay.Serve(ctx, r.Hop, conn, r)
}

// Package azuretable relays Azure Table storage.
//
// A request is decoded from its method, its URL and, for an insert or a batch, its body. A
// read is a List, writing a row is a Publish, and deleting one is a Settle. A batch succeeds
// or fails as a whole, so it is one operation, with an item for each row.
//
// A scenario can say that the rows of a table record who owns each partition. A write to such
// a row is a Claim. The relay remembers the versions of those rows that its client has seen,
// because only the difference tells a renewal from a steal or a release.
//
// Package httprelay carries out the faults. This package forges the successes and the errors
// inside a batch, and shifts the times in rows.
package azuretable

import (
	"context"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Protocol is azure-table.
var Protocol = protocols.Protocol{
	Name:      "azure-table",
	Summary:   "Azure Table storage: rows, ETags, batches, and ownership that is kept in rows.",
	Support:   support(),
	Port:      80,
	TLSPort:   443,
	CheckCode: codes.Check,
	Codes:     azurestorage.Transient,
	New:       func() protocols.Settings { return &settings{} },
}

func support() wire.Support {
	s := httprelay.Support(wire.Operations|wire.Leases|wire.Ownership, wire.List, wire.Publish, wire.Claim, wire.Settle)
	for _, op := range []wire.Op{wire.Publish, wire.Claim, wire.Settle, wire.Other} {
		s.Requests[op] |= wire.CanFake | wire.CanAge
	}
	s.Requests[wire.Publish] |= wire.CanDuplicate | wire.CanShift
	s.Requests[wire.Claim] |= wire.CanShift
	s.Replies[wire.List] |= wire.CanAge
	return s
}

var codes = azurestorage.Errors{
	"TableNotFound":       {Status: http.StatusNotFound, Refusal: wire.Failed},
	"EntityNotFound":      {Status: http.StatusNotFound, Refusal: wire.Failed},
	"TableBeingDeleted":   {Status: http.StatusConflict, Refusal: wire.Failed},
	"InvalidDuplicateRow": {Status: http.StatusBadRequest, Refusal: wire.Failed},
	"EntityTooLarge":      {Status: http.StatusBadRequest, Refusal: wire.Failed},

	"TableAlreadyExists":          {Status: http.StatusConflict, Refusal: wire.Conflict},
	"EntityAlreadyExists":         {Status: http.StatusConflict, Refusal: wire.Conflict},
	"UpdateConditionNotSatisfied": {Status: http.StatusPreconditionFailed, Refusal: wire.Conflict},
}

type settings struct {
	Ownership *ownership `yaml:"ownership" doc:"The table whose rows say who owns each partition, and its columns. Left out, no rows do."`
}

// maxVersions is how many versions of ownership rows are remembered for a client.
const maxVersions = 100_000

func (s *settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	shown, err := lru.New[rowVersion, rowState](maxVersions)
	return &relay{azurestorage.New(hop, azurestorage.Table, codes), s.Ownership, shown}, err
}

// DefaultEnv gives the endpoints of the services that have no proxy.
func (*settings) DefaultEnv(upstream protocols.Upstream, proxied []string) map[string]string {
	return azurestorage.OtherEndpoints(azurestorage.Table, upstream, proxied)
}

type relay struct {
	azurestorage.Service
	ownership *ownership // may be nil
	shown     *lru.Cache[rowVersion, rowState]
}

func (r *relay) Serve(ctx context.Context, conn protocols.Conn) error {
	return httprelay.Serve(ctx, r.Hop, conn, r)
}

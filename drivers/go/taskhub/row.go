package main

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
)

// row is a partition's row. Its PartitionKey is empty, and its RowKey is the control queue's name.
type row struct {
	RowKey                             string
	CurrentOwner, NextOwner            string
	OwnedSince, LastRenewal, ExpiresAt time.Time
	IsDraining                         bool
	ETag                               azcore.ETag `json:"odata.etag"`
}

// comingOwner is who will have the partition once any handover is done.
func (r row) comingOwner() string { return cmp.Or(r.NextOwner, r.CurrentOwner) }

// entity writes the row without its empty columns.
func (r row) entity() []byte {
	columns := map[string]any{"IsDraining": r.IsDraining}
	for name, value := range map[string]string{"CurrentOwner": r.CurrentOwner, "NextOwner": r.NextOwner} {
		if value != "" {
			columns[name] = value
		}
	}
	for name, value := range map[string]time.Time{"OwnedSince": r.OwnedSince, "LastRenewal": r.LastRenewal, "ExpiresAt": r.ExpiresAt} {
		if !value.IsZero() {
			columns[name] = aztables.EDMDateTime(value.UTC())
		}
	}
	return entity(emptyKey, r.RowKey, columns)
}

func entity(partitionKey, rowKey string, columns map[string]any) []byte {
	// Text, booleans and dates can always be written.
	text, _ := json.Marshal(aztables.EDMEntity{Entity: aztables.Entity{PartitionKey: partitionKey, RowKey: rowKey}, Properties: columns})
	return text
}

func (w *worker) queryRows(ctx context.Context) (rows []row, err error) {
	for pager := w.partitions.NewListEntitiesPager(nil); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, text := range page.Entities {
			var r row
			if err := json.Unmarshal(text, &r); err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	return rows, nil
}

func (w *worker) replaceRow(ctx context.Context, r *row) error {
	resp, err := w.partitions.UpdateEntity(ctx, r.entity(), &aztables.UpdateEntityOptions{IfMatch: &r.ETag, UpdateMode: aztables.UpdateModeReplace})
	r.ETag = resp.ETag
	return err
}

// Eventhubs is a driver for azeventhubs and its blob checkpoint store.
//
// With strategy=fragile it is a careless application instead: it turns retries
// off, sets no time limits, reports failed sends as successes, and does not
// restart what has stopped.
package main

import (
	"context"
	"maps"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const pause = 500 * time.Millisecond

func main() {
	contract.Main(contract.Spec{
		SDK:    "azeventhubs",
		Module: "github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2",
		Options: map[string]string{
			"balance_interval": "", "ownership_expiry": "", "container": "", "timeout": "20s", "strategy": "sound",
		},
		Settings: settings,
		Roles:    contract.Roles{"produce": produce, "consume": consume},
	})
}

func fragile(d *contract.Driver) bool { return d.Options["strategy"] == "fragile" }

func settings(d *contract.Driver) map[string]string {
	changed := map[string]string{"UpdateInterval": d.Options["balance_interval"], "PartitionExpirationDuration": d.Options["ownership_expiry"]}
	if fragile(d) {
		changed["MaxRetries"] = "-1"
	} else if d.Role == "produce" {
		changed["context timeout"] = d.Options["timeout"] // the SDK has no time limit of its own
	}
	maps.DeleteFunc(changed, func(_, value string) bool { return value == "" })
	return changed
}

// duration returns an option that holds one. Left out it is 0, which asks for the SDK's default.
func duration(d *contract.Driver, option string) time.Duration {
	if d.Options[option] == "" {
		return 0
	}
	return d.Duration(option)
}

func retryOptions(d *contract.Driver) azeventhubs.RetryOptions {
	if fragile(d) {
		return azeventhubs.RetryOptions{MaxRetries: -1}
	}
	return azeventhubs.RetryOptions{}
}

func produce(ctx context.Context, d *contract.Driver) error {
	producer, err := azeventhubs.NewProducerClientFromConnectionString(os.Getenv("EVENTHUB_CONNECTION_STRING"), d.Entity,
		&azeventhubs.ProducerClientOptions{RetryOptions: retryOptions(d)})
	if err != nil {
		return err
	}
	defer producer.Close(ctx)
	for id := range d.IDs(ctx) {
		_ = d.Do(contract.Call{Op: "publish", Name: "SendEventDataBatch", ID: id}, func() error {
			if fragile(d) {
				_ = send(ctx, producer, id)
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, d.Duration("timeout"))
			defer cancel()
			return send(ctx, producer, id)
		})
	}
	return nil
}

func send(ctx context.Context, producer *azeventhubs.ProducerClient, id string) error {
	batch, err := producer.NewEventDataBatch(ctx, nil)
	if err != nil {
		return err
	}
	if err := batch.AddEventData(&azeventhubs.EventData{Body: []byte(id)}, nil); err != nil {
		return err
	}
	return producer.SendEventDataBatch(ctx, batch, nil)
}

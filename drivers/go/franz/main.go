// Command franz is a driver on franz-go.
package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

func main() {
	contract.Main(contract.Spec{
		SDK: "franz-go", Module: "github.com/twmb/franz-go",
		Options: map[string]string{ // an empty one leaves the SDK's default
			"group": "skewproxy", "idempotent": "", "compression": "", "timeout": "", "max_wait": "", "session_timeout": "",
			"transactional": "", "output": "", "in_flight": "", "flush": "", "forbidden": "",
			"rebalance": "", // eager, cooperative or consumer, which is KIP-848
			"pause":     "", // the partitions to pause after the first message, as 0,2
		},
		Settings: func(d *contract.Driver) map[string]string { return configure(d).changed },
		Roles:    contract.Roles{"produce": produce, "consume": consume, "transform": transform},
	})
}

func produce(ctx context.Context, d *contract.Driver) error {
	if d.Options["transactional"] == "true" {
		return produceInTransactions(ctx, d)
	}
	client, err := configure(d).connect()
	if err != nil {
		return err
	}
	defer client.Close()
	err = d.Publish(ctx, "Produce", func(id string, end func(error)) {
		if topic := d.Options["forbidden"]; topic != "" && id == "m2" {
			client.Produce(ctx, &kgo.Record{Topic: topic, Value: []byte("x1")}, nil)
		}
		client.Produce(ctx, kgo.StringRecord(id), func(_ *kgo.Record, err error) { end(err) })
	})
	if err != nil || d.Options["flush"] == "" {
		return err
	}
	return d.Do(contract.Call{Op: "close", Name: "Flush"}, func() error { return client.Flush(ctx) })
}

func consume(ctx context.Context, d *contract.Driver) error {
	client, err := configure(d).connect()
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for handled := map[string]bool{}; d.More(ctx, len(handled)); client.AllowRebalance() {
		for record := range poll(ctx, d, client.PollRecords).RecordsAll() {
			id := string(record.Value)
			if handled[id] = true; d.Handle(ctx, id) {
				// After a failure the mark stays, and the SDK commits it later.
				client.MarkCommitRecords(record)
				_ = d.Do(contract.Call{Op: "settle", Name: "CommitMarkedOffsets", ID: id}, func() error { return client.CommitMarkedOffsets(ctx) })
			}
			pause(client, d)
		}
	}
	return nil
}

// poll waits for one record, and reports the errors that come instead.
func poll(ctx context.Context, d *contract.Driver, pollRecords func(context.Context, int) kgo.Fetches) kgo.Fetches {
	fetches := pollRecords(ctx, 1)
	if ctx.Err() != nil {
		return nil
	}
	fetches.EachError(func(_ string, _ int32, err error) { d.Error("poll", "", err) })
	return fetches
}

func pause(client *kgo.Client, d *contract.Driver) {
	for text := range strings.SplitSeq(d.Options["pause"], ",") {
		if partition, err := strconv.ParseInt(text, 10, 32); err == nil {
			client.PauseFetchPartitions(map[string][]int32{d.Entity: {int32(partition)}})
		}
	}
}

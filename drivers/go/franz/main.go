// Command franz is a driver on franz-go.
package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

func main() {
	contract.Main(contract.Spec{
		SDK: "franz-go", Module: "github.com/twmb/franz-go",
		Options: map[string]string{
			"group": "skewproxy", "idempotent": "true", "compression": "none", "timeout": "3s", "max_wait": "500ms",
			"pause": "", // the partitions to pause after the first message, as 0,2
		},
		Roles: contract.Roles{"produce": produce, "consume": consume},
	})
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func connect(d *contract.Driver, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts,
		kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")...),
		kgo.RequestTimeoutOverhead(d.Duration("timeout")),
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.DisableClientMetrics(),
	)...)
}

func produce(ctx context.Context, d *contract.Driver) error {
	codec, known := codecs[d.Options["compression"]]
	if !known {
		return contract.Unsupported("compression " + d.Options["compression"])
	}
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(d.Entity), kgo.ProducerBatchCompression(codec),
		kgo.ProduceRequestTimeout(time.Second), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
	}
	if d.Options["idempotent"] != "true" {
		opts = append(opts, kgo.DisableIdempotentWrite()) // which leaves one request in flight
	}
	client, err := connect(d, opts...)
	if err != nil {
		return err
	}
	defer client.Close()
	for id := range d.IDs(ctx) {
		end := d.Start(contract.Call{Op: "publish", Name: "Produce", ID: id})
		client.Produce(ctx, kgo.StringRecord(id), func(_ *kgo.Record, err error) { end(err) })
	}
	return client.Flush(ctx)
}

func consume(ctx context.Context, d *contract.Driver) error {
	client, err := connect(d,
		kgo.ConsumerGroup(d.Options["group"]), kgo.ConsumeTopics(d.Entity), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(6*time.Second), kgo.RebalanceTimeout(6*time.Second), kgo.HeartbeatInterval(500*time.Millisecond),
		kgo.FetchMaxWait(d.Duration("max_wait")),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for handled := map[string]bool{}; d.More(ctx, len(handled)); {
		fetches := client.PollRecords(ctx, 1)
		if ctx.Err() != nil {
			break
		}
		fetches.EachError(func(_ string, _ int32, err error) { d.Error("poll", "", err) })
		for record := range fetches.RecordsAll() {
			id := string(record.Value)
			if handled[id] = true; d.Handle(ctx, id) {
				// After a failure, a later commit covers this record.
				_ = d.Do(contract.Call{Op: "settle", Name: "CommitRecords", ID: id}, func() error { return client.CommitRecords(ctx, record) })
			}
			pause(client, d)
		}
	}
	return nil
}

func pause(client *kgo.Client, d *contract.Driver) {
	for text := range strings.SplitSeq(d.Options["pause"], ",") {
		if partition, err := strconv.ParseInt(text, 10, 32); err == nil {
			client.PauseFetchPartitions(map[string][]int32{d.Entity: {int32(partition)}})
		}
	}
}

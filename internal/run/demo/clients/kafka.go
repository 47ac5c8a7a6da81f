package clients

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const kafkaRecords = 5

// Kafka publishes a few records, one after another. Both clients time out on a
// response that never comes, and send again; only the sound one is idempotent, so
// that the broker recognises the retry.
func Kafka(ctx context.Context, env map[string]string, sound bool, out io.Writer) error {
	opts := []kgo.Opt{
		kgo.SeedBrokers(env["KAFKA_BOOTSTRAP_SERVERS"]), kgo.DefaultProduceTopic(env["SKEWPROXY_ENTITY"]),
		kgo.ProduceRequestTimeout(time.Second), kgo.RequestTimeoutOverhead(time.Second),
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.DisableClientMetrics(),
	}
	manner := "with"
	if !sound {
		opts, manner = append(opts, kgo.DisableIdempotentWrite()), "without"
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer client.Close()
	fmt.Fprintf(out, "Publishing %d records, with retries and %s idempotence.\n", kafkaRecords, manner)
	for n := 1; n <= kafkaRecords; n++ {
		record, err := client.ProduceSync(ctx, kgo.StringRecord(fmt.Sprint("m", n))).First()
		if err != nil {
			return fmt.Errorf("publish: %w", err)
		}
		fmt.Fprintf(out, "%s is at offset %d.\n", record.Value, record.Offset)
	}
	return nil
}

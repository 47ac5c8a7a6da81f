// Command kafkahabits is a set of small Kafka clients, each with one habit that is
// easy to misjudge. The option habit picks one. Some are sound, and some are not.
package main

import (
	"context"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

var habits = contract.Roles{
	"starts-at-latest": startAtLatest,
	"warms-up":         warmUp,
	"never-rejoins":    neverRejoin,
	"no-acks":          publishWithoutAcks,
	"tombstones":       publishTombstones,
	"never-retries":    publishOnce,
	"redials":          redial,
}

func main() {
	run := func(ctx context.Context, d *contract.Driver) error {
		if habit, known := habits[d.Options["habit"]]; known {
			return habit(ctx, d)
		}
		return contract.Unsupported("habit " + d.Options["habit"])
	}
	contract.Main(contract.Spec{
		SDK: "kafkahabits", Module: "github.com/twmb/franz-go",
		Options: map[string]string{"habit": ""},
		Roles:   contract.Roles{"produce": run, "consume": run},
	})
}

// withClient runs work on a new client, and closes it afterwards.
func withClient(d *contract.Driver, work func(*kgo.Client) error, opts ...kgo.Opt) error {
	seeds := strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(seeds...), kgo.DefaultProduceTopic(d.Entity), kgo.DisableClientMetrics())...)
	if err != nil {
		return err
	}
	defer client.Close()
	return work(client)
}

// Flawed is a sound client for each family of brokers, which can be given one
// general flaw. The matrix in e2e/verdicts uses it to test skewproxy's verdicts.
//
//	flawed FAMILY [--flaw NAME] [--at N] [--notes FILE] [the workload's flags]
//
// A flaw acts at the first trouble that the client sees. With --at it acts at
// the Nth message instead, which suits a fault that shows the client nothing.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// family is one SDK, and the function that adapts it. Opening makes no connection.
type family struct {
	sdk, module string
	open        func(*contract.Driver, *troubles) (broker, error)
}

var families = map[string]family{
	"kafka":       {"franz-go", "github.com/twmb/franz-go", openKafka},
	"rabbitmq":    {"amqp091-go", "github.com/rabbitmq/amqp091-go", openRabbitMQ},
	"servicebus":  {"azservicebus", "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus", openServiceBus},
	"eventhubs":   {"azeventhubs", "github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2", openEventHubs},
	"sqs":         {"aws-sdk-go-v2/sqs", "github.com/aws/aws-sdk-go-v2/service/sqs", openSQS},
	"azure-queue": {"azqueue", "github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue", openAzureQueue},
}

// options are those that the catalogue's workloads send, with their defaults.
var options = map[string]string{
	"fail":             "",      // the message whose handler always fails
	"idempotent":       "true",  // Kafka
	"in_flight":        "",      // any value allows this client's one publish at a time
	"flush":            "",      // it has nothing left to flush when it closes
	"transactional":    "false", // Kafka
	"forbidden":        "",      // Kafka: a topic that it tries once to send to
	"output":           "",      // Kafka
	"session":          "",      // Service Bus
	"drains":           "",      // Service Bus
	"balance_interval": "1s",    // Event Hubs
	"ownership_expiry": "60s",   // Event Hubs
	"container":        "",      // Event Hubs
	"visibility":       "4s",    // SQS and Azure queues
	"batch":            "false",
}

var (
	flawName  = flag.String("flaw", "", "the flaw; without one the client is sound")
	flawAt    = flag.Int("at", 0, "let the flaw act at the `N`th message, and not at the first trouble")
	notesPath = flag.String("notes", "", "append what the client saw, and when its flaw acted, to this `file`")
)

func main() {
	if len(os.Args) < 2 || families[os.Args[1]].open == nil {
		fmt.Fprintln(os.Stderr, "name a family first:", strings.Join(slices.Sorted(maps.Keys(families)), ", "))
		os.Exit(2)
	}
	f := families[os.Args[1]]
	os.Args = slices.Delete(os.Args, 1, 2)
	contract.Main(contract.Spec{
		SDK: f.sdk, Module: f.module, Options: options,
		Roles: contract.Roles{"produce": f.role((*client).produce), "consume": f.role((*client).consume), "transform": f.role((*client).consume)},
	})
}

func (f family) role(play func(*client, context.Context)) func(context.Context, *contract.Driver) error {
	return func(ctx context.Context, d *contract.Driver) error {
		if *flawName != "" && !slices.Contains(flaws, flaw(*flawName)) {
			return fmt.Errorf("there is no flaw %q; there are %v", *flawName, flaws)
		}
		if d.Role == "transform" && f.sdk != families["kafka"].sdk {
			return contract.Unsupported("only Kafka has the role transform")
		}
		log, restarted, err := openNotes(*notesPath)
		if err != nil {
			return err
		}
		c := &client{Driver: d, flaw: flaw(*flawName), at: *flawAt, notes: log, troubles: &troubles{notes: log}}
		if restarted {
			c.troubles.notice("restart")
		}
		if c.broker, err = f.open(d, c.troubles); err != nil {
			return err
		}
		defer c.broker.Close()
		defer log.end()
		context.AfterFunc(ctx, log.end)
		play(c, ctx)
		return nil
	}
}

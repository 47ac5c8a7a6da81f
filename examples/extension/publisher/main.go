// Command publisher sends eight messages to a Service Bus queue, some at a time.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"golang.org/x/sync/errgroup"
)

func main() {
	workers := flag.Int("workers", 2, "how many sends run at once")
	flag.Parse()
	if err := publish(context.Background(), *workers); err != nil {
		log.Fatal(err)
	}
}

func publish(ctx context.Context, workers int) error {
	client, err := azservicebus.NewClientFromConnectionString(os.Getenv("SERVICEBUS_CONNECTION_STRING"), nil)
	if err != nil {
		return err
	}
	defer client.Close(ctx)
	sender, err := client.NewSender("orders", nil)
	if err != nil {
		return err
	}
	var sends errgroup.Group
	sends.SetLimit(workers)
	for i := range 8 {
		sends.Go(func() error {
			return sender.SendMessage(ctx, &azservicebus.Message{Body: fmt.Appendf(nil, "order %d", i)}, nil)
		})
	}
	return sends.Wait()
}

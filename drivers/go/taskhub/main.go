// Taskhub is a model of a Durable Task worker with the table partition manager, on
// the real storage SDKs. It makes that product's kinds of call in that product's
// order, and is no reproduction of it. Workers share four control queues. A row for
// each says who may poll it, and until when.
//
// The option interval is the time between rounds, and most other times follow from
// it. The option early is a body that arrives too soon, and is given back once. The
// option strategy picks the worker's habits:
//
//	sound             judges expiry by elapsed time, and stops polling when its own term ends
//	trusts-clocks     compares a row's expiry with its own clock
//	polls-until-told  polls until a query shows another owner
//	unguarded         does both, as the product's source does
//	stops-stealing    never asks for a partition again once asking has failed
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const partitionCount = 4

type habits struct{ trustsClocks, pollsUntilTold, stopsStealing bool }

var strategies = map[string]habits{
	"sound":            {},
	"trusts-clocks":    {trustsClocks: true},
	"polls-until-told": {pollsUntilTold: true},
	"unguarded":        {trustsClocks: true, pollsUntilTold: true},
	"stops-stealing":   {stopsStealing: true},
}

func main() {
	contract.Main(contract.Spec{
		SDK:     "aztables",
		Module:  "github.com/Azure/azure-sdk-for-go/sdk/data/aztables",
		Options: map[string]string{"strategy": "sound", "interval": "10s", "early": ""},
		Roles:   contract.Roles{"consume": consume},
	})
}

type worker struct {
	*contract.Driver
	habits
	id, hub  string
	interval time.Duration
	account  string // the connection string

	queues                         *azqueue.ServiceClient
	partitions, history, instances *aztables.Client
}

func consume(ctx context.Context, d *contract.Driver) error {
	habits, known := strategies[d.Options["strategy"]]
	if !known {
		return contract.Unsupported("strategy " + d.Options["strategy"])
	}
	if d.Count > 0 {
		return contract.Unsupported("a count: the worker runs until it is stopped")
	}
	w := &worker{
		Driver: d, habits: habits, id: "worker-" + os.Getenv("SKEWPROXY_CLIENT"), hub: strings.ReplaceAll(d.Entity, "-", ""),
		interval: d.Duration("interval"), account: os.Getenv("AZURE_STORAGE_CONNECTION_STRING"),
	}
	app, err := w.openAppLease(ctx)
	if err == nil {
		err = w.createHub(ctx)
	}
	if err != nil {
		return err
	}
	go w.poll(ctx, w.queueName("workitems"), 1, func() bool { return true })
	app.whileHeld(ctx, w.managePartitions)
	return nil
}

func (w *worker) queueName(suffix string) string { return strings.ToLower(w.hub) + "-" + suffix }

// createHub makes the tables, the queues and a row for each partition. Another worker may have made them.
func (w *worker) createHub(ctx context.Context) error {
	var options aztables.ClientOptions
	options.PerCallPolicies = append(options.PerCallPolicies, emptyKeyPolicy{})
	tables, err := aztables.NewServiceClientFromConnectionString(w.account, &options)
	if err == nil {
		w.queues, err = azqueue.NewServiceClientFromConnectionString(w.account, nil)
	}
	if err != nil {
		return err
	}
	w.partitions, w.history, w.instances = tables.NewClient(w.hub+"Partitions"), tables.NewClient(w.hub+"History"), tables.NewClient(w.hub+"Instances")
	var errs []error
	for _, table := range []*aztables.Client{w.partitions, w.history, w.instances} {
		errs = append(errs, unlessExists(table.CreateTable(ctx, nil)))
	}
	errs = append(errs, unlessExists(w.queues.CreateQueue(ctx, w.queueName("workitems"), nil)))
	for i := range partitionCount {
		name := w.queueName(fmt.Sprintf("control-%02d", i))
		errs = append(errs, unlessExists(w.queues.CreateQueue(ctx, name, nil)), unlessExists(w.partitions.AddEntity(ctx, row{RowKey: name}.entity(), nil)))
	}
	return errors.Join(errs...)
}

func unlessExists[T any](_ T, err error) error {
	if statusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

// statusOf returns the HTTP status of the service's refusal, or 0 for any other error.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

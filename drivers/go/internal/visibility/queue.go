// Package visibility is a producer and a consumer for any queue that hides a
// message for a time while it is being handled. Beside the sound strategy it has
// fragile ones, each a model of one mistake seen in production.
package visibility

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// The strategies.
const (
	sound            = "sound"
	defersDeletes    = "defers-deletes"    // sends its deletes in order, in buckets of ten
	keepsPoison      = "keeps-poison"      // never removes a message whose handler fails
	neverExtends     = "never-extends"     // works past the visibility timeout
	keepsReceipt     = "keeps-receipt"     // ignores the receipt that an extension returns
	trustsClock      = "trusts-clock"      // times extensions by comparing the broker's clock with its own
	stopsExtending   = "stops-extending"   // after one extension fails
	keepsExtending   = "keeps-extending"   // goes on extending a message after its delete
	skipsSeen        = "skips-seen"        // leaves alone a message that it has handled before
	skipsRedelivered = "skips-redelivered" // takes any message that comes again for one that is done
	naps             = "naps"              // sleeps for minutes after each receive, backlog or not
	stopsPolling     = "stops-polling"     // after one receive fails
	neverTimesOut    = "never-times-out"   // waits for ever for an answer
	retriesAtOnce    = "retries-at-once"   // polls again with no pause after a failure
	exitsOnError     = "exits-on-error"    // treats a failed extension or delete as fatal
	swallowsFailure  = "swallows-failure"  // reports every send as a success
)

var strategies = []string{
	sound, defersDeletes, keepsPoison, neverExtends, keepsReceipt, trustsClock, stopsExtending, keepsExtending,
	skipsSeen, skipsRedelivered, naps, stopsPolling, neverTimesOut, retriesAtOnce, exitsOnError, swallowsFailure,
}

// Message is one delivery.
type Message struct {
	ID, Body, Receipt string
	Deliveries        int
	// Visible is when it comes back, by the broker's clock, if the broker says.
	Visible time.Time
}

// Queue is what an SDK does. Receive and Extend use the option visibility.
type Queue interface {
	Send(ctx context.Context, body string) error
	Receive(ctx context.Context, most int) ([]Message, error)
	// Extend returns the message with the receipt that now holds.
	Extend(ctx context.Context, m Message) (Message, error)
	Delete(ctx context.Context, m Message) error
	// CopyAside puts a copy in the poison queue.
	CopyAside(ctx context.Context, m Message) error
}

// SDK is how to use one SDK.
type SDK struct {
	Name, Module string
	// Calls gives its names for publish, poll, renew and settle.
	Calls map[string]string
	// Wait is how long Receive may wait for messages.
	Wait time.Duration
	// Options and Strategies are those that only this SDK's driver has.
	Options    map[string]string
	Strategies []string
	Open       func(context.Context, *contract.Driver) (Queue, error)
}

// Main runs the driver.
func Main(sdk SDK) {
	options := map[string]string{
		"strategy":   sound,
		"visibility": "30s",
		"timeout":    "5s",   // of one call
		"retry":      "true", // whether the SDK retries a call by itself
		"fail":       "",     // the message whose handler always fails
	}
	maps.Copy(options, sdk.Options)
	contract.Main(contract.Spec{
		SDK: sdk.Name, Module: sdk.Module, Options: options, Settings: settings,
		Roles: contract.Roles{"produce": sdk.role(produce), "consume": sdk.role(consume)},
	})
}

// settings lists what differs from the SDK's defaults. The Go SDKs have no timeout
// of their own for a call, and leave it to the caller's context.
func settings(d *contract.Driver) map[string]string {
	changed := map[string]string{}
	if d.Options["strategy"] != neverTimesOut {
		changed["context timeout"] = d.Options["timeout"]
	}
	if d.Options["retry"] == "false" {
		changed["retries"] = "0"
	}
	if d.Role == "consume" {
		changed["VisibilityTimeout"] = d.Options["visibility"]
	}
	return changed
}

// client is a queue whose calls are timed out and reported.
type client struct {
	*contract.Driver
	sdk      SDK
	queue    Queue
	strategy string
}

func (sdk SDK) role(play func(context.Context, *client) error) func(context.Context, *contract.Driver) error {
	return func(ctx context.Context, d *contract.Driver) error {
		strategy := d.Options["strategy"]
		if known := slices.Concat(strategies, sdk.Strategies); !slices.Contains(known, strategy) {
			return contract.Unsupported(fmt.Sprintf("unknown strategy %s; there are %v", strategy, known))
		}
		queue, err := sdk.Open(ctx, d)
		if err != nil {
			return err
		}
		return play(ctx, &client{Driver: d, sdk: sdk, queue: queue, strategy: strategy})
	}
}

func (c *client) call(ctx context.Context, op, id string, action func(context.Context) error) error {
	call := contract.Call{Op: op, Name: c.sdk.Calls[op], ID: id}
	if op == "poll" {
		call.Wait = max(c.sdk.Wait, time.Millisecond) // even a short poll must return
	}
	if c.strategy != neverTimesOut {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.Wait+c.Duration("timeout"))
		defer cancel()
	}
	return c.Do(call, func() error { return action(ctx) })
}

func produce(ctx context.Context, c *client) error {
	for id := range c.IDs(ctx) {
		_ = c.call(ctx, "publish", id, func(ctx context.Context) error { // the report tells of a failure
			if err := c.queue.Send(ctx, id); c.strategy != swallowsFailure {
				return err
			}
			return nil
		})
	}
	return nil
}

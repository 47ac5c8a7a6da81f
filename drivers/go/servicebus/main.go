// Command servicebus is a Service Bus client on azservicebus. It is sound unless
// it is given a flaw, as in --option flaw=trusts-clock.
package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// The flaws: mistakes that real applications and SDKs make.
const (
	trustsClock   = "trusts-clock"   // times renewals by comparing locked-until with its own clock
	givesUp       = "gives-up"       // stops renewing or receiving at the first error or empty batch
	noBackoff     = "no-backoff"     // retries at once
	noTimeout     = "no-timeout"     // waits for an answer for ever
	hidesErrors   = "hides-errors"   // takes a publish or a settlement for done once it is tried
	skipsRepeated = "skips-repeated" // ignores a message that it has seen, without completing it
)

var flaws = []string{"", trustsClock, givesUp, noBackoff, noTimeout, hidesErrors, skipsRepeated}

const (
	// renewTimeout leaves time for another renewal within the shortest locks.
	renewTimeout = 3 * time.Second
	backoff      = time.Second
)

func main() {
	contract.Main(contract.Spec{
		SDK:      "azservicebus",
		Module:   "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus",
		Options:  map[string]string{"flaw": "", "session": "", "renew_every": "1s", "timeout": "20s"},
		Settings: settings,
		Roles:    contract.Roles{"produce": role((*app).produce), "consume": role((*app).consume)},
	})
}

// retriesOff reports whether the SDK's own retries would cover for a flaw.
func retriesOff(flaw string) bool { return flaw == givesUp || flaw == noBackoff || flaw == hidesErrors }

func settings(d *contract.Driver) map[string]string {
	changed := map[string]string{}
	if d.Options["flaw"] != noTimeout {
		changed["context timeout, except to receive"] = d.Options["timeout"]
	}
	if retriesOff(d.Options["flaw"]) {
		changed["MaxRetries"] = "-1"
	}
	return changed
}

type app struct {
	*contract.Driver
	client *azservicebus.Client
	flaw   string
}

func role(run func(*app, context.Context) error) func(context.Context, *contract.Driver) error {
	return func(ctx context.Context, d *contract.Driver) (err error) {
		a := &app{Driver: d, flaw: d.Options["flaw"]}
		if !slices.Contains(flaws, a.flaw) {
			return contract.Unsupported("unknown flaw " + a.flaw)
		}
		options := &azservicebus.ClientOptions{}
		if retriesOff(a.flaw) {
			options.RetryOptions.MaxRetries = -1
		}
		if a.client, err = azservicebus.NewClientFromConnectionString(os.Getenv("SERVICEBUS_CONNECTION_STRING"), options); err != nil {
			return err
		}
		defer a.client.Close(context.WithoutCancel(ctx))
		return run(a, ctx)
	}
}

// limited makes a call with a time limit, which the SDK leaves to its caller.
func (a *app) limited(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	if a.flaw == noTimeout {
		return call(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx)
}

// report makes a publish or a settlement, and reports how it went.
func (a *app) report(ctx context.Context, c contract.Call, call func(context.Context) error) error {
	return a.Do(c, func() error {
		if err := a.limited(ctx, a.Duration("timeout"), call); a.flaw != hidesErrors {
			return err
		}
		return nil
	})
}

// pause waits before something that failed is tried again.
func (a *app) pause(ctx context.Context) {
	switch a.flaw {
	case noBackoff:
	case givesUp:
		<-ctx.Done()
	default:
		contract.Sleep(ctx, backoff)
	}
}

func (a *app) produce(ctx context.Context) error {
	sender, err := a.client.NewSender(a.Entity, nil)
	if err != nil {
		return err
	}
	for id := range a.IDs(ctx) {
		send := func(ctx context.Context) error {
			return sender.SendMessage(ctx, &azservicebus.Message{MessageID: &id, Body: []byte(id)}, nil)
		}
		for a.report(ctx, contract.Call{Op: "publish", Name: "SendMessage", ID: id}, send) != nil && ctx.Err() == nil {
			a.pause(ctx)
		}
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const (
	callTimeout    = 3 * time.Second
	publishTimeout = 5 * time.Second // longer, since a needless retry makes a duplicate
	backoff        = 500 * time.Millisecond
	// pollWait is how long a receive waits for a message, where the client can choose.
	pollWait = time.Second
	// stopGrace is how long the work in hand may go on after the stop.
	stopGrace = 3 * time.Second
)

// broker is one SDK. Each call connects if it must, so after a failure or Close
// the next call starts afresh. Calls come from one goroutine.
type broker interface {
	// Publish returns once the broker has confirmed the message. A broker that
	// removes duplicates does so by dedupID.
	Publish(ctx context.Context, body, dedupID string) error
	// Receive returns the next message, or nil if none came for a while.
	Receive(ctx context.Context) (*message, error)
	// Ping makes a request that moves no message.
	Ping(ctx context.Context) error
	Close()
}

// message is one delivery. Only complete is always set.
type message struct {
	body       string
	deliveries int // from 1; 0 if the broker does not say
	renewEvery time.Duration

	complete, renew func(context.Context) error
	// release gives the message back, and copyAside puts a copy in the poison queue.
	release, copyAside func(context.Context) error
}

// errLockLost is wrapped by an error after which a delivery can't be settled or renewed.
var errLockLost = errors.New("the lock is lost")

// client is the application above a broker. It is sound, but for its flaw.
type client struct {
	*contract.Driver
	broker   broker
	troubles *troubles
	notes    *notes

	flaw  flaw
	at    int // the message at which the flaw acts; 0 is at the first trouble
	acted bool
}

// call makes a call with a time limit, reports it, and counts its failure as trouble.
func (c *client) call(ctx context.Context, call contract.Call, limit time.Duration, action func(context.Context) error) error {
	call.Name = call.Op
	return c.Do(call, func() error {
		limited, cancel := context.WithTimeout(ctx, call.Wait+limit)
		defer cancel()
		err := action(limited)
		if err == nil || ctx.Err() != nil {
			return err
		}
		c.troubles.failed(call.Op, err)
		if (call.Op == "publish" || call.Op == "settle") && c.acts(swallowsAnError, afterFailure) {
			return nil
		}
		return fmt.Errorf("%w: %w", contract.ErrUnknown, err) // it tries again, so it need not tell a refusal from a loss
	})
}

// withGrace returns a context that ends stopGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return graceful, cancel
}

// briefly runs a clean-up step with a time limit. Nothing can be done about its failure.
func briefly(step func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = step(ctx)
}

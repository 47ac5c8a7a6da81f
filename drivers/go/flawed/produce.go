package main

import (
	"context"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// produce sends one message at a time, each until it is confirmed.
func (c *client) produce(ctx context.Context) {
	graceful, cancel := withGrace(ctx)
	defer cancel()
	nth := 0
	for id := range c.IDs(ctx) {
		nth++
		c.notes.add("message", id)
		when := afterSuccess
		for ; ; when = afterFailure {
			if c.stopsWorking(ctx, nth, when) {
				return
			}
			if c.publish(graceful, id, id) == nil {
				break
			}
			if !contract.Sleep(ctx, backoff) {
				return
			}
		}
		// A message whose first call failed may rightly be stored twice, so repeating it is no flaw.
		if !c.acted && when == afterSuccess && c.due(nth) && c.acts(repeatsAPublish, afterSuccess) {
			for c.publish(ctx, id, id+"-again") != nil && contract.Sleep(ctx, backoff) {
				continue
			}
		}
	}
}

func (c *client) publish(ctx context.Context, id, dedupID string) error {
	return c.call(ctx, contract.Call{Op: "publish", ID: id}, publishTimeout, func(ctx context.Context) error {
		return c.broker.Publish(ctx, id, dedupID)
	})
}

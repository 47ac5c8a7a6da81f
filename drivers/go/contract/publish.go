package contract

import (
	"context"
	"strconv"
	"sync"
)

// Publish hands each id to an SDK that gives its results later. send must call end
// with the result. The option in_flight limits how many are open at once. Unless
// the option flush is close, Publish returns when every result has come.
func (d *Driver) Publish(ctx context.Context, name string, send func(id string, end func(error))) error {
	var places chan struct{}
	if text := d.Options["in_flight"]; text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 1 {
			return Unsupported("in_flight " + text)
		}
		places = make(chan struct{}, limit)
	}
	flush := d.Options["flush"]
	if flush != "" && flush != "close" {
		return Unsupported("flush " + flush)
	}
	var open sync.WaitGroup
	for id := range d.IDs(ctx) {
		if places != nil && !take(ctx, places) {
			break
		}
		open.Add(1)
		end := d.Start(Call{Op: "publish", Name: name, ID: id})
		send(id, func(err error) {
			defer open.Done()
			if end(err); places != nil {
				<-places
			}
		})
	}
	if flush == "" {
		await(ctx, &open)
	}
	return nil
}

func take(ctx context.Context, places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func await(ctx context.Context, group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

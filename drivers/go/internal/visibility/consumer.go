package visibility

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const (
	workers    = 8 // messages handled at a time
	tries      = 3 // deliveries of a failing message, before it is moved aside
	bucketSize = 10
	pause      = 500 * time.Millisecond // after an empty receive or a failure
	nap        = 5 * time.Minute
)

var errFinished = errors.New("the workload is finished")

type consumer struct {
	*client
	stop     context.CancelCauseFunc
	busy     chan struct{} // a token for each message being handled
	deferred chan Message
	handled  sync.Map     // of message ids
	deleted  sync.Map     // of bodies
	settled  atomic.Int64 // how many different ones those are
}

func consume(parent context.Context, client *client) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	c := &consumer{client: client, stop: stop, busy: make(chan struct{}, workers), deferred: make(chan Message, 1<<16)}
	if c.strategy == defersDeletes {
		go c.deleteInBuckets(ctx)
	}
	for c.awaitWorker(ctx) {
		contract.Sleep(ctx, c.poll(ctx))
	}
	if err := context.Cause(ctx); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

func (c *consumer) awaitWorker(ctx context.Context) bool {
	select {
	case c.busy <- struct{}{}:
		<-c.busy
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// poll takes as many messages as there are free workers, and says how long to rest.
func (c *consumer) poll(ctx context.Context) time.Duration {
	var messages []Message
	err := c.call(ctx, "poll", "", func(ctx context.Context) (err error) {
		messages, err = c.queue.Receive(ctx, workers-len(c.busy))
		return err
	})
	for _, m := range messages {
		c.busy <- struct{}{}
		go func() {
			defer func() { <-c.busy }()
			c.handle(ctx, m)
		}()
	}
	switch {
	case c.strategy == naps || c.strategy == stopsPolling && err != nil:
		return nap
	case len(messages) > 0 || c.strategy == retriesAtOnce && err != nil:
		return 0
	default:
		return pause
	}
}

func (c *consumer) handle(ctx context.Context, m Message) {
	c.Received(m.Body)
	if c.strategy == skipsRedelivered && m.Deliveries > 1 {
		return
	}
	if _, seen := c.handled.Load(m.ID); seen {
		if c.strategy != skipsSeen {
			c.finish(ctx, m)
		}
		return
	}
	if m = c.work(ctx, m); ctx.Err() != nil {
		return
	}
	if m.Body == c.Options["fail"] && (m.Deliveries < tries || c.strategy == keepsPoison || c.queue.CopyAside(ctx, m) != nil) {
		return // it comes back when its visibility timeout ends
	}
	if c.strategy != neverExtends { // whose handlers overlap, so that none has seen the last one's work
		c.handled.Store(m.ID, true)
	}
	c.finish(ctx, m)
	for c.strategy == keepsExtending && contract.Sleep(ctx, c.untilExtension(m)) {
		_, _ = c.queue.Extend(ctx, m)
	}
}

// work spends the handler's time on a message, and keeps it invisible meanwhile.
func (c *consumer) work(ctx context.Context, m Message) Message {
	done := time.Now().Add(c.Handler)
	for wait := c.untilExtension(m); wait < time.Until(done) && contract.Sleep(ctx, wait); {
		err := c.call(ctx, "renew", m.Body, func(ctx context.Context) error {
			extended, err := c.queue.Extend(ctx, m)
			if err == nil && c.strategy != keepsReceipt {
				m = extended
			}
			return err
		})
		switch {
		case err == nil:
			wait = c.untilExtension(m)
		case c.strategy == stopsExtending:
			wait = c.Handler
		default:
			wait = pause
			c.failed(err)
		}
	}
	contract.Sleep(ctx, time.Until(done))
	return m
}

func (c *consumer) untilExtension(m Message) time.Duration {
	switch c.strategy {
	case neverExtends:
		return c.Handler
	case trustsClock:
		return time.Until(m.Visible) / 3
	default:
		return c.Duration("visibility") / 3
	}
}

func (c *consumer) finish(ctx context.Context, m Message) {
	if c.strategy == defersDeletes {
		c.deferred <- m
	} else {
		c.delete(ctx, m)
	}
}

// delete gives up on a failure, since the message then comes back.
func (c *consumer) delete(ctx context.Context, m Message) {
	if err := c.call(ctx, "settle", m.Body, func(ctx context.Context) error { return c.queue.Delete(ctx, m) }); err != nil {
		c.failed(err)
	} else if _, again := c.deleted.LoadOrStore(m.Body, true); !again && !c.More(ctx, int(c.settled.Add(1))) {
		c.stop(errFinished)
	}
}

func (c *consumer) deleteInBuckets(ctx context.Context) {
	for ctx.Err() == nil {
		var bucket [bucketSize]Message
		for i := range bucket {
			bucket[i] = <-c.deferred
		}
		for _, m := range bucket {
			c.delete(ctx, m)
		}
	}
}

func (c *consumer) failed(err error) {
	if c.strategy == exitsOnError {
		c.stop(err)
	}
}

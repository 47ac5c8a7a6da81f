package main

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// poisonAfter is how many deliveries a failing message gets before it is moved aside.
const poisonAfter = 3

// consumer works on one message at a time. Its maps are by the message's body.
type consumer struct {
	*client
	// graceful outlasts the stop, so that the message in hand can be finished.
	graceful context.Context

	received, handled, completed map[string]bool
	skipped                      string
}

func (c *client) consume(ctx context.Context) {
	graceful, cancel := withGrace(ctx)
	defer cancel()
	r := &consumer{client: c, graceful: graceful, received: map[string]bool{}, handled: map[string]bool{}, completed: map[string]bool{}}
	for c.More(ctx, len(r.completed)) {
		m, err := r.receive(ctx)
		switch {
		case m != nil:
			if !r.process(ctx, m) {
				return
			}
		case c.stopsWorking(ctx, 0, momentAfter(err)):
			return
		case err != nil:
			contract.Sleep(ctx, backoff)
		}
	}
}

func (r *consumer) receive(ctx context.Context) (m *message, err error) {
	err = r.call(ctx, contract.Call{Op: "poll", Wait: pollWait}, callTimeout, func(ctx context.Context) (err error) {
		m, err = r.broker.Receive(ctx)
		return err
	})
	if m == nil {
		return nil, err
	}
	if r.received[m.body] || m.deliveries > 1 {
		r.troubles.notice("redelivery")
	}
	if !r.received[m.body] {
		r.received[m.body] = true
		r.notes.add("message", "received")
	}
	r.Received(m.body)
	return m, nil
}

// process handles a message and settles it. It returns false if the consumer must end.
// Flaws act between the two, when work is sure to be left.
func (r *consumer) process(ctx context.Context, m *message) bool {
	if !r.handled[m.body] && !r.work(r.graceful, m, r.Handler) {
		if m.release != nil {
			briefly(m.release)
		}
		return false
	}
	fails := m.body == r.Options["fail"]
	r.handled[m.body] = !fails
	switch {
	case r.stopsWorking(ctx, len(r.received), afterSuccess):
		return false
	case r.leavesUnsettled(ctx, m):
		return true
	case fails && !r.movedAside(m):
		return true // it comes back when its lock ends
	}
	return r.complete(ctx, m)
}

// leavesUnsettled plays the flaws that keep a message from being settled, if one is due.
func (r *consumer) leavesUnsettled(ctx context.Context, m *message) bool {
	switch {
	case ctx.Err() != nil || !r.due(len(r.received)):
		return false
	case r.acts(holdsAMessage, afterSuccess):
		r.work(ctx, m, math.MaxInt64)
		return true
	case r.acts(skipsAMessage, afterSuccess):
		if r.skipped == "" {
			r.skipped = m.body
		}
		return r.skipped == m.body
	}
	return r.acts(neverSettles, afterSuccess)
}

// work spends time on a message, and renews its lock by elapsed time. It returns
// false if ctx ended first.
func (r *consumer) work(ctx context.Context, m *message, lasts time.Duration) bool {
	start := time.Now()
	left := func() time.Duration { return lasts - time.Since(start) }
	for wait := m.renewEvery; m.renew != nil && wait < left() && contract.Sleep(ctx, wait); {
		// A renewal that gets no answer must leave time for another.
		err := r.call(ctx, contract.Call{Op: "renew", ID: m.body}, min(callTimeout, 3*m.renewEvery/2), m.renew)
		if errors.Is(err, errLockLost) {
			break
		}
		if wait = m.renewEvery; err != nil {
			wait = backoff
		}
	}
	return contract.Sleep(ctx, left())
}

// movedAside copies a message that has failed too often to the poison queue.
func (r *consumer) movedAside(m *message) bool {
	if m.deliveries < poisonAfter || m.copyAside == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(r.graceful, callTimeout)
	defer cancel()
	return m.copyAside(ctx) == nil
}

// complete tries until the message is settled or its lock is lost. It returns
// false if the consumer must end.
func (r *consumer) complete(ctx context.Context, m *message) bool {
	for {
		err := r.call(r.graceful, contract.Call{Op: "settle", ID: m.body}, callTimeout, m.complete)
		switch {
		case err == nil:
			r.completed[m.body] = true
			return true
		case r.stopsWorking(ctx, 0, afterFailure):
			return false
		case errors.Is(err, errLockLost):
			return true
		case !contract.Sleep(r.graceful, backoff):
			return false
		}
	}
}

package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// receiver is what a plain receiver and a session's have in common.
type receiver interface {
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	CompleteMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.CompleteMessageOptions) error
	Close(context.Context) error
}

// lock is a message's lock or a session's.
type lock struct {
	until func() time.Time
	renew func(context.Context) error
}

func (a *app) consume(ctx context.Context) error {
	done := map[string]bool{}
	for a.More(ctx, len(done)) {
		if err := a.receive(ctx, done); err != nil && ctx.Err() == nil {
			a.Error("poll", "", err)
			a.pause(ctx)
		}
	}
	return nil
}

func (a *app) open(ctx context.Context) (receiver, error) {
	if session := a.Options["session"]; session != "" {
		return a.client.AcceptSessionForQueue(ctx, a.Entity, session, nil)
	}
	return a.client.NewReceiverForQueue(a.Entity, nil)
}

// receive works with one receiver, until the workload is done or the receiver fails.
func (a *app) receive(ctx context.Context, done map[string]bool) error {
	r, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer a.limited(context.WithoutCancel(ctx), a.Duration("timeout"), r.Close) //nolint:errcheck // nothing is left to do about it
	if session, ok := r.(*azservicebus.SessionReceiver); ok {
		defer a.keep(ctx, lock{session.LockedUntil, func(ctx context.Context) error { return session.RenewSessionLock(ctx, nil) }})()
	}
	for a.More(ctx, len(done)) {
		var messages []*azservicebus.ReceivedMessage
		if err := a.Do(contract.Call{Op: "poll", Name: "ReceiveMessages"}, func() (err error) {
			messages, err = r.ReceiveMessages(ctx, 1, nil)
			return err
		}); err != nil {
			return err
		}
		if len(messages) == 0 && a.flaw == givesUp {
			return errors.New("the batch was empty") // as it is after the SDK has replaced a link
		}
		for _, m := range messages {
			if id := string(m.Body); (a.flaw != skipsRepeated || !done[id]) && a.process(ctx, r, m) {
				done[id] = true
			}
		}
	}
	return nil
}

// process handles a message, and reports whether it was completed.
func (a *app) process(ctx context.Context, r receiver, m *azservicebus.ReceivedMessage) bool {
	id, stop := string(m.Body), func() {}
	if plain, ok := r.(*azservicebus.Receiver); ok {
		stop = a.keep(ctx, lock{
			func() time.Time { return *m.LockedUntil },
			func(ctx context.Context) error { return plain.RenewMessageLock(ctx, m, nil) },
		})
	}
	handled := a.Handle(ctx, id)
	stop()
	if !handled {
		return false
	}
	err := a.report(ctx, contract.Call{Op: "settle", Name: "CompleteMessage", ID: id}, func(ctx context.Context) error {
		return r.CompleteMessage(ctx, m, nil)
	})
	if err != nil {
		a.pause(ctx)
	}
	return err == nil
}

// keep renews a lock until stop is called. The SDK has no renewer of its own.
func (a *app) keep(ctx context.Context, l lock) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for contract.Sleep(ctx, a.untilRenewal(l)) {
			err := a.Do(contract.Call{Op: "renew", Name: "RenewLock"}, func() error { return a.limited(ctx, renewTimeout, l.renew) })
			if refusal, ok := errors.AsType[*azservicebus.Error](err); ok && refusal.Code == azservicebus.CodeLockLost {
				return
			}
			if err != nil && a.flaw == givesUp {
				return
			}
		}
	})
	return func() {
		cancel()
		renewer.Wait()
	}
}

func (a *app) untilRenewal(l lock) time.Duration {
	const soonest = 10 * time.Millisecond
	if a.flaw == trustsClock {
		return max(soonest, time.Until(l.until())/2)
	}
	return a.Duration("renew_every")
}

// Package clients holds the clients that `skewproxy demo` runs, on real SDKs.
package clients

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

const (
	workTime   = 6 * time.Second
	renewEvery = time.Second
)

// ServiceBus receives one message, works on it for longer than a 4s lock lasts,
// and completes it. A sound client times its renewals by elapsed time, and a
// fragile one by its own clock.
//
// A lost lock is told on out and is no error: judging it is the scenario's job.
func ServiceBus(ctx context.Context, env map[string]string, sound bool, out io.Writer) error {
	client, err := azservicebus.NewClientFromConnectionString(env["SERVICEBUS_CONNECTION_STRING"], nil)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer client.Close(context.WithoutCancel(ctx))
	receiver, err := client.NewReceiverForQueue(env["SKEWPROXY_ENTITY"], nil)
	if err != nil {
		return fmt.Errorf("open a receiver: %w", err)
	}
	messages, err := receiver.ReceiveMessages(ctx, 1, nil)
	if err != nil {
		return fmt.Errorf("receive: %w", err)
	}
	m := messages[0]

	untilRenewal := func() time.Duration { return renewEvery }
	if sound {
		fmt.Fprintf(out, "Got a message. Working on it for %s, and renewing its lock every %s.\n", workTime, renewEvery)
	} else {
		untilRenewal = func() time.Duration { return time.Until(*m.LockedUntil) / 2 }
		fmt.Fprintf(out, "Got a message. Working on it for %s; by my clock its lock has %.0fs left, so there is no hurry to renew.\n",
			workTime, time.Until(*m.LockedUntil).Seconds())
	}
	err = work(ctx, untilRenewal, func() error { return receiver.RenewMessageLock(ctx, m, nil) })
	if err == nil {
		err = receiver.CompleteMessage(ctx, m, nil)
	}
	return conclude(out, err)
}

// work lets workTime pass, and renews meanwhile.
func work(ctx context.Context, untilRenewal func() time.Duration, renew func() error) error {
	done := time.After(workTime)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-done:
			return nil
		case <-time.After(untilRenewal()):
			if err := renew(); err != nil {
				return err
			}
		}
	}
}

func conclude(out io.Writer, err error) error {
	if refusal, ok := errors.AsType[*azservicebus.Error](err); ok && refusal.Code == azservicebus.CodeLockLost {
		fmt.Fprintln(out, "Could not complete the message: the lock was lost.")
		return nil
	}
	if err == nil {
		fmt.Fprintln(out, "Completed the message.")
	}
	return err
}

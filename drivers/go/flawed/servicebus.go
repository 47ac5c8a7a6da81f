package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// busRenewEvery suits any lock of a few seconds, whatever the clocks say.
const busRenewEvery = time.Second

// serviceBus turns the SDK's retries off, so that it sees each error, and starts
// a new connection when a publish or a receive fails.
type serviceBus struct {
	*contract.Driver
	client   *azservicebus.Client
	sender   *azservicebus.Sender
	receiver busReceiver
}

// busReceiver is what a plain receiver and a session's have in common.
type busReceiver interface {
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	CompleteMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.CompleteMessageOptions) error
	AbandonMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.AbandonMessageOptions) error
}

func openServiceBus(d *contract.Driver, _ *troubles) (broker, error) {
	if d.Options["drains"] != "" {
		return &drainingBus{serviceBus: serviceBus{Driver: d}}, nil
	}
	return &serviceBus{Driver: d}, nil
}

func (s *serviceBus) connected(calls func() error) (err error) {
	if s.client == nil {
		options := &azservicebus.ClientOptions{RetryOptions: azservicebus.RetryOptions{MaxRetries: -1}}
		if s.client, err = azservicebus.NewClientFromConnectionString(os.Getenv("SERVICEBUS_CONNECTION_STRING"), options); err != nil {
			return err
		}
	}
	if err = calls(); err != nil {
		s.Close()
	}
	return err
}

func (s *serviceBus) withSender(calls func() error) error {
	return s.connected(func() (err error) {
		if s.sender == nil {
			if s.sender, err = s.client.NewSender(s.Entity, nil); err != nil {
				return err
			}
		}
		return calls()
	})
}

func (s *serviceBus) Publish(ctx context.Context, body, _ string) error {
	return s.withSender(func() error {
		return s.sender.SendMessage(ctx, &azservicebus.Message{MessageID: &body, Body: []byte(body)}, nil)
	})
}

func (s *serviceBus) Receive(ctx context.Context) (m *message, err error) {
	err = s.connected(func() error {
		if err := s.openReceiver(ctx); err != nil {
			return err
		}
		wait, cancel := context.WithTimeout(ctx, 2*pollWait)
		defer cancel()
		messages, err := s.receiver.ReceiveMessages(wait, 1, nil)
		switch {
		case len(messages) > 0:
			m = busMessage(s.receiver, messages[0])
			return nil
		case wait.Err() != nil:
			return nil
		case err == nil:
			return errors.New("the SDK has lost its link")
		}
		return err
	})
	return m, err
}

// openReceiver also renews a session's lock, which must last between messages too.
func (s *serviceBus) openReceiver(ctx context.Context) (err error) {
	switch session, held := s.receiver.(*azservicebus.SessionReceiver); {
	case held:
		return session.RenewSessionLock(ctx, nil)
	case s.receiver != nil:
	case s.Options["session"] != "":
		s.receiver, err = s.client.AcceptSessionForQueue(ctx, s.Entity, s.Options["session"], nil)
	default:
		s.receiver, err = s.client.NewReceiverForQueue(s.Entity, nil)
	}
	return err
}

func busMessage(r busReceiver, m *azservicebus.ReceivedMessage) *message {
	return &message{
		body: string(m.Body), deliveries: int(m.DeliveryCount), renewEvery: busRenewEvery,
		complete: func(ctx context.Context) error {
			err := r.CompleteMessage(ctx, m, nil)
			if errors.Is(err, context.DeadlineExceeded) { // a link answers a delivery's settlement only once
				return errors.Join(errLockLost, err)
			}
			return busError(err)
		},
		release: func(ctx context.Context) error { return r.AbandonMessage(ctx, m, nil) },
		renew: func(ctx context.Context) error {
			if plain, ok := r.(*azservicebus.Receiver); ok {
				return busError(plain.RenewMessageLock(ctx, m, nil))
			}
			return busError(r.(*azservicebus.SessionReceiver).RenewSessionLock(ctx, nil))
		},
	}
}

// busError takes a lock for lost with its connection too. If it was not, the message comes back when it ends.
func busError(err error) error {
	if e, ok := errors.AsType[*azservicebus.Error](err); ok && (e.Code == azservicebus.CodeLockLost || e.Code == azservicebus.CodeConnectionLost) {
		return errors.Join(errLockLost, err)
	}
	return err
}

// Ping opens a sending link, to learn its size limit.
func (s *serviceBus) Ping(ctx context.Context) error {
	return s.withSender(func() error {
		_, err := s.sender.NewMessageBatch(ctx, nil)
		return err
	})
}

func (s *serviceBus) Close() {
	if s.client != nil {
		briefly(s.client.Close)
	}
	s.client, s.sender, s.receiver = nil, nil, nil
}

package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// drainingBus receives as some Service Bus SDKs do: it grants credit for a batch,
// and drains what it has not used. azservicebus never drains, so this is on the
// AMQP library below it. It does not renew locks.
type drainingBus struct {
	serviceBus
	conn *amqp.Conn
	link *amqp.Receiver
}

func (b *drainingBus) attach(ctx context.Context) (err error) {
	if b.link != nil {
		return nil
	}
	fields := map[string]string{}
	for field := range strings.SplitSeq(os.Getenv("SERVICEBUS_CONNECTION_STRING"), ";") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	address, found := strings.CutPrefix(fields["Endpoint"], "sb://")
	if !found {
		return errors.New("SERVICEBUS_CONNECTION_STRING names no endpoint")
	}
	login := amqp.SASLTypePlain(fields["SharedAccessKeyName"], fields["SharedAccessKey"])
	if b.conn, err = amqp.Dial(ctx, "amqp://"+address, &amqp.ConnOptions{SASLType: login}); err != nil {
		return err
	}
	session, err := b.conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	const manualCredit = -1
	b.link, err = session.NewReceiver(ctx, b.Entity, &amqp.ReceiverOptions{
		Credit: manualCredit, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr(), RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr(),
	})
	return err
}

func (b *drainingBus) Receive(ctx context.Context) (*message, error) {
	received, err := b.next(ctx)
	if err != nil {
		b.Close()
	}
	if received == nil {
		return nil, err
	}
	link := b.link
	return &message{body: string(received.GetData()), complete: func(ctx context.Context) error {
		if err := link.AcceptMessage(ctx, received); err != nil {
			return errors.Join(errLockLost, err)
		}
		return nil
	}}, nil
}

// next returns a message of the last batch, or else fetches a batch.
func (b *drainingBus) next(ctx context.Context) (*amqp.Message, error) {
	const batch = 10
	if err := b.attach(ctx); err != nil {
		return nil, err
	}
	if m := b.link.Prefetched(); m != nil {
		return m, nil
	}
	if err := b.link.IssueCredit(batch); err != nil {
		return nil, err
	}
	contract.Sleep(ctx, backoff)
	return nil, b.link.DrainCredit(ctx, nil)
}

func (b *drainingBus) Close() {
	if b.conn != nil {
		_ = b.conn.Close()
	}
	b.conn, b.link = nil, nil
	b.serviceBus.Close()
}

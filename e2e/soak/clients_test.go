package soak

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
)

// linger is how long a receive waits for a message that may not exist.
const linger = 30 * time.Millisecond

// client is one visit to a broker. None retries where that could repeat a message.
type client interface {
	send(ctx context.Context, bodies [][]byte, failed func(body []byte)) error
	// receive settles what has come, and tells of each message whether that worked.
	receive(ctx context.Context, got func(body []byte, settled bool)) error
	close()
}

type dialer func(context.Context) (client, error)

func sendEach(bodies [][]byte, failed func([]byte), send func([]byte) error) (err error) {
	for _, body := range bodies {
		if err == nil {
			err = send(body)
		}
		if err != nil {
			failed(body)
		}
	}
	return err
}

type kafkaClient struct {
	*kgo.Client
	next *int64
}

func kafka(addr, topic string) dialer {
	next := new(int64)
	return func(context.Context) (client, error) {
		c, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic(topic), kgo.DisableClientMetrics(),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(*next)}}),
			kgo.ProducerLinger(time.Millisecond), kgo.ProduceRequestTimeout(time.Second), kgo.RequestTimeoutOverhead(time.Second),
			kgo.MetadataMinAge(linger), kgo.FetchMaxWait(500*time.Millisecond), kgo.FetchMaxPartitionBytes(64<<10),
			kgo.RetryBackoffFn(func(int) time.Duration { return linger }))
		return kafkaClient{c, next}, err
	}
}

func (c kafkaClient) send(ctx context.Context, bodies [][]byte, failed func([]byte)) error {
	var records []*kgo.Record
	for _, body := range bodies {
		records = append(records, kgo.SliceRecord(body))
	}
	results := c.ProduceSync(ctx, records...)
	for _, r := range results {
		if r.Err != nil {
			failed(r.Record.Value)
		}
	}
	return results.FirstErr()
}

func (c kafkaClient) receive(ctx context.Context, got func([]byte, bool)) error {
	ctx, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	c.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
		*c.next = r.Offset + 1
		got(r.Value, true)
	})
	return nil
}

func (c kafkaClient) close() { c.Close() }

type busClient struct {
	conn     *amqp.Conn
	sender   *amqp.Sender
	receiver *amqp.Receiver
}

func bus(addr, queue string) dialer {
	return func(ctx context.Context) (client, error) {
		conn, err := amqp.Dial(ctx, "amqp://"+addr, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
		if err != nil {
			return nil, err
		}
		c := busClient{conn: conn}
		session, err := conn.NewSession(ctx, nil)
		if err == nil {
			c.sender, err = session.NewSender(ctx, queue, &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
		}
		if err == nil {
			c.receiver, err = session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 10, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
		}
		if err != nil {
			c.close()
		}
		return c, err
	}
}

func (c busClient) send(ctx context.Context, bodies [][]byte, failed func([]byte)) error {
	return sendEach(bodies, failed, func(body []byte) error { return c.sender.Send(ctx, amqp.NewMessage(body), nil) })
}

func (c busClient) receive(ctx context.Context, got func([]byte, bool)) error {
	for {
		wait, cancel := context.WithTimeout(ctx, linger)
		m, err := c.receiver.Receive(wait, nil)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		err = c.receiver.AcceptMessage(ctx, m)
		if got(m.GetData(), err == nil); err != nil {
			return err
		}
	}
}

func (c busClient) close() { _ = c.conn.Close() }

type queueClient struct {
	*azqueue.QueueClient
	http *http.Client
}

func queue(connection, name string) dialer {
	return func(context.Context) (client, error) {
		c, options := queueClient{http: &http.Client{Transport: &http.Transport{}}}, &azqueue.ClientOptions{}
		options.Transport, options.Retry.MaxRetries, options.Telemetry.Disabled = c.http, -1, true
		var err error
		c.QueueClient, err = azqueue.NewQueueClientFromConnectionString(connection, name, options)
		return c, err
	}
}

func (c queueClient) send(ctx context.Context, bodies [][]byte, failed func([]byte)) error {
	return sendEach(bodies, failed, func(body []byte) error {
		_, err := c.EnqueueMessage(ctx, string(body), nil)
		return err
	})
}

func (c queueClient) receive(ctx context.Context, got func([]byte, bool)) error {
	resp, err := c.DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(4)), VisibilityTimeout: new(int32(lock.Seconds()))})
	if err != nil {
		return err
	}
	for _, m := range resp.Messages {
		_, err := c.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
		if got([]byte(*m.MessageText), err == nil); err != nil {
			return err
		}
	}
	return nil
}

func (c queueClient) close() { c.http.CloseIdleConnections() }

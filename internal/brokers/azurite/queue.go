package azurite

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Queue is the options of a queue proxy's local broker.
type Queue struct{}

// Start returns the queue service of the run's account.
func (*Queue) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	a, err := openAccount(ctx, pool, run, queueService)
	if err != nil {
		return nil, err
	}
	return queues{a}, nil
}

type queues struct{ account }

// Fill makes the queue and puts its messages.
func (q queues) Fill(ctx context.Context, setup brokers.Setup) error {
	if setup.Partitions > 0 || setup.Session != "" {
		return errors.New("an Azure Storage queue has neither partitions nor sessions")
	}
	_, err := q.do(ctx, http.MethodPut, setup.Entity, nil, "")
	for i := 0; i < setup.Messages && err == nil; i++ {
		err = q.put(ctx, setup.Entity, setup.Message(i))
	}
	if err != nil {
		return fmt.Errorf("fill the queue %q: %w", setup.Entity, err)
	}
	return nil
}

// Feed implements brokers.Feeder.
func (q queues) Feed(ctx context.Context, queue string, messages []brokers.Message) error {
	for _, m := range messages {
		if err := q.put(ctx, queue, m); err != nil {
			return fmt.Errorf("feed the queue %q: %w", queue, err)
		}
	}
	return nil
}

func (q queues) put(ctx context.Context, queue string, m brokers.Message) error {
	switch {
	case m.Key != "" || len(m.Headers) > 0:
		return errors.New("a message in an Azure Storage queue has only a body, and no key or headers")
	case !utf8.Valid(m.Body) || bytes.ContainsFunc(m.Body, forbiddenInXML):
		return errors.New("a message in an Azure Storage queue is text; write a binary body in base64")
	}
	body := bytes.NewBufferString("<QueueMessage><MessageText>")
	_ = xml.EscapeText(body, m.Body) // a buffer never fails
	body.WriteString("</MessageText></QueueMessage>")
	_, err := q.do(ctx, http.MethodPost, queue+"/messages", nil, body.String())
	return err
}

func forbiddenInXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

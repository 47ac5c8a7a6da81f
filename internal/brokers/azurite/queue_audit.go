package azurite

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

const (
	// pageSize is the most messages that one request can peek at or receive.
	pageSize = 32
	// auditTries is how often a queue is read when clients change it meanwhile.
	auditTries = 3
)

type queueMessage struct {
	ID         string `xml:"MessageId"`
	PopReceipt string
	Text       string `xml:"MessageText"`
}

// Audit implements brokers.Auditor. The service shows no message that is invisible,
// so a queue that holds one can't be read back.
func (q queues) Audit(ctx context.Context, queue string, visit func(brokers.Stored)) error {
	for range auditTries {
		messages, complete, err := q.readAll(ctx, queue)
		switch {
		case errors.Is(err, errNotFound):
			return brokers.ErrNoAudit
		case err != nil:
			return fmt.Errorf("read the queue %q: %w", queue, err)
		case complete:
			for _, m := range messages {
				visit(brokers.Stored{Body: []byte(m.Text)})
			}
			return nil
		}
	}
	return brokers.ErrNoAudit
}

// readAll returns the visible messages, and whether the queue holds no others.
func (q queues) readAll(ctx context.Context, queue string) (messages []queueMessage, complete bool, err error) {
	before, err := q.count(ctx, queue)
	if err != nil {
		return nil, false, err
	}
	if before <= pageSize {
		messages, err = q.page(ctx, queue, "peekonly", "true")
	} else {
		messages, err = q.receiveAndGiveBack(ctx, queue)
	}
	if err != nil {
		return nil, false, err
	}
	after, err := q.count(ctx, queue)
	return messages, len(messages) >= max(before, after), err
}

// count includes invisible messages. The emulator's count is exact.
func (q queues) count(ctx context.Context, queue string) (int, error) {
	resp, err := q.do(ctx, http.MethodGet, queue, url.Values{"comp": {"metadata"}}, "")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(resp.header.Get("x-ms-approximate-messages-count"))
}

// page gets the first visible messages, with one more query parameter.
func (q queues) page(ctx context.Context, queue, name, value string) ([]queueMessage, error) {
	resp, err := q.do(ctx, http.MethodGet, queue+"/messages", url.Values{"numofmessages": {strconv.Itoa(pageSize)}, name: {value}}, "")
	if err != nil {
		return nil, err
	}
	var list struct{ QueueMessage []queueMessage }
	err = xml.Unmarshal(resp.body, &list)
	return list.QueueMessage, err
}

// receiveAndGiveBack reads past the first page, which a peek can't do. It adds one
// to the dequeue count of each message.
func (q queues) receiveAndGiveBack(ctx context.Context, queue string) (messages []queueMessage, err error) {
	for more := true; more; {
		var page []queueMessage
		page, err = q.page(ctx, queue, "visibilitytimeout", "300")
		messages, more = append(messages, page...), err == nil && len(page) == pageSize
	}
	for _, m := range messages {
		query := url.Values{"popreceipt": {m.PopReceipt}, "visibilitytimeout": {"0"}}
		if _, err := q.do(ctx, http.MethodPut, queue+"/messages/"+m.ID, query, ""); err != nil {
			return nil, err
		}
	}
	return messages, err
}

package azurequeue

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// The service's defaults.
const (
	defaultVisibility = 30
	defaultTTL        = 7 * 24 * 60 * 60
)

// request is a request whose path and query have been taken apart.
type request struct {
	*relay
	*httprelay.Request
	query map[string]string
	id    string // of the message in the path
}

// message is a QueueMessage element.
type message struct {
	ID           string `xml:"MessageId"`
	PopReceipt   string
	DequeueCount int
	Text         string `xml:"MessageText"`
}

func (q request) decode(native string) (call httprelay.Call) {
	switch {
	case native == "GetMessages" && strings.EqualFold(q.query["peekonly"], "true"):
		native, call = "PeekMessages", httprelay.Call{Event: wire.Event{Op: wire.List}, Shift: shiftBody}
	case native == "GetMessages":
		call = q.get()
	case native == "PutMessage":
		call = q.put()
	case native == "UpdateMessage":
		call = q.update()
	case native == "DeleteMessage":
		call = q.delete()
	case native == "ListQueues" || strings.HasPrefix(native, "Get"):
		call.Event.Op = wire.List
	}
	call.Event.Native = native
	return call
}

// number reads a parameter. The service refuses one that is not a number.
func (q request) number(name string, otherwise int) int {
	if n, err := strconv.ParseInt(q.query[name], 10, 32); err == nil {
		return int(n)
	}
	return otherwise
}

func (q request) seconds(name string, otherwise int) time.Duration {
	return time.Duration(q.number(name, otherwise)) * time.Second
}

// lock names one grant. Azurite gives all the messages of a batch the same receipt.
func (q request) lock(id, receipt string) string {
	return q.Hop.Digest([]byte(id), []byte{0}, []byte(strings.ReplaceAll(receipt, " ", "+")))
}

func (q request) receiptItems() []wire.Item {
	return []wire.Item{{Message: httprelay.MessageID(q.Hop, q.id), Lock: q.lock(q.id, q.query["popreceipt"])}}
}

func (q request) digest(m message) string {
	if !q.Hop.Needs().Has(wire.Digests) {
		return ""
	}
	return q.Hop.Digest([]byte(m.Text))
}

func (q request) get() httprelay.Call {
	return httprelay.Call{
		Event:      wire.Event{Op: wire.Poll, Count: max(1, q.number("numofmessages", 1))},
		Fake:       func() *httprelay.Response { return q.Answer(q.Request, http.StatusOK, messageList("")) },
		Deliveries: q.deliveries,
	}
}

// deliveries times each lock from the request, since the reply gives only whole seconds.
func (q request) deliveries(resp *httprelay.Response) httprelay.Deliveries {
	list, messages, ok := readMessages(&resp.Message)
	if !ok {
		resp.NotUnderstood("the reply to GetMessages is not a list of messages")
	}
	d := httprelay.Deliveries{List: list, Shift: shiftTimes}
	for _, m := range messages {
		d.Items = append(d.Items, wire.Item{
			Message: httprelay.MessageID(q.Hop, m.ID), Digest: q.digest(m), Attempt: m.DequeueCount, Lock: q.lock(m.ID, m.PopReceipt),
			Until: resp.Sent + q.seconds("visibilitytimeout", defaultVisibility), Slack: resp.Received - resp.Sent,
		})
	}
	for _, item := range d.Items {
		q.expiries.Add(item.Lock, item.Until)
	}
	return d
}

func (q request) delete() httprelay.Call {
	return httprelay.Call{
		Event: wire.Event{Op: wire.Settle, Outcome: wire.Complete, Items: q.receiptItems()},
		Reply: func(_ *httprelay.Response, e *wire.Event) { q.expiries.Remove(e.Items[0].Lock) },
		Fake:  func() *httprelay.Response { return q.Answer(q.Request, http.StatusNoContent, nil) },
	}
}

// put gives a message with a visibility delay the time when it can be delivered.
func (q request) put() httprelay.Call {
	var item wire.Item
	delay := q.seconds("visibilitytimeout", 0)
	if delay > 0 {
		item.Until = q.Hop.Now() + delay
	}
	if q.Hop.Needs().Has(wire.Digests) {
		if _, messages, ok := readMessages(&q.Message); ok && len(messages) == 1 {
			item.Digest = q.digest(messages[0])
		}
	}
	return httprelay.Call{
		Event: wire.Event{Op: wire.Publish, Count: 1, Items: []wire.Item{item}, Can: wire.CanDuplicate},
		Reply: func(resp *httprelay.Response, e *wire.Event) {
			if _, messages, ok := readMessages(&resp.Message); ok && len(messages) == 1 {
				e.Items[0].Message = httprelay.MessageID(q.Hop, messages[0].ID)
			}
			if delay > 0 {
				e.Items[0].Until, e.Items[0].Slack = resp.Sent+delay, resp.Received-resp.Sent
			}
		},
		Fake:  q.fakePut,
		Shift: shiftBody,
	}
}

func (q request) fakePut() *httprelay.Response {
	now, ttl := q.Time(), q.seconds("messagettl", defaultTTL)
	expires := now.Add(ttl)
	if ttl < 0 {
		expires = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	}
	return q.Answer(q.Request, http.StatusCreated, messageList(fmt.Sprintf(
		"<QueueMessage><MessageId>%s</MessageId><InsertionTime>%s</InsertionTime><ExpirationTime>%s</ExpirationTime>"+
			"<PopReceipt>%s</PopReceipt><TimeNextVisible>%s</TimeNextVisible></QueueMessage>",
		httprelay.NewID(), azurestorage.FormatTime(now), azurestorage.FormatTime(expires),
		httprelay.NewID(), azurestorage.FormatTime(now.Add(q.seconds("visibilitytimeout", 0))))))
}

// update is a renewal, unless it makes the message visible at once or sooner than
// it would have been. That gives the message back, as Durable Task does to retry later.
func (q request) update() httprelay.Call {
	visibility := q.seconds("visibilitytimeout", defaultVisibility)
	call := httprelay.Call{
		Event: wire.Event{Op: wire.Settle, Outcome: wire.Abandon, Items: q.receiptItems()},
		// The receipt stays the same, because that is the one the service still honours.
		Fake: func() *httprelay.Response {
			return q.Answer(q.Request, http.StatusNoContent, nil,
				"x-ms-popreceipt", q.query["popreceipt"], "x-ms-time-next-visible", azurestorage.FormatTime(q.Time().Add(visibility)))
		},
	}
	if visibility <= 0 {
		return call
	}
	item, visible := &call.Event.Items[0], q.Hop.Now()+visibility
	// Timeouts are whole seconds, so an update that means to keep the expiry may be a second short of it.
	if expiry, _ := q.expiries.Get(item.Lock); visible+time.Second < expiry {
		item.Until = visible
	} else {
		call.Event.Op, call.Event.Outcome = wire.Renew, 0
	}
	call.Reply = func(resp *httprelay.Response, e *wire.Event) {
		item := &e.Items[0]
		if !resp.OK() {
			item.Until = 0
			return
		}
		item.Until, item.Slack = resp.Sent+visibility, resp.Received-resp.Sent
		if next := q.lock(q.id, resp.Header.Get("x-ms-popreceipt")); next != item.Lock {
			item.Next = next
			q.expiries.Remove(item.Lock)
			q.expiries.Add(next, item.Until)
		}
	}
	return call
}

func messageList(members string) []byte {
	return []byte(strings.TrimSpace(xml.Header) + "<QueueMessagesList>" + members + "</QueueMessagesList>")
}

func readMessages(m *httprelay.Message) (httprelay.List, []message, bool) {
	body, _ := m.Body()
	list, err := httprelay.XMLList(body, "QueueMessage")
	messages := make([]message, len(list.Members))
	for i := 0; i < len(messages) && err == nil; i++ {
		err = xml.Unmarshal(list.Members[i], &messages[i])
	}
	if err != nil {
		return httprelay.List{}, nil, false
	}
	return list, messages, true
}

func shiftTimes(text []byte, by time.Duration) []byte {
	return azurestorage.ShiftElements(text, by, "InsertionTime", "ExpirationTime", "TimeNextVisible")
}

func shiftBody(resp *httprelay.Response, by time.Duration) {
	azurestorage.ShiftHeaders(resp, by)
	if body, ok := resp.Body(); ok {
		resp.SetBody(shiftTimes(body, by))
	}
}

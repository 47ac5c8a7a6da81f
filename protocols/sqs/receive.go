package sqs

import (
	"bytes"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// longestWait is how long a receive that names no wait may take, by its queue's setting.
	longestWait = 20 * time.Second
	// replyTime bounds when a long poll's messages were locked: at most this long before its
	// response arrived.
	replyTime              = 250 * time.Millisecond
	visibilityQueryTimeout = 5 * time.Second // how long askVisibility waits
	// lookupBackoff is the wait after a transient failure of askVisibility, as a multiple of the
	// time that it took. The client's receive waits for each attempt.
	lookupBackoff = 10
)

var (
	timestamp       = regexp.MustCompile(`(?:SentTimestamp|ApproximateFirstReceiveTimestamp)(?:"\s*:\s*"|</Name>\s*<Value>)\d+`)
	queueVisibility = regexp.MustCompile(`VisibilityTimeout(?:"\s*:\s*"|</Name>\s*<Value>)(\d{1,9})`)
)

// receipt is the message that a receipt handle belongs to.
type receipt struct {
	message, group string
	// until is when the message becomes visible again, or 0 if that is not known.
	until time.Duration
}

// visibilityLookup is what came of asking the upstream for a queue's own visibility timeout.
type visibilityLookup struct {
	timeout *int32 // in seconds, or nil if the upstream did not say
	// It is out of date once the relay's queueChanges differs from changes, or at retryAt.
	changes uint64
	retryAt time.Duration
}

func (q request) receive() httprelay.Call {
	in := q.input()
	poll := wire.Event{Op: wire.Poll, Count: 1, Wait: longestWait}
	if in.MaxNumberOfMessages != nil {
		poll.Count = max(1, int(*in.MaxNumberOfMessages))
	}
	if in.WaitTimeSeconds != nil {
		poll.Wait = max(0, seconds(in.WaitTimeSeconds))
	}
	return httprelay.Call{
		Event: poll,
		Fake: func() *httprelay.Response {
			return answer(q.dialect, http.StatusOK, q.dialect.success(q.action(), result{}))
		},
		Hurry:      func() { q.set("WaitTimeSeconds", 0) },
		Deliveries: func(resp *httprelay.Response) httprelay.Deliveries { return q.deliveries(resp, &poll) },
		Answer:     q.waitingCopy,
	}
}

func (q request) deliveries(resp *httprelay.Response, poll *wire.Event) (d httprelay.Deliveries) {
	body, _ := resp.Body()
	list, messages, err := q.dialect.messages(body)
	if err != nil {
		resp.NotUnderstood("the reply to ReceiveMessage is not a list of messages")
		return d
	}
	locked := resp.Sent
	if poll.Wait > 0 {
		locked = max(locked, resp.Received-replyTime)
	}
	var visibility *int32
	if len(messages) > 0 {
		visibility = q.visibilityTimeout()
	}
	for _, m := range messages {
		item := wire.Item{
			Message: httprelay.MessageID(q.hop, m.ID), Partition: httprelay.MessageID(q.hop, m.Attributes["MessageGroupId"]),
			Digest: q.digest(m.Body), Lock: q.hop.Digest([]byte(m.ReceiptHandle)),
		}
		item.Attempt, _ = strconv.Atoi(m.Attributes["ApproximateReceiveCount"])
		if visibility != nil {
			item.Until, item.Slack = locked+seconds(visibility), resp.Received-locked
		}
		q.receipts.Add(item.Lock, receipt{item.Message, item.Partition, item.Until})
		d.Items = append(d.Items, item)
	}
	d.List, d.Shift, d.Repeat = list, shiftTimestamps, q.duplicator(list, poll.Count)
	return d
}

// visibilityTimeout returns the visibility timeout that a receive gets, or nil if that is not known.
func (q request) visibilityTimeout() *int32 {
	if asked := q.input().VisibilityTimeout; asked != nil {
		return asked
	}
	start, changes := q.hop.Now(), q.queueChanges.Load()
	last, known := q.visibility.Get(q.queue)
	if known && last.changes == changes && start < last.retryAt {
		return last.timeout
	}
	if q.hop.Upstream().Local == nil && q.hop.Needs()&(wire.Locks|wire.Redeliveries) == 0 {
		return nil
	}
	own, transient := q.askVisibility()
	if own == nil && (!known || last.timeout != nil) {
		q.hop.Log().Warn().Str("queue", q.queue).
			Msg("the upstream won't tell the queue's visibility timeout, so its locks can't be judged; allow GetQueueAttributes, or receive with a VisibilityTimeout")
	}
	retryAt := wire.Forever
	if now := q.hop.Now(); transient {
		retryAt = now + lookupBackoff*(now-start)
	}
	q.visibility.Add(q.queue, visibilityLookup{own, changes, retryAt})
	return own
}

// askVisibility asks the upstream for the queue's own visibility timeout. It copies the path
// and the credentials of the client's request. transient says that it failed, and that another
// attempt may succeed.
func (q request) askVisibility() (timeout *int32, transient bool) {
	ask := httprelay.NewRequest(http.MethodPost, &url.URL{Path: q.req.URL.Path})
	for _, name := range []string{"Host", "Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
		ask.SetHeader(name, q.req.Header.Get(name))
	}
	q.dialect.askVisibility(ask, q.input().QueueURL)
	if q.Forward(ask) != nil {
		return nil, false
	}
	stream, err := q.conn.Dial(q.ctx)
	if err != nil {
		return nil, true
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(visibilityQueryTimeout)) // without one, the end of the run still ends the wait
	resp, err := httprelay.Do(stream, ask)
	if err != nil {
		return nil, true
	}
	if !resp.OK() {
		refusal, _ := q.Refusal(resp)
		return nil, refusal == wire.Busy || resp.Status == http.StatusTooManyRequests || resp.Status >= http.StatusInternalServerError
	}
	body, whole := resp.Body()
	match := queueVisibility.FindSubmatch(body)
	if match == nil {
		return nil, !whole
	}
	n, _ := strconv.Atoi(string(match[1]))
	return new(int32(n)), false
}

// shiftTimestamps adds to a message's attributes that are times, in milliseconds.
func shiftTimestamps(message []byte, by time.Duration) []byte {
	return timestamp.ReplaceAllFunc(message, func(found []byte) []byte {
		label := bytes.TrimRight(found, "0123456789")
		ms, err := strconv.ParseInt(string(found[len(label):]), 10, 64)
		if err != nil {
			return found
		}
		return strconv.AppendInt(bytes.Clone(label), ms+by.Milliseconds(), 10)
	})
}

package sqs

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// maxEntries is the size of the largest batch that SQS takes. It refuses a longer one whole.
const maxEntries = 10

// request is a request whose parameters have been read.
type request struct {
	*service
	form
	req     *httprelay.Request
	dialect dialect
	queue   string
}

// Decode implements httprelay.Service.
func (s *service) Decode(req *httprelay.Request) (call httprelay.Call) {
	if f, err := readForm(req); err == nil {
		in := f.input()
		place := cmp.Or(in.QueueName, strings.TrimSuffix(cmp.Or(in.QueueURL, req.URL.Path), "/"))
		q := request{service: s, form: f, req: req, dialect: dialectOf(req), queue: httprelay.Name(place[strings.LastIndex(place, "/")+1:])}
		q.ensureQueue()
		call = q.decode()
		call.Event.Native, call.Event.Entity = httprelay.Name(f.action()), q.queue
	}
	call.Event.Native = cmp.Or(call.Event.Native, httprelay.Name(req.Method))
	call.Shift = func(resp *httprelay.Response, by time.Duration) { resp.ShiftHeaders(by, "Date") }
	return call
}

func (q request) decode() (call httprelay.Call) {
	switch q.action() {
	case "ReceiveMessage":
		return q.receive()
	case "SendMessage", "DeleteMessage", "ChangeMessageVisibility":
		return q.single()
	case "SendMessageBatch", "DeleteMessageBatch", "ChangeMessageVisibilityBatch":
		return q.batch()
	case "GetQueueUrl", "ListQueues", "ListDeadLetterSourceQueues":
		call.Event.Op, call.Reply = wire.List, q.rewriteQueueURLs
	case "GetQueueAttributes", "ListQueueTags":
		call.Event.Op = wire.List
	case "CreateQueue":
		call.Reply = q.rewriteQueueURLs
	case "SetQueueAttributes", "DeleteQueue":
		call.Reply = func(*httprelay.Response, *wire.Event) { q.queueChanges.Add(1) }
	}
	return call
}

// rewriteQueueURLs makes the queue URLs in a response name the proxy.
func (q request) rewriteQueueURLs(resp *httprelay.Response, _ *wire.Event) {
	if body, ok := resp.Body(); ok && resp.OK() {
		resp.SetBody(queueURL.ReplaceAllFunc(body, func(found []byte) []byte { return []byte(replaceOrigin(string(found), q.origin())) }))
	}
}

// queueURL matches the start of a URL that is a value in JSON or XML, and not a namespace.
var queueURL = regexp.MustCompile(`(?:<QueueUrl>|[\[,:]\s*")` + urlOrigin.String())

func (q request) single() httprelay.Call {
	e := q.input().entry
	call := q.entryCall(e)
	call.Fake = func() *httprelay.Response {
		return answer(q.dialect, http.StatusOK, q.dialect.success(q.action(), q.forgedResult(e, wire.Action{})))
	}
	if call.Event.Op == wire.Publish {
		call.Event.Can = wire.CanDuplicate
	}
	return call
}

// entryCall describes a send, a delete or a change of visibility, alone or in a batch.
func (q request) entryCall(e entry) (call httprelay.Call) {
	event := &call.Event
	event.Native, event.Entity = q.action(), q.queue
	switch strings.TrimSuffix(q.action(), "Batch") {
	case "SendMessage":
		event.Op, event.Count, event.Items = wire.Publish, 1, q.sentItems(e)
	case "DeleteMessage":
		event.Op, event.Outcome, event.Items = wire.Settle, wire.Complete, q.receiptItems(e)
	default:
		q.changeVisibility(e, &call)
	}
	return call
}

// renewalTolerance is how much sooner a new visibility timeout may end and still count as a renewal.
const renewalTolerance = time.Second

// changeVisibility describes a renewal, or a message that is given back: at once,
// or after a timeout that is shorter than what the message had left.
func (q request) changeVisibility(e entry, call *httprelay.Call) {
	event, timeout := &call.Event, seconds(e.VisibilityTimeout)
	event.Op, event.Items = wire.Renew, q.receiptItems(e)
	lock := event.Items[0].Lock
	known, found := q.receipts.Get(lock)
	if timeout == 0 {
		event.Op, event.Outcome = wire.Settle, wire.Abandon
		return
	}
	if until := q.hop.Now() + timeout; until+renewalTolerance < known.until {
		event.Op, event.Outcome, event.Items[0].Until = wire.Settle, wire.Abandon, until
	}
	call.Reply = func(resp *httprelay.Response, reply *wire.Event) {
		if reply.Refused() {
			return
		}
		known.until = resp.Sent + timeout
		reply.Items[0].Until, reply.Items[0].Slack = known.until, resp.Received-resp.Sent
		if found {
			q.receipts.Add(lock, known)
		}
	}
}

func seconds(n *int32) time.Duration {
	if n == nil {
		return 0
	}
	return time.Duration(*n) * time.Second
}

func (q request) fifo() bool { return strings.HasSuffix(q.queue, ".fifo") }

func (q request) digest(body string) string {
	if !q.hop.Needs().Has(wire.Digests) {
		return ""
	}
	return q.hop.Digest([]byte(body))
}

// sentItems describes a message that is sent. Its group is its key.
// With no deduplication id, a FIFO queue deduplicates by the body.
func (q request) sentItems(e entry) []wire.Item {
	item := wire.Item{Partition: httprelay.MessageID(q.hop, e.GroupID), Digest: q.digest(e.MessageBody)}
	if e.GroupID != "" {
		item.Key = q.digest(e.GroupID)
	}
	if delay := seconds(e.DelaySeconds); delay > 0 {
		item.Until = q.hop.Now() + delay
	}
	if q.fifo() {
		item.Producer = q.hop.Digest([]byte(cmp.Or(e.DeduplicationID, e.MessageBody)))
	}
	return []wire.Item{item}
}

// receiptItems describes the message that a receipt was given for.
func (q request) receiptItems(e entry) []wire.Item {
	lock := q.hop.Digest([]byte(e.ReceiptHandle))
	known, found := q.receipts.Get(lock)
	if original, isCopy := strings.CutSuffix(e.ReceiptHandle, copyMark); isCopy && !found { // both were one delivery
		lock = q.hop.Digest([]byte(original))
		known, _ = q.receipts.Get(lock)
	}
	return []wire.Item{{Message: known.message, Partition: known.group, Lock: lock}}
}

// forgedResult is the result of an entry that never reaches the upstream.
func (q request) forgedResult(e entry, action wire.Action) result {
	r := result{ID: e.ID}
	switch {
	case action.Verb == wire.Refuse:
		failure, _ := findError(action.Code)
		r.Code, r.Message, r.SenderFault = failure.code(), failure.message(), new(failure.party() == "Sender")
	case strings.HasPrefix(q.action(), "SendMessage"):
		r.MessageID, r.MD5OfMessageBody = httprelay.NewID(), md5Hex([]byte(e.MessageBody))
		r.MD5OfMessageAttributes, r.MD5OfMessageSystemAttributes = e.MessageAttributes.md5(), e.MessageSystemAttributes.md5()
		if q.fifo() {
			r.SequenceNumber = fmt.Sprint(time.Now().UnixNano())
		}
	}
	return r
}

func (q request) batch() httprelay.Call {
	entries := q.input().Entries
	if len(entries) == 0 || len(entries) > maxEntries {
		return httprelay.Call{}
	}
	batch := &httprelay.Batch{Keep: q.keepEntries}
	for _, e := range entries {
		batch.Entries = append(batch.Entries, q.batchEntry(e))
	}
	batch.Complete = func(resp *httprelay.Response, indexes []int) {
		results := q.results(resp)
		for _, i := range indexes {
			results = append(results, q.forgedResult(entries[i], batch.Entries[i].Event.Action))
		}
		resp.SetBody(q.dialect.batchSuccess(q.action(), results))
	}
	fake := func() *httprelay.Response {
		return answer(q.dialect, http.StatusOK, q.dialect.batchSuccess(q.action(), nil))
	}
	return httprelay.Call{Batch: batch, Fake: fake}
}

func (q request) batchEntry(e entry) httprelay.Call {
	call := q.entryCall(e)
	then := call.Reply
	call.Reply = func(resp *httprelay.Response, reply *wire.Event) {
		results := q.results(resp)
		if i := slices.IndexFunc(results, func(r result) bool { return r.ID == e.ID && r.Code != "" }); i >= 0 {
			reply.Code = httprelay.ErrorCode(resp, results[i].Code)
			reply.Refusal = classify(reply.Code, results[i].Message)
			reply.Uncertain = !reply.Forged && results[i].mayHaveWorked()
		}
		if then != nil {
			then(resp, reply)
		}
	}
	return call
}

func (q request) results(resp *httprelay.Response) []result {
	if !resp.OK() {
		return nil
	}
	body, _ := resp.Body()
	results, err := q.dialect.results(q.action(), body)
	if err != nil {
		resp.NotUnderstood("the reply to " + q.action() + " is not a list of results")
	}
	return results
}

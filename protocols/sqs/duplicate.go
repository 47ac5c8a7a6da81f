package sqs

import (
	"bytes"
	"net/http"
	"regexp"
	"sync"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// copyMark ends the receipt handle of a duplicate. It is taken off again on the way
// upstream, so that either receipt deletes the message.
const copyMark = "SkewproxyCopy"

// maxWaitingCopies bounds the duplicates that wait for a receive. Later ones are not delivered.
const maxWaitingCopies = 1000

var receiptHandle = regexp.MustCompile(`"ReceiptHandle"\s*:\s*"(?:[^"\\]|\\.)*|<ReceiptHandle>[^<]*`)

// waitingCopies holds the duplicates that had no room in their response. The zero value is ready.
type waitingCopies struct {
	mu     sync.Mutex
	bodies map[copyKey][][]byte // each a whole response
	count  int
}

type copyKey struct {
	queue   string
	dialect dialect
}

func (w *waitingCopies) put(key copyKey, body []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bodies == nil {
		w.bodies = map[copyKey][][]byte{}
	}
	if w.count < maxWaitingCopies {
		w.bodies[key] = append(w.bodies[key], body)
		w.count++
	}
}

func (w *waitingCopies) take(key copyKey) (body []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if waiting := w.bodies[key]; len(waiting) > 0 {
		body, waiting[0] = waiting[0], nil
		w.bodies[key] = waiting[1:]
		w.count--
	}
	return body
}

// duplicator returns a function that copies a message of the list. SQS never returns more
// messages than a receive asks for, so a copy that does not fit is saved as the response to
// the next receive.
func (q request) duplicator(list httprelay.List, most int) func([]byte) []byte {
	room := most - len(list.Members)
	return func(member []byte) []byte {
		q.duplicated.Store(true)
		again := receiptHandle.ReplaceAll(member, []byte("${0}"+copyMark))
		room--
		if room >= 0 {
			return again
		}
		q.copies.put(copyKey{q.queue, q.dialect}, list.With([][]byte{again}))
		return nil
	}
}

// waitingCopy returns the response that delivers the queue's oldest waiting duplicate, or nil.
func (q request) waitingCopy() *httprelay.Response {
	if body := q.copies.take(copyKey{q.queue, q.dialect}); body != nil {
		return answer(q.dialect, http.StatusOK, body)
	}
	return nil
}

// restoreReceipts turns the receipts of duplicates into those that the upstream gave.
func restoreReceipts(req *httprelay.Request) {
	if body, ok := req.Body(); ok && bytes.Contains(body, []byte(copyMark)) && bytes.Contains(body, []byte("ReceiptHandle")) {
		req.SetBody(bytes.ReplaceAll(body, []byte(copyMark), nil))
	}
	if query := []byte(req.URL.RawQuery); bytes.Contains(query, []byte(copyMark)) {
		target := *req.URL
		target.RawQuery = string(bytes.ReplaceAll(query, []byte(copyMark), nil))
		req.SetTarget(&target)
	}
}

package kafka

import (
	"cmp"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/records"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// maxItems is how many partitions, or records with digests, one frame may list.
const maxItems = 500_000

var errTooManyItems = fmt.Errorf("a frame is over the limit of %d partitions or records", maxItems)

// describeRequest makes e the event of a request, and fills in x. body is nil for
// a request that could not be decoded.
func (l *link) describeRequest(e *wire.Event, x *exchange, body kmsg.Request) {
	*e, x.op = wire.Event{}, x.api.op
	switch req := body.(type) {
	case nil:
		x.op, e.Note = wire.Other, l.notUnderstood(x.api, wire.Request)
	case *kmsg.ProduceRequest:
		l.describeProduce(e, x, req)
	case *kmsg.FetchRequest:
		l.describeFetch(e, x, req)
	case *kmsg.MetadataRequest:
		l.describeMetadata(x, req)
	default:
		l.describeOther(e, x, req)
		l.describeMembership(e, x, req)
		describeTransaction(e, x, req)
	}
	if x.full() {
		l.cannotRead("%v", errTooManyItems)
	}
	x.describe(e, wire.Request)
	e.Can = Protocol.Support.Requests[x.op]
	if x.refusable = body != nil && !e.OneWay && canCarryError(x, body); !x.refusable {
		e.Can &^= wire.CanRefuse
	}
	if l.mover == nil || len(x.parts) == 0 && (x.op == wire.Publish || x.op == wire.Poll) {
		e.Can &^= wire.CanMove
	}
	if x.api.key == kmsg.ConsumerGroupHeartbeat {
		e.Can &^= wire.CanFake // only the broker knows the member's epoch
	}
}

// notUnderstood returns the note for a frame that passes untouched.
func (l *link) notUnderstood(a *api, side wire.Side) string {
	note := fmt.Sprintf("%s v%d is not known", a.name, a.version)
	if a.known {
		note = fmt.Sprintf("a %s v%d %s is malformed, or lists over %d entries", a.name, a.version, side, maxEntries(side))
	}
	if t := traitsOf[a.key]; t.addresses || t.op != wire.Other && t.op != wire.Auth {
		l.cannotRead("%s", note)
	}
	return note
}

func (l *link) describeProduce(e *wire.Event, x *exchange, req *kmsg.ProduceRequest) {
	if e.OneWay = req.Acks == 0; !e.OneWay {
		e.Wait, e.Timeout = millis(req.TimeoutMillis), millis(req.TimeoutMillis)
	}
	if req.TransactionID != nil {
		x.txn = *req.TransactionID
	}
	digests := l.hop.Needs().Has(wire.Digests)
	for _, t := range req.Topics {
		p := shape.Partition{Topic: t.Topic, ID: t.TopicID}
		topic := l.topicOf(p)
		for _, partition := range t.Partitions {
			if x.full() {
				return
			}
			p.Index = partition.Partition
			item, from := x.item(topic, p.Index), len(x.items)
			for batch := range records.Batches(partition.Records) {
				if x.txn != "" {
					_, epoch, _, _ := batch.Producer()
					x.epoch = int(epoch)
				}
				if digests {
					l.listPublished(x, item, batch)
				} else {
					item.Count += batch.Count()
				}
			}
			if e.Count += item.Count + len(x.items) - from; len(x.items) == from {
				x.items = append(x.items, item)
			}
			x.parts = append(x.parts, part{p, from, len(x.items)})
		}
	}
}

// listPublished adds a copy of item for each record of a batch.
func (l *link) listPublished(x *exchange, item wire.Item, batch records.Batch) {
	id, epoch, sequence, idempotent := batch.Producer()
	if idempotent {
		item.Producer, item.Sequence = fmt.Sprintf("%d/%d", id, epoch), int64(sequence)
	}
	l.eachRecord(batch, x, func(r records.Record) {
		if item.Digest, item.Key = l.digestOf(r), ""; r.Key != nil {
			item.Key = l.hop.Digest(r.Key)
		}
		if x.items = append(x.items, item); idempotent {
			item.Sequence++
		}
	})
}

// eachRecord calls list for each record of a batch, until x is full.
func (l *link) eachRecord(batch records.Batch, x *exchange, list func(records.Record)) {
	if l.blind.Load() {
		return
	}
	err := batch.Records(func(r records.Record) {
		if !x.full() {
			list(r)
		}
	})
	if x.full() {
		err = errTooManyItems
	}
	if err != nil {
		l.cannotRead("%v", err)
	}
}

// tombstone is digested in place of a null value, to tell it from an empty one.
// The audit of a local broker gives the same bytes.
var tombstone = []byte("\x00kafka tombstone\x00")

func (l *link) digestOf(r records.Record) string {
	if r.Value == nil {
		return l.hop.Digest(tombstone)
	}
	return l.hop.Digest(r.Value)
}

func (l *link) describeFetch(e *wire.Event, x *exchange, req *kmsg.FetchRequest) {
	e.Wait, e.Count = millis(req.MaxWaitMillis), wire.Unlimited
	x.group, x.member = l.memberOf(x.clientID)
	all := l.wantedBy(req, l.client.Target())
	if req.Version >= 7 && req.SessionEpoch == 0 {
		x.newSession = append([]wanted{}, all...)
	}
	for _, w := range all {
		item := x.item(l.topicOf(w.Partition), w.Index)
		item.Offset = w.offset
		x.add(w.Partition, item)
	}
}

// describeOther finds the group, the wait and the partitions of any request.
func (l *link) describeOther(e *wire.Event, x *exchange, req kmsg.Request) {
	for n := range shape.Nodes(req) {
		x.group = cmp.Or(x.group, shape.Get[string](n, "Group"))
	}
	root := shape.Root(req)
	e.Wait = millis(max(shape.Get[int32](root, "MaxWaitMillis"), shape.Get[int32](root, "TimeoutMillis")))
	if lookup, ok := req.(*kmsg.FindCoordinatorRequest); ok && lookup.CoordinatorType == 0 {
		l.noteJoining(x.clientID)
	}
	if x.api.key == kmsg.ConsumerGroupHeartbeat {
		return // its partitions are what the member owns, not what it asks about
	}
	for p, n := range shape.Partitions(req) {
		item := x.item(l.topicOf(p), p.Index)
		item.Offset = shape.Get[int64](n, "Offset")
		x.add(p, item)
	}
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }

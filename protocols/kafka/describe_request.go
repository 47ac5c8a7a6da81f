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
func (c *connection) describeRequest(e *wire.Event, x *exchange, body kmsg.Request) {
	*e, x.op = wire.Event{}, x.api.op
	switch req := body.(type) {
	case nil:
		x.op, e.Note = wire.Other, c.notUnderstood(x.api, wire.Request)
	case *kmsg.ProduceRequest:
		c.describeProduce(e, x, req)
	case *kmsg.FetchRequest:
		c.describeFetch(e, x, req)
	case *kmsg.MetadataRequest:
		c.describeMetadata(x, req)
	default:
		c.describeOther(e, x, req)
		c.describeMembership(e, x, req)
		describeTransaction(e, x, req)
	}
	if x.full() {
		c.reportBlind("%v", errTooManyItems)
	}
	x.describe(e, wire.Request)
	e.Can = Protocol.Support.Requests[x.op]
	x.refusable = body != nil && !e.OneWay && canCarryError(x, body)
	if !x.refusable {
		e.Can &^= wire.CanRefuse
	}
	if c.mover == nil || len(x.parts) == 0 && (x.op == wire.Publish || x.op == wire.Poll) {
		e.Can &^= wire.CanMove
	}
	if x.api.key == kmsg.ConsumerGroupHeartbeat {
		e.Can &^= wire.CanFake // only the broker knows the member's epoch
	}
}

// notUnderstood returns the note for a frame that passes untouched.
func (c *connection) notUnderstood(a *api, side wire.Side) string {
	note := fmt.Sprintf("%s v%d is not known", a.name, a.version)
	if a.known {
		note = fmt.Sprintf("a %s v%d %s is malformed, or lists over %d entries", a.name, a.version, side, maxEntries(side))
	}
	if t := traitsOf[a.key]; t.namesBrokers || t.op != wire.Other && t.op != wire.Auth {
		c.reportBlind("%s", note)
	}
	return note
}

func (c *connection) describeProduce(e *wire.Event, x *exchange, req *kmsg.ProduceRequest) {
	e.OneWay = req.Acks == 0
	if !e.OneWay {
		e.Wait, e.Timeout = millis(req.TimeoutMillis), millis(req.TimeoutMillis)
	}
	if req.TransactionID != nil {
		x.txn = *req.TransactionID
	}
	digests := c.hop.Needs().Has(wire.Digests)
	for _, t := range req.Topics {
		p := shape.Partition{Topic: t.Topic, ID: t.TopicID}
		topic := c.topicOf(p)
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
					c.listPublished(x, item, batch)
				} else {
					item.Count += batch.Count()
				}
			}
			e.Count += item.Count + len(x.items) - from
			if len(x.items) == from {
				x.items = append(x.items, item)
			}
			x.parts = append(x.parts, partitionItems{p, from, len(x.items)})
		}
	}
}

// listPublished adds a copy of item for each record of a batch.
func (c *connection) listPublished(x *exchange, item wire.Item, batch records.Batch) {
	id, epoch, sequence, idempotent := batch.Producer()
	if idempotent {
		item.Producer, item.Sequence = fmt.Sprintf("%d/%d", id, epoch), int64(sequence)
	}
	c.eachRecord(batch, x, func(r records.Record) {
		item.Digest, item.Key = c.digestOf(r), ""
		if r.Key != nil {
			item.Key = c.hop.Digest(r.Key)
		}
		x.items = append(x.items, item)
		if idempotent {
			item.Sequence++
		}
	})
}

// eachRecord calls list for each record of a batch, until x is full.
func (c *connection) eachRecord(batch records.Batch, x *exchange, list func(records.Record)) {
	if c.blind.Load() {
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
		c.reportBlind("%v", err)
	}
}

// tombstone is digested in place of a null value, to tell it from an empty one.
// The audit of a local broker gives the same bytes.
var tombstone = []byte("\x00kafka tombstone\x00")

func (c *connection) digestOf(r records.Record) string {
	if r.Value == nil {
		return c.hop.Digest(tombstone)
	}
	return c.hop.Digest(r.Value)
}

func (c *connection) describeFetch(e *wire.Event, x *exchange, req *kmsg.FetchRequest) {
	e.Wait, e.Count = millis(req.MaxWaitMillis), wire.Unlimited
	x.group, x.member = c.memberOf(x.clientID)
	all := c.fetchPositions(req, c.client.Target())
	if req.Version >= 7 && req.SessionEpoch == 0 {
		x.newSession = append([]fetchPosition{}, all...)
	}
	for _, w := range all {
		item := x.item(c.topicOf(w.Partition), w.Index)
		item.Offset = w.offset
		x.add(w.Partition, item)
	}
}

// describeOther finds the group, the wait and the partitions of any request.
func (c *connection) describeOther(e *wire.Event, x *exchange, req kmsg.Request) {
	for n := range shape.Nodes(req) {
		x.group = cmp.Or(x.group, shape.Get[string](n, "Group"))
	}
	root := shape.Root(req)
	e.Wait = millis(max(shape.Get[int32](root, "MaxWaitMillis"), shape.Get[int32](root, "TimeoutMillis")))
	if lookup, ok := req.(*kmsg.FindCoordinatorRequest); ok && lookup.CoordinatorType == 0 {
		c.noteJoining(x.clientID)
	}
	if x.api.key == kmsg.ConsumerGroupHeartbeat {
		return // its partitions are what the member owns, not what it asks about
	}
	for p, n := range shape.Partitions(req) {
		item := x.item(c.topicOf(p), p.Index)
		item.Offset = shape.Get[int64](n, "Offset")
		x.add(p, item)
	}
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }

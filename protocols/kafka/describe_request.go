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
func (l *link) describeRequest(e *wire.Event, x *exchange, body kmsg.Request, clientID []byte) {
	*e, x.op = wire.Event{}, x.api.op
	switch req := body.(type) {
	case nil:
		x.op, e.Note = wire.Other, l.notUnderstood(x.api, "request")
	case *kmsg.ProduceRequest:
		l.describeProduce(e, x, req)
	case *kmsg.FetchRequest:
		l.describeFetch(e, x, req, clientID)
	case *kmsg.MetadataRequest:
		l.describeMetadata(x, req)
	default:
		l.describeOther(e, x, req)
		l.describeMembership(e, x, req, clientID)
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
func (l *link) notUnderstood(a *api, kind string) string {
	note := fmt.Sprintf("%s v%d is not known", a.name, a.version)
	if a.known {
		note = fmt.Sprintf("a %s v%d %s is malformed", a.name, a.version, kind)
	}
	if t := traitsOf[a.key]; t.addresses || t.op != wire.Other && t.op != wire.Auth {
		l.cannotRead("%s", note)
	}
	return note
}

func (l *link) describeProduce(e *wire.Event, x *exchange, req *kmsg.ProduceRequest) {
	if e.OneWay = req.Acks == 0; !e.OneWay {
		e.Wait = millis(req.TimeoutMillis)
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
			if req.TransactionID != nil {
				e.Txn = *req.TransactionID
			}
			for batch := range records.Batches(partition.Records) {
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
	l.digestEach(batch, func(_ int64, digest string) int {
		item.Digest = digest
		if x.items = append(x.items, item); idempotent {
			item.Sequence++
		}
		return len(x.items)
	})
}

// digestEach calls add for each record of a batch. add returns how many items the frame now has.
func (l *link) digestEach(batch records.Batch, add func(offset int64, digest string) int) {
	items := 0
	err := batch.Values(func(offset int64, value []byte) {
		if items <= maxItems && !l.blind.Load() {
			items = add(offset, l.hop.Digest(value))
		}
	})
	if items > maxItems {
		err = errTooManyItems
	}
	if err != nil {
		l.cannotRead("%v", err)
	}
}

func (l *link) describeFetch(e *wire.Event, x *exchange, req *kmsg.FetchRequest, clientID []byte) {
	e.Wait, e.Count, x.group = millis(req.MaxWaitMillis), wire.Unlimited, l.groupOf(clientID)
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

func (l *link) describeMetadata(x *exchange, req *kmsg.MetadataRequest) {
	for _, t := range req.Topics {
		p := shape.Partition{ID: t.TopicID}
		if t.Topic != nil {
			p = shape.Partition{Topic: *t.Topic}
		}
		x.addTopic(p, l.topicOf(p))
	}
}

// describeOther finds the group, the wait and the partitions of any request.
func (l *link) describeOther(e *wire.Event, x *exchange, req kmsg.Request) {
	for n := range shape.Nodes(req) {
		x.group = cmp.Or(x.group, shape.Get[string](n, "Group"))
	}
	root := shape.Root(req)
	e.Wait = millis(max(shape.Get[int32](root, "MaxWaitMillis"), shape.Get[int32](root, "TimeoutMillis")))
	if x.api.key == kmsg.ConsumerGroupHeartbeat {
		return // its partitions are what the member owns, not what it asks about
	}
	for p, n := range shape.Partitions(req) {
		item := x.item(l.topicOf(p), p.Index)
		item.Offset = shape.Get[int64](n, "Offset")
		x.add(p, item)
	}
}

// syncWait stands for the time that a member may wait for its group's leader,
// which a SyncGroup request does not state. It is the default session timeout.
const syncWait = 45 * time.Second

// describeMembership follows a client into its group and out of it.
func (l *link) describeMembership(e *wire.Event, x *exchange, body kmsg.Request, clientID []byte) {
	switch req := body.(type) {
	case *kmsg.JoinGroupRequest:
		e.Wait = millis(max(req.RebalanceTimeoutMillis, req.SessionTimeoutMillis))
		var member kmsg.ConsumerMemberMetadata
		if req.ProtocolType == "consumer" && len(req.Protocols) > 0 && member.ReadFrom(req.Protocols[0].Metadata) == nil {
			x.entity = cmp.Or(member.Topics...)
		}
	case *kmsg.SyncGroupRequest:
		e.Wait = syncWait
	case *kmsg.ConsumerGroupHeartbeatRequest:
		if req.MemberEpoch == 0 {
			x.op, x.entity = wire.Subscribe, cmp.Or(req.SubscribedTopicNames...)
		} else if req.MemberEpoch < 0 {
			x.op = wire.Close
		}
	}
	switch x.op {
	case wire.Subscribe, wire.Heartbeat:
		l.setGroup(clientID, x.group)
	case wire.Close:
		l.setGroup(clientID, "")
	}
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }

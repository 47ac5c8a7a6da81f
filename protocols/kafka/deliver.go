package kafka

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/records"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// fetchedPartition is what a Fetch response says of one partition.
type fetchedPartition struct {
	*kmsg.FetchResponseTopicPartition
	partition    shape.Partition
	requestItems []wire.Item // the request's item for it; empty if the relay missed the start of the fetch session
}

func fetchedPartitions(resp *kmsg.FetchResponse, x *exchange) iter.Seq[fetchedPartition] {
	return func(yield func(fetchedPartition) bool) {
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				p := shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: t.Partitions[i].Partition}
				if !yield(fetchedPartition{&t.Partitions[i], p, x.itemsOf(p)}) {
					return
				}
			}
		}
	}
}

// start is the offset that was asked for. The first batch may begin before it.
func (f fetchedPartition) start() int64 {
	if len(f.requestItems) == 0 {
		return 0
	}
	return f.requestItems[0].Offset
}

// span returns how many messages the client gets, and the offset that it goes on from.
func (f fetchedPartition) span() (count int, end int64) {
	end = f.start()
	for batch, visible := range f.batches() {
		if batch.End() > end {
			if visible {
				count += int(min(int64(batch.Count()), batch.End()-end))
			}
			end = batch.End()
		}
	}
	return count, end
}

// batches yields each batch, and whether the client passes its records to the application.
// Under read_committed the broker sends aborted batches too, with a list that tells the client
// to skip them.
func (f fetchedPartition) batches() iter.Seq2[records.Batch, bool] {
	return func(yield func(records.Batch, bool) bool) {
		listed := slices.Clone(f.AbortedTransactions)
		slices.SortFunc(listed, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
			return cmp.Compare(a.FirstOffset, b.FirstOffset)
		})
		aborting := map[int64]bool{} // by producer id
		for batch := range records.Batches(f.RecordBatches) {
			for ; len(listed) > 0 && listed[0].FirstOffset < batch.End(); listed = listed[1:] {
				aborting[listed[0].ProducerID] = true
			}
			producer, _, _, _ := batch.Producer()
			if batch.Marker() {
				delete(aborting, producer)
			}
			if !yield(batch, !batch.Transactional() || !aborting[producer]) {
				return
			}
		}
	}
}

// deliver observes the records of a Fetch response, if it has any, and carries out their action.
func (c *connection) deliver(ctx context.Context, x *exchange, body *kmsg.FetchResponse, resp *response) (skip bool, err error) {
	delivery := exchanges.Get().(*exchange)
	defer delivery.recycle()
	delivery.api, delivery.op, delivery.node, delivery.group, delivery.member = x.api, wire.Deliver, x.node, x.group, x.member
	e := &c.responses.event
	*e = wire.Event{Can: anyDelivery}
	for f := range fetchedPartitions(body, x) {
		c.listDelivered(e, delivery, f)
	}
	if len(delivery.items) == 0 {
		return false, nil
	}
	delivery.describe(e, wire.Reply)
	if skip, err = c.observe(ctx, &c.responses); skip {
		return true, err
	}
	if e.Action.Shift != 0 || e.Action.Verb == wire.Duplicate {
		resp.changed = true
		for f := range fetchedPartitions(body, x) {
			f.applyAction(&e.Action, delivery)
		}
	}
	if e.Action.Verb == wire.Refuse {
		c.refuse(&override{code: codeFor(&e.Action, x), partitions: delivery.covered(&e.Action)}, x, resp)
	}
	return false, nil
}

// listDelivered adds items that cover a partition's offsets without a gap. When digests are
// needed, each record gets its own item. The other offsets are covered by items with a Count
// and no digest.
func (c *connection) listDelivered(e *wire.Event, delivery *exchange, f fetchedPartition) {
	count, end := f.span()
	next, from := f.start(), len(delivery.items)
	if end == next {
		return
	}
	e.Count += count
	item := delivery.item(c.topicOf(f.partition), f.partition.Index)
	cover := func(until int64, digest string) {
		if until > next {
			item.Offset, item.Count, item.Digest, next = next, int(until-next), digest, until
			delivery.items = append(delivery.items, item)
		}
	}
	digests := c.hop.Needs().Has(wire.Digests)
	for batch, visible := range f.batches() {
		if batch.Stamped() {
			e.Can |= wire.CanShift
		}
		if digests && visible {
			c.eachRecord(batch, delivery, func(r records.Record) {
				cover(r.Offset, "")
				cover(r.Offset+1, c.digestOf(r))
			})
		}
	}
	cover(end, "")
	delivery.parts = append(delivery.parts, partitionItems{f.partition, from, len(delivery.items)})
}

// applyAction shifts the times that the broker stamped, and repeats the batches of a duplicate.
func (f fetchedPartition) applyAction(action *wire.Action, delivery *exchange) {
	whole := 0
	for batch := range records.Batches(f.RecordBatches) {
		whole += len(batch)
		if batch.Stamped() {
			batch.Shift(action.Shift.Milliseconds())
		}
	}
	if action.Verb == wire.Duplicate && slices.Contains(delivery.covered(action), f.partition) {
		f.RecordBatches = slices.Concat(f.RecordBatches[:whole], f.RecordBatches)
	}
}

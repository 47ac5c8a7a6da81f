package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// tombstone is what the Kafka relay digests for a null value, to tell it from an empty one.
const tombstone = "\x00kafka tombstone\x00"

// markerWait is how long an audit waits for open transactions. A broker answers
// EndTxn first, and writes the markers afterwards.
const markerWait = 2 * time.Second

// The positions that ListOffsets can be asked for, and its isolation levels.
const (
	latest, earliest               = -1, -2
	readUncommitted, readCommitted = 0, 1
)

// Audit visits the records that a read_committed consumer gets. It follows the
// transaction markers itself, because the broker would hide everything behind a
// transaction that is still open, committed records included.
//
// A topic that has had records deleted or compacted away gives ErrNoAudit, since a
// missing record then proves nothing. Kafka Streams deletes from its repartition topics.
func (t *Topics) Audit(ctx context.Context, topic string, visit func(brokers.Stored)) error {
	client, err := t.connect(kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	logs, err := logsOf(ctx, client, topic)
	if err == nil {
		err = read(ctx, client, topic, logs, visit)
	}
	if err != nil {
		return fmt.Errorf("read the topic %q back: %w", topic, err)
	}
	return nil
}

// logsOf returns a topic's partitions that hold anything. A topic that does not exist has none.
func logsOf(ctx context.Context, client *kgo.Client, topic string) (map[int32]*partitionLog, error) {
	if _, err := describe(ctx, client, topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	for {
		logs, err := findEnds(ctx, client, topic)
		if !kerr.IsRetriable(err) || pause(ctx) != nil {
			return logs, err
		}
	}
}

func findEnds(ctx context.Context, client *kgo.Client, topic string) (map[int32]*partitionLog, error) {
	partitions, err := describe(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	list := func(position int64, isolation int8) ([]int64, error) {
		return listOffsets(ctx, client, topic, partitions, position, isolation)
	}
	if err := awaitMarkers(ctx, list); err != nil {
		return nil, err
	}
	starts, err := list(earliest, readUncommitted)
	if err != nil {
		return nil, err
	}
	ends, err := list(latest, readUncommitted)
	logs := map[int32]*partitionLog{}
	for p, end := range ends {
		if starts[p] > 0 {
			return nil, brokers.ErrNoAudit
		}
		if end > 0 {
			logs[int32(p)] = &partitionLog{end: end, open: map[int64]*transaction{}}
		}
	}
	return logs, err
}

// awaitMarkers waits, up to markerWait, until the transactions that are open now have ended.
func awaitMarkers(ctx context.Context, list func(position int64, isolation int8) ([]int64, error)) error {
	ends, err := list(latest, readUncommitted)
	for deadline := time.Now().Add(markerWait); err == nil && time.Now().Before(deadline); err = pause(ctx) {
		stable, err := list(latest, readCommitted)
		settled := true
		for p := range stable {
			settled = settled && stable[p] >= ends[p]
		}
		if settled {
			return err
		}
	}
	return err
}

func listOffsets(ctx context.Context, client *kgo.Client, topic string, partitions int, position int64, isolation int8) ([]int64, error) {
	asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for index := range int32(partitions) {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = index, position
		asked.Partitions = append(asked.Partitions, p)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel, req.Topics = isolation, []kmsg.ListOffsetsRequestTopic{asked}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, partitions)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 {
				return nil, kerr.ErrorForCode(p.ErrorCode)
			}
			offsets[p.Partition] = p.Offset
		}
	}
	return offsets, nil
}

// read visits the committed records of each log, up to its end.
func read(ctx context.Context, client *kgo.Client, topic string, logs map[int32]*partitionLog, visit func(brokers.Stored)) error {
	from := map[int32]kgo.Offset{}
	for p := range logs {
		from[p] = kgo.NewOffset().AtStart()
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: from})
	for len(logs) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if log := logs[record.Partition]; log != nil {
				if record.Offset != log.next {
					return brokers.ErrNoAudit
				}
				log.add(record)
				last := record.Offset >= log.end-1
				if log.release(last, visit); last {
					delete(logs, record.Partition)
				}
			}
		}
	}
	return nil
}

// partitionLog holds a partition's records back, in order, until their transactions have ended.
type partitionLog struct {
	next, end int64
	open      map[int64]*transaction // by producer id
	pending   []pendingRecord
}

type transaction struct{ ended, committed bool }

type pendingRecord struct {
	*kgo.Record
	txn *transaction // nil outside a transaction
}

func (l *partitionLog) add(record *kgo.Record) {
	l.next++
	txn := l.open[record.ProducerID]
	switch {
	case record.Attrs.IsControl():
		var marker kmsg.ControlRecordKey
		if txn != nil && marker.ReadFrom(record.Key) == nil {
			txn.ended, txn.committed = true, marker.Type == kmsg.ControlRecordKeyTypeCommit
			delete(l.open, record.ProducerID)
		}
		return
	case !record.Attrs.IsTransactional():
		txn = nil
	case txn == nil:
		txn = new(transaction)
		l.open[record.ProducerID] = txn
	}
	l.pending = append(l.pending, pendingRecord{record, txn})
}

// release visits the committed records before the first open transaction, or with all, every one.
func (l *partitionLog) release(all bool, visit func(brokers.Stored)) {
	for ; len(l.pending) > 0; l.pending = l.pending[1:] {
		switch r := l.pending[0]; {
		case r.txn == nil || r.txn.committed:
			visit(storedOf(r.Record))
		case !r.txn.ended && !all:
			return
		}
	}
}

func storedOf(record *kgo.Record) brokers.Stored {
	stored := brokers.Stored{Partition: strconv.Itoa(int(record.Partition)), Offset: record.Offset, Body: record.Value, Key: record.Key}
	if record.Value == nil {
		stored.Body = []byte(tombstone)
	}
	return stored
}

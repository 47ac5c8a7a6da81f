package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/wire"
)

// describeTransaction describes a request that opens a transaction, adds to it or
// ends it. Under transaction.version 2 there are no requests that only add.
func describeTransaction(e *wire.Event, x *exchange, body kmsg.Request) {
	switch req := body.(type) {
	case *kmsg.InitProducerIDRequest:
		if req.TransactionalID != nil {
			x.txn, x.epoch, x.outcome = *req.TransactionalID, max(int(req.ProducerEpoch), 0), wire.Acquire
			e.Timeout = millis(req.TransactionTimeoutMillis)
		}
	case *kmsg.EndTxnRequest:
		x.txn, x.epoch, x.outcome = req.TransactionalID, int(req.ProducerEpoch), wire.Abandon
		if req.Commit {
			x.outcome = wire.Complete
		}
	case *kmsg.AddPartitionsToTxnRequest:
		x.txn, x.epoch = req.TransactionalID, int(req.ProducerEpoch)
	case *kmsg.AddOffsetsToTxnRequest:
		x.txn, x.epoch = req.TransactionalID, int(req.ProducerEpoch)
	case *kmsg.TxnOffsetCommitRequest:
		x.txn, x.epoch = req.TransactionalID, int(req.ProducerEpoch)
	}
	if x.op == wire.Transact && x.txn == "" { // the id of a producer that is only idempotent
		x.op, x.outcome = wire.Other, 0
	}
}

// describeTransactionReply gives the epoch that a producer is granted.
func describeTransactionReply(e *wire.Event, x *exchange, body kmsg.Response) {
	if resp, ok := body.(*kmsg.InitProducerIDResponse); ok && x.op == wire.Transact && resp.ErrorCode == 0 {
		e.Epoch = int(resp.ProducerEpoch)
	}
}

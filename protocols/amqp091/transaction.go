package amqp091

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
)

// transaction is what a channel has done since tx.select, or since its last commit or rollback.
type transaction struct {
	// name is the Txn of all the channel's transactions.
	name string
	// settled holds the deliveries that a rollback makes unsettled again.
	settled []settledDelivery
	// nacked says that a fault has refused one of its publishes, so its commit must fail.
	nacked bool
}

type settledDelivery struct {
	entry[delivery]
	removed bool // its settlement removes it from the queue
}

// partialCommit is RabbitMQ's reason for closing a channel when a queue has refused
// a publish of the transaction. All the rest of it has then been done.
const partialCommit = "partial tx completion"

// txn returns the channel's Txn, which is empty unless it has selected transactions.
func (ch *channel) txn() string {
	if ch.tx == nil {
		return ""
	}
	return ch.tx.name
}

// trackTransaction updates the transaction when a call is forwarded to the broker. What the
// client sends after a commit or a rollback belongs to the next transaction, whether or not it
// waits for the answer.
func (s *session) trackTransaction(ch *channel, k *call) {
	switch {
	case k.method == frame.TxSelect && ch.tx == nil:
		ch.tx = &transaction{name: "channel " + strconv.FormatUint(ch.serial, 10)}
	case ch.tx == nil:
	case k.method == frame.TxCommit:
		for _, d := range ch.tx.settled {
			s.numbers.release(d.value.number, d.removed)
		}
		k.partial = ch.tx.nacked
		*ch.tx = transaction{name: ch.tx.name}
	case k.method == frame.TxRollback:
		open := slices.Clone(ch.unsettled.pending())
		for _, d := range ch.tx.settled {
			open = append(open, d.entry)
		}
		slices.SortFunc(open, func(a, b entry[delivery]) int { return cmp.Compare(a.tag, b.tag) })
		ch.unsettled = pendingList[delivery]{entries: open, ackSingly: ch.unsettled.ackSingly}
		*ch.tx = transaction{name: ch.tx.name}
	}
}

package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/wire"
)

// Some errors state a fact: that a member is out of its group, or that a producer
// is fenced. When the proxy forges one, it also makes the fact true, with a
// request of its own. That goes ahead of the client's request to the same
// coordinator, on the client's connection, which is already authenticated.

// coordinated names a group or a transactional id, whichever is set.
type coordinated struct{ group, txn string }

// fencingTimeoutMillis is the transaction timeout of the producer that the proxy poses as.
const fencingTimeoutMillis = 60_000

// enforce queues the request that makes a forged error true, if it takes one.
func (c *cluster) enforce(code int16, x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case code == kerr.UnknownMemberID.Code && x.member != "" && x.op != wire.Close:
		remember(c.enforcing, coordinated{group: x.group}, leaveRequest(x))
	case (code == kerr.ProducerFenced.Code || code == kerr.InvalidProducerEpoch.Code) && x.txn != "":
		req := &kmsg.InitProducerIDRequest{Version: 1, TransactionalID: new(x.txn), TransactionTimeoutMillis: fencingTimeoutMillis, ProducerID: -1, ProducerEpoch: -1}
		remember(c.enforcing, coordinated{txn: x.txn}, kmsg.Request(req))
	}
}

func leaveRequest(x *exchange) kmsg.Request {
	if x.groupKind == kip848Group {
		return &kmsg.ConsumerGroupHeartbeatRequest{Group: x.group, MemberID: x.member, MemberEpoch: -1, RebalanceTimeoutMillis: -1}
	}
	return &kmsg.LeaveGroupRequest{Version: 1, Group: x.group, MemberID: x.member}
}

// sendEnforcement sends what is queued for the coordinator that x goes to. The
// client never sees the response.
func (l *link) sendEnforcement(x *exchange) error {
	var key coordinated
	switch {
	case x.op == wire.Subscribe || x.op == wire.Heartbeat || x.op == wire.Close || x.op == wire.Settle:
		key.group = x.group
	case x.txn != "" && x.op != wire.Publish:
		key.txn = x.txn
	default:
		return nil
	}
	l.mu.Lock()
	req := l.enforcing[key]
	delete(l.enforcing, key)
	l.mu.Unlock()
	if req == nil {
		return nil
	}
	if err := l.unanswered.push(&exchange{correlation: x.correlation, surplus: true}); err != nil {
		return err
	}
	_, err := l.requests.Write(ownRequest(req, x))
	return err
}

// ownRequest encodes a request of the proxy's, with the client id and the correlation id of x.
func ownRequest(req kmsg.Request, x *exchange) []byte {
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(x.clientID)).AppendRequest(nil, req, int32(x.correlation))
	be.PutUint32(frame, uint32(len(frame)-lengthSize))
	return frame
}

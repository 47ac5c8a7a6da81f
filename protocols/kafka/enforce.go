package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/wire"
)

// Some errors tell a client about the broker's state: that a member is out of its group, or
// that a producer is fenced. When the proxy forges one, it sends a request of its own that
// puts the broker in that state. It sends it just before the client's next request to the same
// coordinator, on the client's connection, which is already authenticated.

// coordinatorKey names a group or a transactional id, whichever is set.
type coordinatorKey struct{ group, txn string }

// fencingTimeoutMillis is the transaction timeout of the producer that the proxy poses as.
const fencingTimeoutMillis = 60_000

// enforce queues the request that makes the broker's state match a forged error, if one is
// needed.
func (c *cluster) enforce(code int16, x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case code == kerr.UnknownMemberID.Code && x.member != "" && x.op != wire.Close:
		putBounded(c.pendingEnforcements, coordinatorKey{group: x.group}, leaveRequest(x))
	case (code == kerr.ProducerFenced.Code || code == kerr.InvalidProducerEpoch.Code) && x.txn != "":
		req := &kmsg.InitProducerIDRequest{Version: 1, TransactionalID: new(x.txn), TransactionTimeoutMillis: fencingTimeoutMillis, ProducerID: -1, ProducerEpoch: -1}
		putBounded(c.pendingEnforcements, coordinatorKey{txn: x.txn}, kmsg.Request(req))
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
func (c *connection) sendEnforcement(x *exchange) error {
	var key coordinatorKey
	switch {
	case x.op == wire.Subscribe || x.op == wire.Heartbeat || x.op == wire.Close || x.op == wire.Settle:
		key.group = x.group
	case x.txn != "" && x.op != wire.Publish:
		key.txn = x.txn
	default:
		return nil
	}
	c.mu.Lock()
	req := c.pendingEnforcements[key]
	delete(c.pendingEnforcements, key)
	c.mu.Unlock()
	if req == nil {
		return nil
	}
	if err := c.unanswered.push(&exchange{correlation: x.correlation, hiddenFromClient: true}); err != nil {
		return err
	}
	_, err := c.requests.Write(ownRequest(req, x))
	return err
}

// ownRequest encodes a request of the proxy's, with the client id and the correlation id of x.
func ownRequest(req kmsg.Request, x *exchange) []byte {
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(x.clientID)).AppendRequest(nil, req, int32(x.correlation))
	be.PutUint32(frame, uint32(len(frame)-lengthSize))
	return frame
}

package servicebus

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// The service's own error conditions.
const (
	argumentError   = "com.microsoft:argument-error"
	outOfRange      = "com.microsoft:argument-out-of-range"
	messageLockLost = "com.microsoft:message-lock-lost"
	messageNotFound = "com.microsoft:message-not-found"
	sessionLockLost = "com.microsoft:session-lock-lost"
	sessionTaken    = "com.microsoft:session-cannot-be-locked"
	timedOut        = "com.microsoft:timeout"
)

// statuses gives the status code that goes with a condition. Any other is a bad request.
var statuses = map[string]int{
	messageLockLost:       http.StatusGone,
	sessionLockLost:       http.StatusGone,
	messageNotFound:       http.StatusNotFound,
	server.NotFound:       http.StatusNotFound,
	server.Unauthorized:   http.StatusUnauthorized,
	server.LimitExceeded:  http.StatusForbidden,
	server.NotImplemented: http.StatusNotImplemented,
}

// maxWaitingReplies is how many replies a link may leave without credit.
const maxWaitingReplies = 10000

// reply is the body of a management reply. nil stands for "no content".
type reply map[string]amqp10.Value

// replyLink is a link on which a client takes replies from $cbs or $management.
type replyLink struct {
	*server.Link
	node    address
	waiting [][]byte
}

func (r *replyLink) pump() {
	for ; len(r.waiting) > 0 && r.Ready(); r.waiting = r.waiting[1:] {
		r.Send(newToken(), r.waiting[0], nil)
	}
}

func (ns *namespace) attachManagement(l *server.Link, node address) {
	if l.Outgoing {
		r := &replyLink{Link: l, node: node}
		ns.replies[l] = r
		l.Handler = server.Handler{Pump: r.pump, Closed: func() { delete(ns.replies, l) }}
	} else {
		l.Handler.Receive = func(in *server.Incoming) { ns.serveRequest(l, node, in) }
	}
	l.Accept(amqp10.Value{})
}

// serveRequest settles a request before it replies: uAMQP crashes on the other order.
func (ns *namespace) serveRequest(from *server.Link, node address, in *server.Incoming) {
	request, err := parseMessage(in.Payload)
	to := ns.findReplyLink(from, node, request.Properties.Field(amqp10.PropertiesReplyTo).Text())
	switch {
	case err != nil:
		in.Settle(err)
	case to == nil:
		in.Settle(server.Errorf(server.NotFound, "no link is attached to take the reply"))
	case len(to.waiting) >= maxWaitingReplies:
		in.Settle(server.Errorf(server.LimitExceeded, "the limit of %d replies are waiting for credit", maxWaitingReplies))
	default:
		in.Settle(nil)
		to.waiting = append(to.waiting, ns.answer(from, node, request).Append(nil))
		to.pump()
	}
}

// findReplyLink takes replyTo as a link's name or as its target, since SDKs
// differ. Failing both, it picks the nearest link from the same node.
func (ns *namespace) findReplyLink(from *server.Link, node address, replyTo string) (nearest *replyLink) {
	for l := range from.Neighbours() {
		r := ns.replies[l]
		if r == nil || r.node != node {
			continue
		}
		if replyTo != "" && (l.Name == replyTo || l.PeerAddress == replyTo) {
			return r
		}
		nearest = cmp.Or(nearest, r)
	}
	return nearest
}

func (ns *namespace) answer(from *server.Link, node address, request amqp10.Message) amqp10.Message {
	operation := request.ApplicationProperties.Get("operation").Text()
	body, err := ns.perform(from, node, operation, request)
	return amqp10.Message{
		Properties: amqp10.Compose(amqp10.Properties, amqp10.Fields{
			amqp10.PropertiesCorrelationID: request.Properties.Field(amqp10.PropertiesMessageID),
		}),
		ApplicationProperties: status(operation, body, err),
		Rest:                  amqp10.ValueBody(record(body)),
	}
}

func (ns *namespace) perform(from *server.Link, node address, operation string, request amqp10.Message) (reply, error) {
	switch operation {
	case "put-token":
		return reply{}, ns.putToken(from, request)
	case "READ":
		return ns.read(request.ApplicationProperties)
	}
	do := queueOperations[operation]
	if do == nil {
		return nil, server.Errorf(server.NotImplemented, "skewproxy's local broker does not have the operation %q", operation)
	}
	q, err := ns.queue(node)
	if err != nil {
		return nil, err
	}
	return do(q, request.Value())
}

// status returns a reply's application properties. Service Bus spells their
// names one way for its own operations, and the standard's way for the others.
func status(operation string, body reply, err error) amqp10.Value {
	codeKey, descriptionKey, conditionKey := "status-code", "status-description", "error-condition"
	if strings.HasPrefix(operation, "com.microsoft:") {
		codeKey, descriptionKey, conditionKey = "statusCode", "statusDescription", "errorCondition"
	}
	code := http.StatusOK
	if body == nil {
		code = http.StatusNoContent
	}
	properties := reply{descriptionKey: amqp10.String(http.StatusText(code))}
	if err != nil {
		e := server.AsError(err)
		code = cmp.Or(statuses[e.Condition], http.StatusBadRequest)
		properties = reply{descriptionKey: amqp10.String(e.Description), conditionKey: amqp10.Symbol(e.Condition)}
	}
	properties[codeKey] = amqp10.Int(int32(code))
	return record(properties)
}

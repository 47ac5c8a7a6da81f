package servicebus

import (
	"slices"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// queueOperations are what an entity's $management node does.
var queueOperations = map[string]func(*queue, amqp10.Value) (reply, error){
	"com.microsoft:renew-lock":                 (*queue).renewLocks,
	"com.microsoft:update-disposition":         (*queue).updateDisposition,
	"com.microsoft:peek-message":               (*queue).peek,
	"com.microsoft:receive-by-sequence-number": (*queue).receiveDeferred,
	"com.microsoft:schedule-message":           (*queue).schedule,
	"com.microsoft:cancel-scheduled-message":   (*queue).cancelScheduled,
	"com.microsoft:renew-session-lock":         (*queue).renewSession,
	"com.microsoft:get-session-state":          (*queue).getSessionState,
	"com.microsoft:set-session-state":          (*queue).setSessionState,
}

// maxPeek is the most messages that one peek returns, as on the service.
const maxPeek = 250

func lockTokens(request amqp10.Value) (tokens [][16]byte) {
	for element := range request.Get("lock-tokens").Elements() {
		var token [16]byte
		copy(token[:], element.Bytes())
		tokens = append(tokens, token)
	}
	return tokens
}

func (q *queue) renewLocks(request amqp10.Value) (reply, error) {
	var expirations []amqp10.Value
	for _, token := range lockTokens(request) {
		l, err := q.held(token)
		if err != nil {
			return nil, err
		}
		if l.session != nil {
			return nil, server.Errorf(server.NotAllowed, "a session's message has no lock of its own; renew the session's")
		}
		l.lease.renew()
		expirations = append(expirations, amqp10.Timestamp(l.lease.until))
	}
	return reply{"expirations": amqp10.Array(expirations...)}, nil
}

// actions has the service's spelling of each disposition-status.
var actions = map[string]action{"completed": complete, "abandoned": abandon, "defered": deferral, "suspended": deadLetter} //nolint:misspell

func (q *queue) updateDisposition(request amqp10.Value) (reply, error) {
	name := request.Get("disposition-status").Text()
	if actions[name] == 0 {
		return nil, server.Errorf(argumentError, "%q is not a disposition-status", name)
	}
	properties := request.Get("properties-to-modify").
		Put(amqp10.String(deadLetterReason), request.Get("deadletter-reason")).
		Put(amqp10.String(deadLetterDescription), request.Get("deadletter-description"))
	return reply{}, q.settleAll(lockTokens(request), settlement{actions[name], properties})
}

func (q *queue) peek(request amqp10.Value) (reply, error) {
	from, session := request.Get("from-sequence-number").Int(), request.Get("session-id").Text()
	var found []*message
	for _, m := range q.messages {
		if m.sequence >= from && (session == "" || m.session == session) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, bySequence)
	var entries []amqp10.Value
	for _, m := range found[:min(len(found), int(min(request.Get("message-count").Uint(), maxPeek)))] {
		entries = append(entries, record(reply{"message": amqp10.Binary(m.encode(nil))}))
	}
	if len(entries) == 0 {
		return nil, nil
	}
	return reply{"messages": amqp10.List(entries...)}, nil
}

func (q *queue) receiveDeferred(request amqp10.Value) (reply, error) {
	found, err := q.findDeferred(request.Get("sequence-numbers"))
	if err != nil {
		return nil, err
	}
	var entries []amqp10.Value
	for _, m := range found {
		entry := reply{}
		if request.Get("receiver-settle-mode").Int() == amqp10.ReceiveFirst {
			q.remove(m)
		} else {
			entry["lock-token"] = amqp10.UUID(q.lock(m, q.sessions[m.session]).token)
		}
		entry["message"] = amqp10.Binary(m.encode(m.lock))
		entries = append(entries, record(entry))
	}
	return reply{"messages": amqp10.List(entries...)}, nil
}

func (q *queue) findDeferred(numbers amqp10.Value) (found []*message, err error) {
	for number := range numbers.Elements() {
		m := q.messages[number.Int()]
		if m == nil || m.state != deferred || m.lock != nil {
			return nil, server.Errorf(messageNotFound, "No deferred message with sequence number %d is free.", number.Int())
		}
		found = append(found, m)
	}
	slices.SortFunc(found, bySequence)
	return slices.Compact(found), nil
}

func (q *queue) schedule(request amqp10.Value) (reply, error) {
	var messages []amqp10.Message
	for entry := range request.Get("messages").Elements() {
		m, err := parseMessage(entry.Get("message").Bytes())
		if err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	if err := q.ns.admit(messages...); err != nil {
		return nil, err
	}
	var numbers []amqp10.Value
	for _, m := range messages {
		numbers = append(numbers, amqp10.Long(q.publish(m)))
	}
	return reply{"sequence-numbers": amqp10.Array(numbers...)}, nil
}

func (q *queue) cancelScheduled(request amqp10.Value) (reply, error) {
	for number := range request.Get("sequence-numbers").Elements() {
		found := false
		for _, in := range q.destinations() {
			if m := in.messages[number.Int()]; m != nil && m.state == scheduled {
				in.discard(m)
				found = true
			}
		}
		if !found {
			return nil, server.Errorf(messageNotFound, "No message with sequence number %d is scheduled.", number.Int())
		}
	}
	return reply{}, nil
}

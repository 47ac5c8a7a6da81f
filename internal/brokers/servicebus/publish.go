package servicebus

import (
	"cmp"
	"errors"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// The services' own sizes, in bytes.
const (
	standardMessageSize = 256 << 10
	standardEventSize   = 1 << 20
	maxBatchSize        = 1 << 20 // in any tier
)

func (ns *namespace) attachPublisher(l *server.Link, a address) error {
	if a.subscription != "" || a.deadLetters || a.group != "" {
		return server.Errorf(server.NotAllowed, "messages can't be sent to %q; send them to %q", l.Address, a.entity)
	}
	if a.partition != "" {
		if _, err := ns.partition(a.entity, a.partition); err != nil {
			return err
		}
	}
	l.Handler.Receive = func(in *server.Incoming) { in.Settle(ns.publish(a, in)) }
	l.MaxMessageSize = ns.maxMessageSize(a)
	l.Accept(amqp10.Map(amqp10.Symbol("com.microsoft:max-message-batch-size"), amqp10.Ulong(uint64(min(l.MaxMessageSize, maxBatchSize)))))
	return nil
}

// maxMessageSize takes an entity for a queue unless it is known to be a hub.
func (ns *namespace) maxMessageSize(a address) int {
	if ns.hubs[a.entity] != nil {
		return cmp.Or(ns.MaxMessageSize, standardEventSize)
	}
	return cmp.Or(ns.MaxMessageSize, standardMessageSize)
}

// publish stores all of a transfer's messages, or none.
func (ns *namespace) publish(a address, in *server.Incoming) error {
	messages, err := unpack(in)
	if err == nil {
		err = ns.admit(messages...)
	}
	if err != nil || len(messages) == 0 {
		return err
	}
	if a.partition != "" {
		p, err := ns.partition(a.entity, a.partition)
		if err == nil {
			p.append(messages...)
		}
		return err
	}
	if h := ns.hubs[a.entity]; h != nil {
		h.publish(messages...)
		return nil
	}
	q, err := ns.queue(a)
	if err != nil {
		return err
	}
	for _, m := range messages {
		q.publish(m)
	}
	return nil
}

// unpack returns a transfer's message, or those of its batch.
func unpack(in *server.Incoming) ([]amqp10.Message, error) {
	envelope, err := parseMessage(in.Payload)
	switch {
	case err != nil || in.Format == 0:
		return []amqp10.Message{envelope}, err
	case in.Format != amqp10.BatchFormat:
		return nil, server.Errorf(server.NotImplemented, "skewproxy's local broker does not know message format %#x", in.Format)
	}
	var messages []amqp10.Message
	for section := range envelope.Body() {
		m, err := parseMessage(section.Bytes())
		if err != nil {
			return nil, err
		}
		messages = append(messages, m.InBatch(envelope))
	}
	return messages, nil
}

// parseMessage also checks every section, so that no receiver is given one that it can't read.
func parseMessage(b []byte) (amqp10.Message, error) {
	for rest := b; len(rest) > 0; {
		section, after, err := amqp10.Split(rest)
		if err = errors.Join(err, section.Check()); err != nil {
			return amqp10.Message{}, err
		}
		rest = after
	}
	return amqp10.ParseMessage(b)
}

package servicebus

import (
	"iter"
	"net/http"
	"slices"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// statusKeys names the application properties that give a reply's result.
type statusKeys struct{ code, description, condition string }

var (
	entityKeys    = statusKeys{"statusCode", "statusDescription", "errorCondition"}
	namespaceKeys = statusKeys{"status-code", "status-description", "error-condition"}
)

func (k *call) Replied(e *wire.Event, reply *amqp.Message) {
	for _, keys := range []statusKeys{entityKeys, namespaceKeys} {
		if status := int(reply.ApplicationProperties.Get(keys.code).Int()); status >= http.StatusMultipleChoices {
			e.Refusal, e.Code = amqprelay.Classify(reply.ApplicationProperties.Get(keys.condition), status)
		}
	}
	if k.op == wire.Poll {
		e.Count = len(slices.Collect(reply.Value().Get("messages").Elements()))
		return // each of its messages is shifted as a delivery
	}
	if hasTimes(reply) {
		e.Can |= wire.CanShift
	}
	if e.Refusal != wire.Accepted || e.Forged {
		return
	}
	e.Expires = k.expires
	if k.op != wire.Renew {
		return
	}
	for i, v := range times(reply) {
		if until, ok := amqprelay.Moment(v); ok && i < len(e.Items) {
			k.recordGrant(k.node.Entity, &e.Items[i], until, k.node.Asked)
		}
	}
}

func (k *call) Deliveries(reply *amqp.Message) iter.Seq2[wire.Item, *amqp.Message] {
	return func(yield func(wire.Item, *amqp.Message) bool) {
		if k.op != wire.Poll {
			return
		}
		for entry, m := range enclosed(reply) {
			item := wire.Item{Attempt: amqprelay.Attempt(m)}
			amqprelay.Describe(k.hop, m, &item)
			var tag []byte
			if token := lockToken(entry, m); len(token) == len([16]byte{}) {
				tag = new(amqp.SwapGUID([16]byte(token)))[:]
			}
			k.Delivered(&k.node, &item, tag, m)
			if !yield(item, m) {
				return
			}
		}
	}
}

func lockToken(entry amqp.Value, m *amqp.Message) []byte {
	if token := entry.Get("lock-token"); !token.IsNull() {
		return token.Bytes()
	}
	return m.DeliveryAnnotations.Get("x-opt-lock-token").Bytes()
}

// canFake reports whether Answer can make up a success.
func (k *call) canFake() bool {
	switch k.op {
	case wire.Renew:
		_, known := k.grants.Get(k.node.Entity)
		return known
	case wire.Other:
		return slices.Contains([]string{"set-session-state", "cancel-scheduled-message", "add-rule", "remove-rule"}, k.native)
	}
	return k.op == wire.Auth || k.op == wire.Settle || k.op == wire.Publish
}

func (k *call) Answer(failure *amqprelay.Code) amqp.Message {
	keys := namespaceKeys
	if k.entityScoped {
		keys = entityKeys
	}
	status, description, body := http.StatusOK, "OK", k.success()
	var condition []amqp.Value
	if failure != nil {
		status, description, body = failure.Status, failure.Description, amqp.Value{}
		condition = []amqp.Value{amqp.String(keys.condition), amqp.Symbol(failure.Condition)}
	} else if k.op == wire.Auth {
		status, description = http.StatusAccepted, "Accepted"
	}
	return amqp.Message{
		ApplicationProperties: amqp.Map(append(condition,
			amqp.String(keys.code), amqp.Int(int32(status)), amqp.String(keys.description), amqp.String(description))...),
		Rest: amqp.ValueBody(body),
	}
}

// success returns the body of a made-up success. A renewed lock lasts as long as
// the last one that the broker gave on the entity.
func (k *call) success() amqp.Value {
	each := func(v amqp.Value) amqp.Value { return amqp.Array(slices.Repeat([]amqp.Value{v}, k.count)...) }
	last, _ := k.grants.Get(k.node.Entity)
	until := amqp.Timestamp(last.until.Add(k.hop.Now() - last.at))
	switch k.native {
	case "renew-lock":
		return amqp.Map(amqp.String("expirations"), each(until))
	case "renew-session-lock":
		return amqp.Map(amqp.String("expiration"), until)
	case "schedule-message":
		return amqp.Map(amqp.String("sequence-numbers"), each(amqp.Long(0)))
	}
	return amqp.Value{}
}

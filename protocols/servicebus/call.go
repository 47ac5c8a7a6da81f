package servicebus

import (
	"iter"
	"slices"
	"strings"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// operations maps the native names of calls, less "com.microsoft:", to ours.
var operations = map[string]wire.Op{
	"put-token":                  wire.Auth,
	"renew-lock":                 wire.Renew,
	"renew-session-lock":         wire.Renew,
	"update-disposition":         wire.Settle,
	"receive-by-sequence-number": wire.Poll,
	"schedule-message":           wire.Publish,
	"peek-message":               wire.List,
	"get-message-sessions":       wire.List,
	"enumerate-rules":            wire.List,
	"READ":                       wire.List,
}

var outcomes = map[string]wire.Outcome{
	"completed": wire.Complete,
	"abandoned": wire.Abandon,
	"suspended": wire.DeadLetter,
	"defered":   wire.Defer, //nolint:misspell // the service's spelling
}

// timeKeys are the entries of a call's body that hold a time, or an array of them.
var timeKeys = []string{
	"expirations", "expiration", "last-updated-time",
	"last_enqueued_time_utc", "runtime_info_retrieval_time_utc", "created_at",
}

// call is one request to $cbs or $management.
type call struct {
	*dialect
	node    amqprelay.Node // with the session that the request names, and its lock
	op      wire.Op
	native  string
	count   int           // of its items
	expires time.Duration // when the token of a put-token ends, or 0
	// entityScoped marks a request to an entity's own $management, whose replies spell their keys differently.
	entityScoped bool
}

func (d *dialect) Call(n *amqprelay.Node, e *wire.Event, request *amqp.Message) amqprelay.Call {
	properties, body := request.ApplicationProperties, request.Value()
	e.Native = strings.TrimPrefix(amqprelay.Label(d.hop, properties.Get("operation")), "com.microsoft:")
	e.Op = operations[e.Native]
	if e.Entity == "" {
		e.Entity = d.Resolve(properties.Get("name").Text()).Entity
	}
	k := &call{dialect: d, op: e.Op, native: e.Native, node: amqprelay.Node{Entity: e.Entity, Asked: d.hop.Now()}}
	k.entityScoped = n.Entity != ""
	k.node.Partition = amqprelay.Label(d.hop, body.Get("session-id"))
	if k.node.Partition != "" {
		k.node.Lock, _ = d.sessions.Get(sessionKey{e.Entity, k.node.Partition})
	}
	k.describe(e, request)
	k.count = len(e.Items)
	if k.canFake() {
		e.Can |= wire.CanFake
	}
	if hasTimes(request) {
		e.Can |= wire.CanShift
	}
	return k
}

// describe adds what the request concerns to e.
func (k *call) describe(e *wire.Event, request *amqp.Message) {
	body := request.Value()
	for token := range body.Get("lock-tokens").Elements() {
		e.Items = append(e.Items, k.itemForToken(token.Bytes()))
	}
	switch k.op {
	case wire.Auth:
		k.describeToken(e, request)
	case wire.Settle:
		e.Outcome = outcomes[body.Get("disposition-status").Text()]
	case wire.Poll:
		e.Count = len(slices.Collect(body.Get("sequence-numbers").Elements()))
	case wire.Publish:
		for _, m := range enclosed(request) {
			amqprelay.AddPublished(k.hop, k.dialect, e, m)
		}
	case wire.List:
		if partition := amqprelay.Label(k.hop, request.ApplicationProperties.Get("partition")); partition != "" {
			e.Items = append(e.Items, wire.Item{Partition: partition})
		}
		return // peeking at a session needs no lock
	}
	if len(e.Items) == 0 && k.node.Partition != "" {
		e.Items = append(e.Items, wire.Item{Partition: k.node.Partition, Lock: k.node.Lock})
	}
}

// describeToken keeps a token's expiry for the reply. An entity can need several
// tokens, so the item's Lock names this one by its audience.
func (k *call) describeToken(e *wire.Event, request *amqp.Message) {
	e.Items = append(e.Items, wire.Item{Lock: k.hop.Digest(request.ApplicationProperties.Get("name").Bytes())})
	if expiry, ok := amqp.TokenExpiry(request.Value().Text()); ok {
		until, slack := k.hop.Clock().Until(expiry)
		k.expires = min(until, wire.Forever) + min(slack, wire.Forever)
	}
}

// enclosed yields the whole messages in a call's body, each with its entry.
func enclosed(m *amqp.Message) iter.Seq2[amqp.Value, *amqp.Message] {
	return func(yield func(amqp.Value, *amqp.Message) bool) {
		for entry := range m.Value().Get("messages").Elements() {
			inner, _ := amqp.ParseMessage(entry.Get("message").Bytes())
			if !yield(entry, &inner) {
				return
			}
		}
	}
}

// times returns the times in a call's body, apart from those of enclosed messages.
func times(m *amqp.Message) (found []amqp.Value) {
	for key, value := range m.Value().Pairs() {
		if slices.ContainsFunc(timeKeys, key.Is) {
			found = slices.AppendSeq(append(found, value), value.Elements())
		}
	}
	return slices.DeleteFunc(found, func(v amqp.Value) bool {
		_, ok := v.Time()
		return !ok
	})
}

func hasTimes(m *amqp.Message) bool {
	for _, inner := range enclosed(m) {
		if amqprelay.HasTimes(inner) {
			return true
		}
	}
	return slices.ContainsFunc(times(m), func(v amqp.Value) bool {
		_, ok := amqprelay.Moment(v)
		return ok
	})
}

func (k *call) Shift(m *amqp.Message, by time.Duration) {
	for _, v := range times(m) {
		amqprelay.ShiftTime(v, by)
	}
	for _, inner := range enclosed(m) {
		amqprelay.ShiftMessage(inner, by)
	}
}

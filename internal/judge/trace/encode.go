package trace

import (
	"encoding/json"
	"reflect"
	"strconv"

	"github.com/skewproxy/skewproxy/wire"
)

// appendEvent appends what encoding/json makes of e, at a fraction of its cost. A
// new field of wire.Event or wire.Item needs a line here, and a test says so.
func appendEvent(b []byte, e *wire.Event) []byte {
	b = strconv.AppendUint(append(b, eventStart...), e.Seq, 10)
	b = strconv.AppendInt(appendKey(b, "at"), int64(e.At), 10)
	b = appendName(b, "kind", e.Kind)
	b = appendText(b, "proxy", e.Proxy)
	b = appendNumber(b, "client", e.Client)
	b = appendCounter(b, "conn", e.Conn)
	b = appendText(b, "node", e.Node)
	b = appendText(b, "namespace", e.Namespace)
	b = appendText(b, "link", e.Link)
	b = appendText(b, "group", e.Group)
	b = appendText(b, "member", e.Member)
	b = appendText(b, "txn", e.Txn)
	b = appendNumber(b, "epoch", e.Epoch)
	b = appendName(b, "op", e.Op)
	b = appendName(b, "side", e.Side)
	b = appendText(b, "native", e.Native)
	b = appendCounter(b, "ref", e.Ref)
	b = appendText(b, "entity", e.Entity)
	b = appendName(b, "outcome", e.Outcome)
	b = appendName(b, "scope", e.Scope)
	b = appendNumber(b, "count", e.Count)
	b = appendNumber(b, "wait", e.Wait)
	b = appendNumber(b, "timeout", e.Timeout)
	b = appendNumber(b, "expires", e.Expires)
	b = appendNumber(b, "throttle", e.Throttle)
	b = appendNumber(b, "ahead", e.Ahead)
	b = appendNumber(b, "within", e.Within)
	b = appendFlag(b, "binding", e.Binding)
	b = appendFlag(b, "one_way", e.OneWay)
	b = appendFlag(b, "log", e.Log)
	b = appendFlag(b, "ordered", e.Ordered)
	b = appendFlag(b, "tied", e.Tied)
	b = appendFlag(b, "assignment", e.Assignment)
	b = appendFlag(b, "forged", e.Forged)
	b = appendName(b, "refusal", e.Refusal)
	b = appendText(b, "code", e.Code)
	b = appendFlag(b, "uncertain", e.Uncertain)
	b = appendFlag(b, "fresh", e.Fresh)
	b = appendFlag(b, "expired", e.Expired)
	b = appendText(b, "status", e.Status)
	b = appendFlag(b, "supervised", e.Supervised)
	b = appendFlag(b, "embedded", e.Embedded)
	b = appendText(b, "version", e.Version)
	b = appendRare(b, "settings", &e.Settings)
	b = appendText(b, "note", e.Note)
	b = appendItems(b, e.Items)
	b = appendRare(b, "action", &e.Action)
	b = appendRare(b, "faults", &e.Faults)
	return append(b, '}')
}

func appendItem(b []byte, item *wire.Item) []byte {
	b = append(b, '{')
	b = appendText(b, "entity", item.Entity)
	b = appendText(b, "partition", item.Partition)
	b = appendText(b, "message", item.Message)
	b = appendText(b, "digest", item.Digest)
	b = appendText(b, "key", item.Key)
	b = appendText(b, "carries", item.Carries)
	b = appendNumber(b, "attempt", item.Attempt)
	b = appendText(b, "lock", item.Lock)
	b = appendText(b, "next", item.Next)
	b = appendNumber(b, "until", item.Until)
	b = appendNumber(b, "slack", item.Slack)
	b = appendFlag(b, "fixed", item.Fixed)
	b = appendNumber(b, "offset", item.Offset)
	b = appendNumber(b, "count", item.Count)
	b = appendText(b, "producer", item.Producer)
	b = appendNumber(b, "sequence", item.Sequence)
	b = appendText(b, "owner", item.Owner)
	b = appendText(b, "etag", item.ETag)
	b = appendText(b, "next_owner", item.NextOwner)
	b = appendName(b, "refusal", item.Refusal)
	b = appendText(b, "code", item.Code)
	b = appendFlag(b, "uncertain", item.Uncertain)
	return append(b, '}')
}

func appendItems(b []byte, items []wire.Item) []byte {
	if len(items) == 0 {
		return b
	}
	b = append(appendKey(b, "items"), '[')
	for i := range items {
		b = append(appendItem(b, &items[i]), ',')
	}
	b[len(b)-1] = ']'
	return b
}

func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), key...), '"', ':')
}

func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	return appendQuoted(appendKey(b, key), text)
}

// appendQuoted leaves any text that needs an escape to encoding/json.
func appendQuoted(b []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(text) // a string always has an encoding
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}

func appendFlag(b []byte, key string, set bool) []byte {
	if !set {
		return b
	}
	return append(appendKey(b, key), "true"...)
}

func appendNumber[T ~int | ~int64](b []byte, key string, n T) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(appendKey(b, key), int64(n), 10)
}

func appendCounter(b []byte, key string, n uint64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendUint(appendKey(b, key), n, 10)
}

// term is one of wire's enumerations, which a trace gives by name.
type term interface {
	~uint8
	String() string
}

func appendName[T term](b []byte, key string, value T) []byte {
	if value == 0 {
		return b
	}
	return appendQuoted(appendKey(b, key), value.String())
}

// appendRare leaves a field that few events have to encoding/json.
func appendRare(b []byte, key string, field any) []byte {
	if reflect.ValueOf(field).Elem().IsZero() {
		return b
	}
	value, _ := json.Marshal(field) // these hold only text and numbers
	return append(appendKey(b, key), value...)
}

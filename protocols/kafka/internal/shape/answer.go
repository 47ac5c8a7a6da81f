package shape

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// echoed lists the fields that a response copies from its request.
var echoed = []string{
	"Topic", "TopicID", "Partition", "Group", "GroupID", "MemberID", "InstanceID",
	"Key", "TransactionalID", "ResourceType", "ResourceName", "User",
}

// requestListNames names the request's list for a response's list, where they differ.
var requestListNames = map[string]string{"Coordinators": "CoordinatorKeys"}

// Mirror fills an empty response with the given code for everything that another
// message lists. That is its request, or a response of the same kind.
func Mirror(resp kmsg.Response, from any, code int16) {
	mirror(Root(resp).value, Root(from).value, code)
}

func mirror(dst, src reflect.Value, code int16) {
	resetToError(dst, code)
	for field, to := range dst.Fields() {
		if src.Kind() != reflect.Struct {
			if field.Type == src.Type() { // a bare name or number is the first field of its type
				to.Set(src)
				return
			}
			continue
		}
		from := src.FieldByName(field.Name)
		if !from.IsValid() {
			from = src.FieldByName(cmp.Or(requestListNames[field.Name], field.Name))
		}
		switch {
		case !from.IsValid():
		case slices.Contains(echoed, field.Name) && from.Type() == field.Type:
			to.Set(from)
		case from.Kind() == reflect.Slice && isList(field.Type) && hasField(field.Type.Elem(), "ErrorCode"):
			for i := range from.Len() {
				mirror(appendElement(to), from.Index(i), code)
			}
		}
	}
}

// resetToError resets a struct to its defaults and sets its error code, as in a broker's own
// errors.
func resetToError(v reflect.Value, code int16) {
	n := Node{v}
	v.Addr().Interface().(interface{ Default() }).Default()
	Set(n, "ErrorCode", code)
	Set(n, "ProducerEpoch", int16(-1))
	Set(n, "RecordBatches", []byte{})
	for _, name := range []string{"BaseOffset", "HighWatermark", "Offset"} {
		Set(n, name, int64(-1))
	}
	for _, name := range []string{"NodeID", "Port"} {
		Set(n, name, int32(-1))
	}
}

// appendElement adds an element to a list, and returns it.
func appendElement(list reflect.Value) reflect.Value {
	list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	return list.Index(list.Len() - 1)
}

// Remove takes partitions out of a message's Topics, and any topic that this leaves empty.
func Remove(msg any, partitions []Partition) {
	gone := make(map[Partition]bool, len(partitions))
	for _, p := range partitions {
		gone[p] = true
	}
	filter(Root(msg).value.FieldByName("Topics"), func(topic reflect.Value) bool {
		return 0 < filter(topic.FieldByName("Partitions"), func(element reflect.Value) bool {
			p, _ := partitionAt(Node{topic}, element)
			return !gone[p]
		})
	})
}

func filter(list reflect.Value, wanted func(reflect.Value) bool) (kept int) {
	for i := range list.Len() {
		if wanted(list.Index(i)) {
			list.Index(kept).Set(list.Index(i))
			kept++
		}
	}
	list.SetLen(kept)
	return kept
}

// Answer makes a response's Topics give the code for these partitions, in place of
// what they said of them.
func Answer(resp kmsg.Response, partitions []Partition, code int16) {
	Remove(resp, partitions)
	topics := Root(resp).value.FieldByName("Topics")
	for _, p := range partitions {
		leaf := appendElement(topicOf(topics, p).value.FieldByName("Partitions"))
		resetToError(leaf, code)
		Set(Node{leaf}, "Partition", p.Index)
	}
}

// topicOf finds a partition's topic in a list, or adds it.
func topicOf(topics reflect.Value, p Partition) Node {
	for i := topics.Len() - 1; i >= 0; i-- {
		if n := (Node{topics.Index(i)}); Get[string](n, "Topic") == p.Topic && Get[[16]byte](n, "TopicID") == p.ID {
			return n
		}
	}
	n := Node{appendElement(topics)}
	Set(n, "Topic", p.Topic)
	Set(n, "TopicID", p.ID)
	return n
}

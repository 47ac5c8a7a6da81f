// Package shape reads and edits any kmsg message by the names of its fields, which
// are the same across the APIs. It uses reflection, so it is not for the hot path.
package shape

import (
	"iter"
	"reflect"
)

// Node is a message, or a struct in one of its lists.
type Node struct{ value reflect.Value }

// Root returns the node of a pointer to a message.
func Root(msg any) Node { return Node{reflect.ValueOf(msg).Elem()} }

// Field returns a pointer to the node's field, or nil if it has none of that name and type.
func Field[T any](n Node, name string) *T {
	if !n.value.IsValid() {
		return nil
	}
	field := n.value.FieldByName(name)
	if !field.IsValid() {
		return nil
	}
	p, _ := field.Addr().Interface().(*T)
	return p
}

// Get returns the node's field, or the zero value if it has none.
func Get[T any](n Node, name string) (value T) {
	if p := Field[T](n, name); p != nil {
		return *p
	}
	return value
}

// Set sets the node's field, if it has one.
func Set[T any](n Node, name string, value T) {
	if p := Field[T](n, name); p != nil {
		*p = value
	}
}

// Nodes yields a message and every struct in its lists, parents first.
func Nodes(msg any) iter.Seq[Node] {
	return func(yield func(Node) bool) { walk(Root(msg).value, yield) }
}

func walk(v reflect.Value, yield func(Node) bool) bool {
	if !yield(Node{v}) {
		return false
	}
	for i := range v.NumField() {
		if list := v.Field(i); isList(list.Type()) {
			for j := range list.Len() {
				if !walk(list.Index(j), yield) {
					return false
				}
			}
		}
	}
	return true
}

func isList(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

// Partition is a partition as the wire names it: by its topic's name or ID.
type Partition struct {
	Topic string
	ID    [16]byte
	Index int32
}

// Partitions yields the partitions that a message lists. One that is listed by its
// number alone has a node with no fields.
func Partitions(msg any) iter.Seq2[Partition, Node] {
	return func(yield func(Partition, Node) bool) {
		for topic := range Nodes(msg) {
			list := topic.value.FieldByName("Partitions")
			for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
				if !yield(partitionAt(topic, list.Index(i))) {
					return
				}
			}
		}
	}
}

func partitionAt(topic Node, element reflect.Value) (Partition, Node) {
	p := Partition{Topic: Get[string](topic, "Topic"), ID: Get[[16]byte](topic, "TopicID")}
	if element.Kind() != reflect.Struct {
		p.Index = int32(element.Int())
		return p, Node{}
	}
	p.Index = Get[int32](Node{element}, "Partition")
	return p, Node{element}
}

// HasPartitions reports whether a message of this kind can list partitions.
func HasPartitions(msg any) bool { return hasField(Root(msg).value.Type(), "Partitions") }

// hasField reports whether a struct, or one in its lists, has a field.
func hasField(t reflect.Type, name string) bool {
	for field := range t.Fields() {
		if field.Name == name || isList(field.Type) && hasField(field.Type.Elem(), name) {
			return true
		}
	}
	return false
}

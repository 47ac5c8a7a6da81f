package settings

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Entry is one key of a mapping.
type Entry struct {
	Key   Value
	Name  string
	Value Value
}

// Absent reports whether v was left out or left empty.
func (v Value) Absent() bool {
	return v.Node == nil || v.Node.Kind == 0 || v.Node.Kind == yaml.ScalarNode && v.Node.ShortTag() == "!!null"
}

// Entries lists a mapping's keys in order, and refuses one that stands twice.
func (v Value) Entries() ([]Entry, error) {
	if v.Absent() {
		return nil, nil
	}
	if v.Node.Kind != yaml.MappingNode {
		return nil, v.Errorf("found %s where keys are needed; write them as key: value", v.kind())
	}
	var entries []Entry
	lines := map[string]int{}
	for i := 0; i+1 < len(v.Node.Content); i += 2 {
		node := v.Node.Content[i]
		if node.Kind != yaml.ScalarNode {
			return nil, Value{node, v.Path}.Errorf("a key must be a plain name")
		}
		name := strings.TrimSpace(node.Value)
		key := Value{node, v.child(name)}
		if line, twice := lines[name]; twice {
			return nil, key.twice(line)
		}
		lines[name] = node.Line
		entries = append(entries, Entry{key, name, Value{v.Node.Content[i+1], key.Path}})
	}
	return entries, nil
}

// Get returns the value of one key of a mapping.
func (v Value) Get(key string) (Value, bool) {
	entries, _ := v.Entries()
	for _, e := range entries {
		if fold(e.Name) == fold(key) {
			return e.Value, true
		}
	}
	return Value{}, false
}

// Items lists a sequence's values. Anything else stands for a list of itself.
func (v Value) Items() []Value {
	if v.Absent() {
		return nil
	}
	if v.Node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	items := make([]Value, len(v.Node.Content))
	for i, node := range v.Node.Content {
		items[i] = Value{node, fmt.Sprintf("%s[%d]", v.Path, i)}
	}
	return items
}

func (v Value) twice(line int) error {
	return v.Errorf("this key is already set on line %d; remove one of them", line)
}

func (v Value) child(key string) string {
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		key = fmt.Sprintf("%q", key)
	}
	return strings.TrimPrefix(v.Path+"."+key, ".")
}

func (v Value) kind() string {
	switch v.Node.Kind {
	case yaml.MappingNode:
		return "keys"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}

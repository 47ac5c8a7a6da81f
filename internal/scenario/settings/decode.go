// Package settings fills tagged structs from YAML or JSON, strictly, with errors
// that give the place, the cause and the cure. The same tags describe the
// structs for the docs and the schema.
package settings

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Decode fills the structs that targets point to from one mapping.
func Decode(node *yaml.Node, targets ...any) error {
	if node != nil && node.Kind == yaml.DocumentNode {
		node = node.Content[0]
	}
	return Value{Node: node}.Decode(targets...)
}

// Decode fills the structs that targets point to, which share v's keys between
// them, and then validates each. A key that is left out keeps its default.
func (v Value) Decode(targets ...any) error {
	entries, err := v.Entries()
	if err != nil {
		return err
	}
	var fields []Field
	for _, target := range targets {
		fields = append(fields, Describe(target)...)
	}
	given, err := assign(entries, fields)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if f.Required && !given[f.Key] {
			return v.Errorf("%q is missing; add it. %s", f.Key, f.Doc)
		}
	}
	for _, target := range targets {
		if t, ok := target.(interface{ Validate() error }); ok {
			if err := t.Validate(); err != nil {
				return v.Blame(err)
			}
		}
	}
	return nil
}

// assign stores each entry in its field, and returns the keys that had a value.
func assign(entries []Entry, fields []Field) (map[string]bool, error) {
	keys, byKey := make([]string, len(fields)), map[string]Field{}
	for i, f := range fields {
		keys[i], byKey[f.Key] = f.Key, f
	}
	given, lines := map[string]bool{}, map[string]int{}
	for _, e := range entries {
		key, ok := Choose(e.Name, keys)
		if !ok {
			return nil, e.Key.Errorf("unknown key; %s", Suggest(e.Name, keys))
		}
		if line, twice := lines[key]; twice {
			return nil, e.Key.twice(line)
		}
		lines[key], given[key] = e.Key.Node.Line, !e.Value.Absent()
		switch f := byKey[key]; {
		case given[key]:
			if err := e.Value.store(f.Value, f.Signed); err != nil {
				return nil, err
			}
		case IsScalar(f.Element()) && f.Element() != reflect.TypeFor[string]() && f.Element() != reflect.TypeFor[Text]():
			return nil, e.Key.Errorf("this key has no value; write one, or leave the key out")
		}
	}
	return given, nil
}

func (v Value) store(to reflect.Value, signed bool) error {
	switch t := to.Type(); {
	case t == reflect.TypeFor[Value]():
		to.Set(reflect.ValueOf(v))
		return nil
	case t == reflect.TypeFor[Text]():
		text, err := v.text()
		to.SetString(string(text))
		return err
	case t.Kind() == reflect.Pointer:
		if to.IsNil() {
			to.Set(reflect.New(t.Elem()))
		}
		return v.store(to.Elem(), signed)
	case IsScalar(t):
		return v.storeScalar(to, signed)
	case t.Kind() == reflect.Slice:
		return v.storeSlice(to, signed)
	case t.Kind() == reflect.Map:
		return v.storeMap(to, signed)
	default:
		return v.Decode(to.Addr().Interface())
	}
}

func (v Value) storeSlice(to reflect.Value, signed bool) error {
	items := v.Items()
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if item.Absent() {
			return item.Errorf("this entry is empty; fill it in or remove it")
		}
		if err := item.store(to.Index(i), signed); err != nil {
			return err
		}
	}
	return nil
}

func (v Value) storeMap(to reflect.Value, signed bool) error {
	entries, err := v.Entries()
	if err != nil {
		return err
	}
	to.Set(reflect.MakeMap(to.Type()))
	for _, e := range entries {
		value := reflect.New(to.Type().Elem()).Elem()
		if !e.Value.Absent() {
			if err := e.Value.store(value, signed); err != nil {
				return err
			}
		}
		to.SetMapIndex(reflect.ValueOf(e.Name).Convert(to.Type().Key()), value)
	}
	return nil
}

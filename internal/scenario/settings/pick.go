package settings

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Pick finds which of several kinds of thing v is, by the name under one of its
// keys. A name alone stands for a mapping of just that key, which is returned.
func Pick[T any](v Value, key, thing string, kinds []T, nameOf func(T) string) (T, Value, error) {
	var none T
	if !v.Absent() && v.Node.Kind == yaml.ScalarNode {
		mapping := *v.Node
		mapping.Kind, mapping.Tag = yaml.MappingNode, ""
		mapping.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: key}, v.Node}
		v.Node = &mapping
	}
	if _, err := v.Entries(); err != nil {
		return none, v, err
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = nameOf(kind)
	}
	given, ok := v.Get(key)
	if !ok || given.Absent() {
		return none, v, v.Errorf("%q is missing; %s", key, Suggest("", names))
	}
	name, ok := Choose(given.Node.Value, names)
	if !ok {
		return none, v, given.Errorf("unknown %s %q; %s", thing, given.Node.Value, Suggest(given.Node.Value, names))
	}
	return kinds[slices.Index(names, name)], v, nil
}

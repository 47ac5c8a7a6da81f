package settings

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Text is a setting that is kept as it is written, spaces and all. Keys or a list
// in its place stand for their JSON, so that a JSON body needs no quotes round it.
type Text string

func (v Value) text() (Text, error) {
	if v.Node.Kind == yaml.ScalarNode {
		return Text(v.Node.Value), nil
	}
	text, err := v.json()
	return Text(text), err
}

// json writes v as JSON, with its keys in their order.
func (v Value) json() (string, error) {
	var parts []string
	switch v.Node.Kind {
	case yaml.MappingNode:
		entries, err := v.Entries()
		for _, e := range entries {
			value, err := e.Value.json()
			if err != nil {
				return "", err
			}
			parts = append(parts, quote(e.Name)+":"+value)
		}
		return "{" + strings.Join(parts, ",") + "}", err
	case yaml.SequenceNode:
		for _, item := range v.Items() {
			value, err := item.json()
			if err != nil {
				return "", err
			}
			parts = append(parts, value)
		}
		return "[" + strings.Join(parts, ",") + "]", nil
	}
	switch tag := v.Node.ShortTag(); {
	case tag == "!!null":
		return "null", nil
	case tag == "!!bool":
		return strings.ToLower(v.Node.Value), nil
	case tag != "!!str" && json.Valid([]byte(v.Node.Value)):
		return v.Node.Value, nil
	}
	return quote(v.Node.Value), nil
}

func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string can't fail
	return strings.TrimSpace(out.String())
}

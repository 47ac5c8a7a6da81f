package explore

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// lingerTime is longer than the usual time between heartbeats.
const lingerTime = 6 * time.Second

// variant is the scenario being explored, with additions, and without the assertions that the search leaves out.
type variant struct {
	name, summary string
	faults        []fault
	assertions    []string
	// lingers keeps a quick client running until it has shown its periodic operations, such as heartbeats.
	lingers bool
}

// build writes a variant as a document that holds the command line's parameters,
// apart from secrets, and reads it back.
func (l *lab) build(v variant) (*scenario.Scenario, error) {
	root, err := settings.Parse(l.Source.Data)
	if err != nil {
		return nil, err
	}
	doc, o := root.Node, l.Overrides
	o.Set, o.Duration, o.FailFast = map[string]string{}, 0, false
	driver, _ := root.Get("driver")
	dropAssertions(root, l.leftOut)
	dropAssertions(driver, l.leftOut)
	errs := []error{appendTo(doc, "faults", v.faults), appendTo(doc, "assertions", v.assertions), entry(doc, "fail_fast").Encode(true)}
	shown := report.RedactParams(l.Overrides.Set)
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		if value := l.Overrides.Set[name]; shown[name] != value || strings.Contains(value, "${") {
			o.Set[name] = value
		} else {
			errs = append(errs, entry(entry(doc, "params"), name).Encode(value))
		}
	}
	if l.Overrides.Duration > 0 {
		errs = append(errs, entry(doc, "duration").Encode(l.Overrides.Duration.String()))
	}
	if _, has := root.Get("until"); v.lingers && !has {
		errs = append(errs, entry(doc, "until").Encode(map[string]string{"op": "connect", "then": lingerTime.String()}))
	}
	if v.summary != "" {
		errs = append(errs, entry(doc, "summary").Encode(v.summary))
	}
	if slices.Contains(scenario.Catalogue(), l.Source.Name) {
		errs = append(errs, entry(doc, "based_on").Encode(l.Source.Name))
	}
	var data bytes.Buffer
	encoder := yaml.NewEncoder(&data)
	encoder.SetIndent(2)
	if err := errors.Join(append(errs, encoder.Encode(doc))...); err != nil {
		return nil, err
	}
	return scenario.Parse(scenario.Source{Name: v.name, Data: data.Bytes()}, o)
}

// dropAssertions takes those of the given types out of a mapping's assertions.
func dropAssertions(mapping settings.Value, types []string) {
	list, _ := mapping.Get("assertions")
	var kept []*yaml.Node
	for _, item := range list.Items() {
		if spec, err := judge.ParseSpec(item); err != nil || !slices.Contains(types, spec.Type) {
			kept = append(kept, new(*item.Node))
		}
	}
	if len(kept) < len(list.Items()) {
		*list.Node = yaml.Node{Kind: yaml.SequenceNode, Content: kept}
	}
}

// entry returns the value of a mapping's key, which it adds if need be.
func entry(mapping *yaml.Node, key string) *yaml.Node {
	if mapping.Kind != yaml.MappingNode {
		*mapping = yaml.Node{Kind: yaml.MappingNode}
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if _, same := settings.Choose(mapping.Content[i].Value, []string{key}); same {
			return mapping.Content[i+1]
		}
	}
	value := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

// appendTo adds to a list, which the document may lack or give as a single value.
func appendTo[T any](doc *yaml.Node, key string, values []T) error {
	if len(values) == 0 {
		return nil
	}
	var added yaml.Node
	if err := added.Encode(values); err != nil {
		return err
	}
	list := entry(doc, key)
	var content []*yaml.Node
	for _, item := range (settings.Value{Node: list}).Items() {
		content = append(content, new(*item.Node))
	}
	*list = yaml.Node{Kind: yaml.SequenceNode, Content: append(content, added.Content...)}
	return nil
}

package verdicts

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

var families = []string{"kafka", "rabbitmq", "servicebus", "eventhubs", "sqs", "azure-queue"}

// ceilings shorten the parameters that only make a run long.
var ceilings = map[string]string{"lock": "5s", "visibility": "4s", "interval": "1s", "lasts": "3s", "throttles": "300"}

// scenario is what the matrix needs to know of a catalogue scenario.
type scenario struct {
	name, family string
	text         []byte

	Clients    int
	Needs      list[string]
	Faults     list[entry]
	Assertions list[entry]
	Driver     struct {
		Assertions list[entry]
		Workload   struct {
			Role, Count, Handler, Interval string
			Options                        map[string]string
		}
	}
}

// list may be written as one value.
type list[T any] []T

func (l *list[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode {
		return node.Decode((*[]T)(l))
	}
	*l = make([]T, 1)
	return node.Decode(&(*l)[0])
}

// entry is a fault or an assertion, which may be written as its type alone.
type entry struct{ Type, Side, Level string }

func (e *entry) UnmarshalYAML(node *yaml.Node) error {
	type plain entry
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Type)
	}
	return node.Decode((*plain)(e))
}

// catalogue reads the scenarios of every family that has a flawed client.
func catalogue(t *testing.T) (all []*scenario) {
	for _, family := range families {
		paths, _ := filepath.Glob(harness.Path("configs", family, "*.yaml"))
		if len(paths) == 0 {
			t.Fatalf("the catalogue has no scenario of %s", family)
		}
		for _, path := range paths {
			s := &scenario{name: family + "/" + strings.TrimSuffix(filepath.Base(path), ".yaml"), family: family}
			var err error
			if s.text, err = os.ReadFile(path); err == nil {
				err = yaml.Unmarshal(s.text, s)
			}
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			all = append(all, s)
		}
	}
	return all
}

func (s *scenario) role() string { return s.Driver.Workload.Role }

func (s *scenario) isLog() bool { return s.family == "kafka" || s.family == "eventhubs" }

// workloadFlags gives an application the driver's workload. skewproxy fills in
// their parameters. A consumer is not told a count, since a service runs until it is stopped.
func (s *scenario) workloadFlags() []string {
	w := s.Driver.Workload
	flags := []string{"--role", w.Role}
	if w.Role == produce && w.Count != "" {
		flags = append(flags, "--count", w.Count)
	}
	if w.Handler != "" {
		flags = append(flags, "--handler", w.Handler)
	}
	if w.Interval != "" {
		flags = append(flags, "--interval", w.Interval)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Options)) {
		flags = append(flags, "--option", name+"="+w.Options[name])
	}
	return flags
}

// copyWith returns the scenario's text with shorter parameters, and more environment for its command.
func (s *scenario) copyWith(env map[string]string) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(s.text, &document); err != nil {
		return nil, err
	}
	root := document.Content[0]
	params := mapping(root, "params")
	for i := 0; i < len(params.Content); i += 2 {
		name, value := params.Content[i].Value, params.Content[i+1]
		if ceiling, has := ceilings[name]; has && amount(value.Value) > amount(ceiling) {
			value.SetString(ceiling)
		}
	}
	child(params, "patience").SetString(patience.String())
	// The flawed client turns its SDK's retries off and retries by itself, so call-retries rightly fails even the twin.
	if len(s.Driver.Assertions) > 0 {
		asked := child(mapping(root, "driver"), "assertions")
		asked.Content = slices.DeleteFunc(asked.Content, func(n *yaml.Node) bool { return n.Value == "call-retries" })
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		child(mapping(root, "env"), name).SetString(env[name])
	}
	text, err := yaml.Marshal(root)
	return fmt.Appendf(nil, "# A copy of %s.\n%s", s.name, text), err
}

// amount reads a duration or a count, and gives 0 for anything else.
func amount(text string) int64 {
	if d, err := time.ParseDuration(text); err == nil {
		return int64(d)
	}
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// child returns the value of a key, and adds the key if it is missing.
func child(parent *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(parent.Content); i += 2 {
		if parent.Content[i].Value == key {
			return parent.Content[i+1]
		}
	}
	value := new(yaml.Node)
	parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

func mapping(parent *yaml.Node, key string) *yaml.Node {
	node := child(parent, key)
	node.Kind = yaml.MappingNode
	return node
}

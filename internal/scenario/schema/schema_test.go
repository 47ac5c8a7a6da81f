package schema

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
)

const file = "../../../configs/scenario.schema.json"

var update = flag.Bool("update", false, "write "+file)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFileIsCurrent(t *testing.T) {
	if *update {
		must(t, os.WriteFile(file, JSON(), 0o644))
	}
	if text, _ := os.ReadFile(file); !bytes.Equal(text, JSON()) {
		t.Fatal("the schema is out of date; run `go generate ./internal/scenario/schema`")
	}
}

func validator(t *testing.T) func([]byte) error { return validatorOf(t, JSON()) }

func validatorOf(t *testing.T, text []byte) func([]byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource(URL, document))
	schema, err := compiler.Compile(URL)
	must(t, err)
	return func(text []byte) error {
		var value any
		must(t, yaml.Unmarshal(text, &value))
		return schema.Validate(value)
	}
}

func TestAcceptsTheCatalogue(t *testing.T) {
	validate := validator(t)
	for _, name := range scenario.Catalogue() {
		source, err := scenario.BuiltIn(name)
		must(t, err)
		if err := validate(source.Data); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRefusesMistakes(t *testing.T) {
	validate, good := validator(t), "proxies: {p: {protocol: kafka}}\n"
	must(t, validate([]byte(good)))
	for _, text := range []string{
		"summary: no proxies",
		"proxies: {p: {protocol: smtp}}",
		"proxies: {p: {protocol: kafka, broker: {lock: 1s}}}",
		good + "duration: 60",
		good + "faults: [{type: delay}]",
		good + "faults: [delay]",
		good + "faults: [{type: drop, by: 1s}]",
		good + "faults: [{type: drop, match: {op: jump}}]",
		good + "faults: [{type: latency, latency: 5, stream: sideways}]",
		good + "assertions: [{type: idle-hang, level: maybe}]",
	} {
		if validate([]byte(text)) == nil {
			t.Errorf("it accepts %s", text)
		}
	}
}

func TestEveryStarterIsValid(t *testing.T) {
	validate := validator(t)
	for _, protocol := range registry.All() {
		text := Starter(protocol)
		if _, err := scenario.Parse(scenario.Source{Name: protocol.Name, Data: text}, scenario.Overrides{}); err != nil {
			t.Errorf("%v\n%s", err, text)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", protocol.Name, err)
		}
	}
}

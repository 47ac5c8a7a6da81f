package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

func TestProjectFileIsCurrent(t *testing.T) {
	const file = "../../../configs/project.schema.json"
	if *update {
		must(t, os.WriteFile(file, ProjectJSON(), 0o644))
	}
	if text, _ := os.ReadFile(file); !bytes.Equal(text, ProjectJSON()) {
		t.Fatal("the schema is out of date; run `go generate ./internal/scenario/schema`")
	}
}

func TestTheReaderAndTheSchemaAcceptTheSameProjects(t *testing.T) {
	commented := regexp.MustCompile(`(?m)^# ((?:command|env|body|headers|setup|verify|restart):|  MY_)`)
	texts := map[string]bool{
		"brokers: [kafka, sqs]": true, "header: {a: b}": true,
		"family: smtp": false, "brokers: {kafka: {verify: x}}": false, "restart: maybe": false, "has: [luck]": false,
	}
	for _, families := range [][]project.Family{nil, {"rabbitmq"}, {"kafka", "azure-queue"}} {
		starter := ProjectStarter(families, nil)
		texts[string(starter)], texts[string(commented.ReplaceAll(starter, []byte("$1")))] = true, true
		texts[string(ProjectStarter(families, []string{"node", "a b.js", "#", "<x>"}))] = true
	}
	examples, _ := filepath.Glob("../../../examples/services/*/skewproxy.yaml")
	for _, path := range examples {
		text, err := os.ReadFile(path)
		must(t, err)
		texts[string(text)] = true
	}
	validate := validatorOf(t, ProjectJSON())
	for text, valid := range texts {
		_, err := project.Parse(scenario.Source{Name: project.FileName, Data: []byte(text)})
		if schemaErr := validate([]byte(text)); (err == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s\nthe reader says %v, and the schema %v", text, err, schemaErr)
		}
	}
}

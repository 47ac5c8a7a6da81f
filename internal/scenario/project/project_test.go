package project

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/scenario"
)

func parse(text string) (*Project, error) {
	return Parse(scenario.Source{Name: FileName, Data: []byte(text)})
}

func TestABrokerHasItsOwnKeysOrTheSharedOnes(t *testing.T) {
	p, err := parse(`
body: {order: "${id}"}
header: {tenant: north}
brokers:
  Kafka: {feed: ./send, entities: "orders*"}
  rabbitmq: {setup: {entity: invoices}}
  sqs:
`)
	if err != nil {
		t.Fatal(err)
	}
	if want := []Family{"kafka", "rabbitmq", "sqs"}; !slices.Equal(p.Families(), want) {
		t.Errorf("the families are %v, want %v", p.Families(), want)
	}
	if kafka := p.Broker("kafka"); kafka.Feed != "./send" || kafka.Body != "" || len(kafka.Setup) != 0 {
		t.Errorf("kafka has %+v", kafka)
	}
	rabbit := p.Broker("rabbitmq")
	if m := rabbit.WithID("a1"); string(m.Body) != `{"order":"a1"}` || m.Headers["tenant"] != "north" || rabbit.Setup[0].Entity != "invoices" {
		t.Errorf("rabbitmq has %+v", rabbit)
	}
}

func TestACommandNeedsAShellOnlyForItsSyntax(t *testing.T) {
	for text, want := range map[string]string{
		"node  worker.js":       "node|worker.js",
		`[node, "my app.js"]`:   "node|my app.js",
		"cd app && ./worker $X": "shell|cd app && ./worker $X",
		"MODE=test ./worker":    "shell|MODE=test ./worker",
	} {
		p, err := parse("command: " + text)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(p.Arguments(func(line string) []string { return []string{"shell", line} }), "|"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestMistakesNameThePlaceAndTheCure(t *testing.T) {
	for text, want := range map[string]string{
		"family: kafak":                             `skewproxy.yaml:1:9: family: unknown value "kafak"; did you mean "kafka"?`,
		"brokers: [kafka, kafka]":                   "kafka is listed twice",
		"brokers: {rabitmq: {}}":                    `did you mean "rabbitmq"?`,
		"family: kafka\nbrokers: [sqs]":             "list this family there",
		"verfy: ./check":                            `did you mean "verify"?`,
		"feed: ./send\nbody: x":                     "1:7: feed: the command makes the messages",
		"setup: {messages: 1}":                      `"entity" is missing`,
		"family: kafka\nbroker: {lock: 1s}":         "2:10: broker.lock: unknown key",
		"brokers: [kafka, sqs]\nsetup: {entity: a}": "go under the one that they are for",
		"has: [slow]":                               `did you mean "slow-handler"?`,
		"version: 2":                                "reads version 1",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAScenarioWithTheNameIsNoProject(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(FileName, []byte("proxies: {p: kafka}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if p, err := Load(); err != nil || p.Path != "" {
		t.Errorf("got %+v, %v", p, err)
	}
}

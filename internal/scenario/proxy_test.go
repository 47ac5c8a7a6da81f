package scenario

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

func readProxy(keys string, o Overrides) (Proxy, error) {
	sc, err := Parse(Source{Name: "t.yaml", Data: []byte("proxies:\n  main: " + keys + "\nassertions: [finishes]\n")}, o)
	if err != nil {
		return Proxy{}, err
	}
	return sc.Proxies[0], nil
}

func TestAnAliasStandsForItsProtocol(t *testing.T) {
	for keys, want := range map[string]string{
		"rabbitmq": "amqp091", "{protocol: RabbitMQ}": "amqp091", "{protocol: eventhubs}": "servicebus",
	} {
		if p, err := readProxy(keys, Overrides{}); err != nil || p.Protocol != want || p.Broker == nil {
			t.Errorf("%s is the protocol %q (%v), want %s with its local broker", keys, p.Protocol, err, want)
		}
	}
}

// The kind shows in the error of a start without jars, which only Apache Kafka needs.
func TestTheKindOfKafkaComesFromTheFlagOrElseTheScenario(t *testing.T) {
	t.Setenv("KAFKA_HOME", "")
	for _, c := range []struct {
		keys, flag string
		apache     bool
	}{
		{"kafka", "", false},
		{"kafka", "Apache", true},
		{"{protocol: kafka, broker: apache}", "", true},
		{"{protocol: kafka, broker: apache}", "kfake", false},
		{"{protocol: kafka, broker: {type: apache, nodes: 3}}", "", true},
		{"{protocol: kafka, broker: {sasl: true, transaction_version: 0}}", "apache", true},
	} {
		p, err := readProxy(c.keys, Overrides{Broker: c.flag})
		if err != nil {
			t.Fatal(err)
		}
		broker, err := p.Broker.Start(t.Context(), new(brokers.Pool), 0)
		if err == nil {
			broker.Close()
		}
		if apache := err != nil && strings.Contains(err.Error(), "KAFKA_HOME is not set"); apache != c.apache {
			t.Errorf("%s with --broker %q started with the error %v", c.keys, c.flag, err)
		}
	}
}

func TestAWrongBrokerIsRefused(t *testing.T) {
	for _, c := range []struct{ keys, flag, says string }{
		{"kafka", "apach", `--broker: there is no broker "apach"; did you mean "apache"?`},
		{"sqs", "apache", "no proxy has that protocol"},
		{"{protocol: kafka, upstream: '127.0.0.1:1'}", "apache", "an upstream takes its place"},
		{"{protocol: kafka, broker: redpanda}", "", `t.yaml:2:35: proxies.main.broker.type: unknown broker "redpanda"`},
		{"{protocol: kafka, broker: {nodes: 2}}", "apache", "broker.nodes: a local Apache Kafka has 1 node or 3"},
		{"{protocol: kafka, broker: {partitions: 0}}", "apache", "broker.partitions"},
		{"{protocol: kafka, broker: {transaction_version: 1}}", "", "broker.transaction_version: kfake does not have"},
		{"{protocol: kafka, broker: {transaction_version: 3}}", "apache", "write 0, 1 or 2"},
		{"{protocol: kafka, broker: {reauthenticate: 5s}}", "apache", "add sasl: true"},
		{"{protocol: kafka, broker: {properties: {log.dirs: here}}}", "apache", "skewproxy sets log.dirs itself"},
		{`{protocol: kafka, broker: {properties: {"a=b": c}}}`, "apache", "not the name of a property"},
	} {
		if _, err := readProxy(c.keys, Overrides{Broker: c.flag}); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s with --broker %q: %v, want %q", c.keys, c.flag, err, c.says)
		}
	}
}

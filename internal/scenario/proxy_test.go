package scenario

import (
	"testing"
)

func parseProxy(keys string, o Overrides) (Proxy, error) {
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
		if p, err := parseProxy(keys, Overrides{}); err != nil || p.Protocol != want || p.Broker == nil {
			t.Errorf("%s is the protocol %q (%v), want %s with its local broker", keys, p.Protocol, err, want)
		}
	}
}

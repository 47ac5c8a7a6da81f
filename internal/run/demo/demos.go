package demo

import "github.com/skewproxy/skewproxy/internal/run/demo/clients"

var demos = []Demo{{
	name: "servicebus", scenario: "servicebus/lock-skew", set: map[string]string{"lock": "4s"}, client: clients.ServiceBus,
	story: `Two clients on the real Azure Service Bus SDK each take a message with a 4s lock,
and work on it for longer than that. skewproxy shifts the times on the wire, as if
their clock were 55s behind the broker's. This takes a few seconds.`,
}, {
	name: "kafka", scenario: "kafka/idempotent-retry", client: clients.Kafka,
	story: `Two clients on the real franz-go SDK publish to Kafka. skewproxy lets one publish
reach the broker and loses its response, so they must send it again without
knowing whether it was stored. This takes a few seconds.`,
}}

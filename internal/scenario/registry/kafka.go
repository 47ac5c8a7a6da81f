package registry

import (
	"cmp"
	"context"
	"fmt"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/apache"
	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/protocols/kafka"
)

func init() { register(Entry{Protocol: kafka.Protocol, Broker: newKafkaBroker}) }

type kafkaKind string

const (
	kindKfake  kafkaKind = "kfake"
	kindApache kafkaKind = "apache"
)

func (kafkaKind) Choices() []string { return []string{string(kindKfake), string(kindApache)} }

// kafkaBroker is the options of either local Kafka.
type kafkaBroker struct {
	Type kafkaKind `yaml:"type" doc:"Which Kafka to start: kfake, which is built in, or Apache Kafka from the jars in $KAFKA_HOME/libs."`
	local.Options
	apache.Settings

	override kafkaKind
}

func newKafkaBroker() brokers.Options {
	return &kafkaBroker{Type: kindKfake, Options: *local.NewOptions().(*local.Options)}
}

func (b *kafkaBroker) Kinds() []string      { return b.Type.Choices() }
func (b *kafkaBroker) Override(kind string) { b.override = kafkaKind(kind) }

func (b *kafkaBroker) isApache() bool { return cmp.Or(b.override, b.Type) == kindApache }

func (b *kafkaBroker) apacheConfig() apache.Config {
	return apache.Config{Nodes: b.Nodes, Partitions: b.Partitions, LogAppendTime: b.LogAppendTime, Settings: b.Settings}
}

func (b *kafkaBroker) Validate() error {
	if b.isApache() {
		return cmp.Or(b.apacheConfig().Validate(), b.Options.Validate())
	}
	if key := b.FirstSet(); key != "" {
		return fmt.Errorf("%s: kfake does not have this option; choose apache with type or --broker", key)
	}
	return b.Options.Validate()
}

func (b *kafkaBroker) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	if b.isApache() {
		return b.apacheConfig().Start(ctx, pool, run)
	}
	return b.Options.Start(ctx, pool, run)
}

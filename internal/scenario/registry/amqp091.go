package registry

import (
	"github.com/skewproxy/skewproxy/internal/brokers/rabbitmq"
	"github.com/skewproxy/skewproxy/protocols/amqp091"
)

func init() { register(Entry{Protocol: amqp091.Protocol, Broker: rabbitmq.New}) }

package registry

import (
	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/protocols/kafka"
)

func init() { register(Entry{Protocol: kafka.Protocol, Broker: local.NewOptions}) }

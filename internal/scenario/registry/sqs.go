package registry

import (
	"github.com/skewproxy/skewproxy/internal/brokers/moto"
	"github.com/skewproxy/skewproxy/protocols/sqs"
)

func init() { register(Entry{Protocol: sqs.Protocol, Broker: moto.New}) }

package registry

import (
	"github.com/skewproxy/skewproxy/internal/brokers"
	local "github.com/skewproxy/skewproxy/internal/brokers/servicebus"
	"github.com/skewproxy/skewproxy/protocols/servicebus"
)

func init() {
	register(Entry{Protocol: servicebus.Protocol, Broker: func() brokers.Options { return local.Defaults() }})
}

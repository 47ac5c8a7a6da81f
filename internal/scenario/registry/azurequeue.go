package registry

import (
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/azurite"
	"github.com/skewproxy/skewproxy/protocols/azurequeue"
)

func init() {
	register(Entry{Protocol: azurequeue.Protocol, Broker: func() brokers.Options { return &azurite.Queue{} }})
}

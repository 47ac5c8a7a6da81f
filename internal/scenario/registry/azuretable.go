package registry

import (
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/azurite"
	"github.com/skewproxy/skewproxy/protocols/azuretable"
)

func init() {
	register(Entry{Protocol: azuretable.Protocol, Broker: func() brokers.Options { return &azurite.Table{} }})
}

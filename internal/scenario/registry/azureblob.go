package registry

import (
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/azurite"
	"github.com/skewproxy/skewproxy/protocols/azureblob"
)

func init() {
	register(Entry{Protocol: azureblob.Protocol, Broker: func() brokers.Options { return &azurite.Blob{} }})
}

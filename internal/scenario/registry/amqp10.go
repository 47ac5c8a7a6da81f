package registry

import "github.com/skewproxy/skewproxy/protocols/amqp10"

func init() { register(Entry{Protocol: amqp10.Protocol}) }

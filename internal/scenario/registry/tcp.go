package registry

import "github.com/skewproxy/skewproxy/protocols/tcp"

func init() { register(Entry{Protocol: tcp.Protocol}) }

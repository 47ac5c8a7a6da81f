package faults

import (
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"detach", "The broker ends a link or channel, a session, or just a consumer. The matched operation is lost.", func() Fault {
		return &detach{Scope: "link"}
	}})
}

type detach struct {
	sided
	Code  string      `yaml:"code" doc:"The error's name or number. Left out, the protocol's usual one for a forced close."`
	Scope detachScope `yaml:"scope" doc:"What ends. A channel and a link are the same scope."`
}

type detachScope string

func (detachScope) Choices() []string {
	return []string{"link", "channel", "session", "consumer", "connection"}
}

var detachScopes = map[detachScope]wire.Scope{
	"link": wire.ScopeLink, "channel": wire.ScopeLink, "session": wire.ScopeSession,
	"consumer": wire.ScopeConsumer, "connection": wire.ScopeConnection,
}

func (d *detach) Applies(e *wire.Event) bool { return d.allows(e, wire.CanDetach) }

func (d *detach) Decide(*wire.Event, *rand.Rand) wire.Action {
	return wire.Action{Verb: wire.Detach, Code: d.Code, Scope: detachScopes[d.Scope]}
}

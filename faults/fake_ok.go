package faults

import (
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"fake-ok", "An operation seems to succeed and never reaches the broker.", func() Fault { return &fakeOK{} }})
}

type fakeOK struct{}

func (*fakeOK) Applies(e *wire.Event) bool { return e.Side == wire.Request && e.Can.Has(wire.CanFake) }

func (*fakeOK) Decide(*wire.Event, *rand.Rand) wire.Action { return wire.Action{Verb: wire.Fake} }

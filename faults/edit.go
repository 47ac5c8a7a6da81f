package faults

import (
	"errors"
	"math/rand/v2"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"edit", "Changes a named field of a reply or a delivery.", func() Fault { return &edit{} }})
}

type edit struct {
	Field  string  `yaml:"field" required:"true" doc:"The field. Each protocol's page lists those that it has."`
	Value  *string `yaml:"value" doc:"Its new value. Left out or null, the protocol's null."`
	Remove bool    `yaml:"remove" doc:"Leave the field out."`
}

func (f *edit) Validate() error {
	if f.Remove && f.Value != nil {
		return errors.New("remove: a field that is left out has no value; keep one of the two")
	}
	return nil
}

func (*edit) Applies(e *wire.Event) bool { return e.Side == wire.Reply && e.Can.Has(wire.CanChange) }

func (f *edit) Decide(*wire.Event, *rand.Rand) wire.Action {
	change := wire.Edit{Field: f.Field, Remove: f.Remove}
	switch {
	case f.Value != nil:
		change.Value = *f.Value
	case !f.Remove:
		change.Value = "null"
	}
	return wire.Action{Verb: wire.Change, Edit: change}
}

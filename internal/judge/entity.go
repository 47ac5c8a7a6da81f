package judge

import (
	"slices"

	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// covers reports whether the assertion applies to an entity. Every assertion covers the empty name.
func (s *Spec) covers(entity string) bool {
	return entity == "" || slices.ContainsFunc(s.Entity, func(pattern string) bool { return match.Glob(pattern, entity) })
}

// concerns reports whether e is about an entity that the assertion applies to.
func (s *Spec) concerns(e *wire.Event) bool {
	if len(s.Entity) == 0 {
		return true
	}
	if e.Kind == wire.Released && e.Origin != nil {
		e = e.Origin
	}
	return s.covers(e.Entity) || slices.ContainsFunc(e.Items, func(item wire.Item) bool { return s.covers(e.EntityOf(&item)) })
}

// narrow returns e without the items of entities that the assertion is not for.
func (s *Spec) narrow(e *wire.Event) *wire.Event {
	other := func(item wire.Item) bool { return !s.covers(e.EntityOf(&item)) }
	if len(s.Entity) == 0 || !slices.ContainsFunc(e.Items, other) || !slices.ContainsFunc(e.Items, func(item wire.Item) bool { return !other(item) }) {
		return e
	}
	narrowed := *e
	narrowed.Items = slices.DeleteFunc(slices.Clone(e.Items), other)
	if e.Origin != nil {
		narrowed.Origin = s.narrow(e.Origin)
	}
	return &narrowed
}

// Package match picks events: which ones a fault acts on, and when a condition is met.
package match

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skewproxy/skewproxy/wire"
)

// Filter picks operations by what they are. A key that is left out allows anything.
type Filter struct {
	Proxy     string       `yaml:"proxy" doc:"The name of a proxy."`
	Client    *int         `yaml:"client" doc:"One copy of the command, from 0."`
	Op        []wire.Op    `yaml:"op" doc:"An operation, or a list of them."`
	Native    []string     `yaml:"native" doc:"The protocol's own name for an operation, such as Heartbeat, or a list of them."`
	Entity    string       `yaml:"entity" doc:"A queue, topic, hub or container. * stands for any text, and ? for one character."`
	Partition string       `yaml:"partition" doc:"A partition, session or leased blob, as a pattern."`
	Group     string       `yaml:"group" doc:"The consumer group that the client acts in, as a pattern."`
	Node      string       `yaml:"node" doc:"One broker of a cluster, by its id."`
	Outcome   wire.Outcome `yaml:"outcome" doc:"What a settlement or a claim asks for."`
}

// Allows reports whether e passes the filter.
func (f *Filter) Allows(e *wire.Event) bool {
	switch {
	case len(f.Op) > 0 && !slices.Contains(f.Op, e.Op),
		f.Proxy != "" && f.Proxy != e.Proxy,
		f.Client != nil && *f.Client != e.Client,
		f.Node != "" && f.Node != e.Node,
		f.Outcome != 0 && f.Outcome != e.Outcome,
		len(f.Native) > 0 && !slices.ContainsFunc(f.Native, func(name string) bool { return strings.EqualFold(name, e.Native) }),
		!Glob(f.Group, e.Group):
		return false
	case len(e.Items) == 0:
		return f.AllowsItem(e, &wire.Item{})
	}
	for i := range e.Items {
		if f.AllowsItem(e, &e.Items[i]) {
			return true
		}
	}
	return false
}

// AllowsItem reports whether one of e's items is in the filter's entity and partition.
func (f *Filter) AllowsItem(e *wire.Event, item *wire.Item) bool {
	return Glob(f.Entity, e.EntityOf(item)) && Glob(f.Partition, item.Partition)
}

// Items lists the indexes of the items that the filter allows, or is nil when it allows all.
func (f *Filter) Items(e *wire.Event) []int {
	if f.Entity == "" && f.Partition == "" {
		return nil
	}
	var picked []int
	for i := range e.Items {
		if f.AllowsItem(e, &e.Items[i]) {
			picked = append(picked, i)
		}
	}
	if len(picked) == len(e.Items) {
		return nil
	}
	return picked
}

// Glob matches a name against a pattern whose * also crosses slashes. No pattern
// allows anything; any pattern needs a name.
func Glob(pattern, name string) bool {
	if pattern == "" || name == "" {
		return pattern == ""
	}
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, resume = p, n
		case p < len(pattern) && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			p, n = p+1, n+size
		case p < len(pattern) && pattern[p] == name[n]:
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// identity names an item's message as well as the protocol can, or is empty.
func identity(e *wire.Event, item *wire.Item) messageKey {
	key := messageKey{proxy: e.Proxy, entity: e.EntityOf(item), partition: item.Partition}
	switch {
	case item.Message != "":
		key.name = item.Message
	case item.Digest != "":
		key.name = item.Digest
	case e.Log:
		key.offset = item.Offset
	case item.Partition == "":
		return messageKey{}
	}
	return key
}

type messageKey struct {
	proxy, entity, partition, name string
	offset                         int64
}

// Package registry pairs each protocol with its local broker, a file for each.
package registry

import (
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/protocols"
)

// Entry is a protocol that scenarios can name.
type Entry struct {
	protocols.Protocol
	// Broker returns the local broker's options, with their defaults. It is nil
	// for a protocol that has no local broker.
	Broker func() brokers.Options
}

var entries []Entry

func register(e Entry) { entries = append(entries, e) }

// All lists the protocols, by name.
func All() []Entry {
	all := slices.Clone(entries)
	for _, p := range protocols.Registered() {
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == p.Name }) {
			panic("protocols.Register: " + p.Name + " is the name of a built-in protocol")
		}
		all = append(all, Entry{Protocol: p})
	}
	return slices.SortedFunc(slices.Values(all), func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
}

// Find returns the protocol with the given name.
func Find(name string) (Entry, bool) {
	for _, e := range All() {
		if e.Name == name {
			return e, true
		}
	}
	return Entry{}, false
}

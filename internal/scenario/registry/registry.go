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
	return slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
}

// Find returns the protocol with the given name.
func Find(name string) (Entry, bool) {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return Entry{}, false
	}
	return entries[i], true
}

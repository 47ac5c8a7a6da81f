package protocols

import (
	"slices"
	"strconv"
)

var registered []Protocol

// Register adds a protocol to the built-in ones. It has no local broker, so its
// scenarios name an upstream. Call it from an init function, or before cli.Main.
// It panics if p has no name or no New, or if its name is taken.
func Register(p Protocol) {
	if p.Name == "" || p.New == nil || slices.ContainsFunc(registered, func(other Protocol) bool { return other.Name == p.Name }) {
		panic("protocols.Register: " + strconv.Quote(p.Name) + " needs a name of its own and a New")
	}
	registered = append(registered, p)
}

// Registered lists the protocols that Register has added.
func Registered() []Protocol { return slices.Clone(registered) }

// Command extension is skewproxy with one more fault and one more assertion.
// It is a module of its own, and uses only what skewproxy exports.
package main

import (
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/cli"
	"github.com/skewproxy/skewproxy/faults"
)

func main() {
	faults.Register(faults.Type{
		Name:    "cold-start",
		Summary: "The broker answers slowly at first, and a little faster each time.",
		New:     func() faults.Fault { return &coldStart{First: time.Second} },
	})
	assertions.Register(assertions.Type{
		Name:    "max-in-flight",
		Summary: "Fails when a connection has too many publishes waiting for an answer.",
		New:     func() assertions.Assertion { return &maxInFlight{Max: 10} },
	})
	cli.Main()
}

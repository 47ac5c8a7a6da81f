package scenario

import (
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/wire"
)

// Judges reports whether an assertion can be judged on a protocol.
func Judges(protocol registry.Entry, kind assertions.Type) bool {
	return kind.Driven || protocol.Support.Features.Has(kind.Needs)
}

// Targets returns an example of each kind of event that a fault can act on in a
// protocol: one for each operation, side and outcome.
func Targets(protocol registry.Entry, fault faults.Fault) []wire.Event {
	var targets []wire.Event
	for op := wire.Other; op <= wire.Transact; op++ {
		for _, side := range []wire.Side{wire.Request, wire.Reply} {
			for outcome := range wire.Break + 1 {
				e := wire.Event{Op: op, Side: side, Outcome: outcome, Can: protocol.Support.Abilities(op, side)}
				if (outcome == 0 || op == wire.Settle || op == wire.Claim || op == wire.Transact) && fault.Applies(&e) {
					targets = append(targets, e)
				}
			}
		}
	}
	return targets
}

// OpNames lists the operations of some events, each once.
func OpNames(events []wire.Event) []string {
	var names []string
	for _, e := range events {
		if e.Op != wire.Other {
			names = append(names, e.Op.String())
		}
	}
	return slices.Compact(names)
}

func protocolNames(proxies []Proxy) string {
	var names []string
	for _, p := range proxies {
		if !slices.Contains(names, p.Protocol) {
			names = append(names, p.Protocol)
		}
	}
	if len(names) == 0 {
		return "no protocol"
	}
	return strings.Join(names, ", ")
}

// supporters names the protocols, out of all, that pass a test.
func supporters(supports func(Proxy) bool) string {
	var proxies []Proxy
	for _, entry := range registry.All() {
		if p := (Proxy{Protocol: entry.Name, Entry: entry}); supports(p) {
			proxies = append(proxies, p)
		}
	}
	return protocolNames(proxies)
}

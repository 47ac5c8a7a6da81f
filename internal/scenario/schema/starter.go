package schema

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

// Starter returns a commented scenario for a protocol, with a mild fault to build on.
func Starter(protocol registry.Entry) []byte {
	s := starter{Entry: protocol}
	s.line("# yaml-language-server: $schema=%s", URL)
	s.line("# Run it with: skewproxy run THIS-FILE -- YOUR-CLIENT")
	s.line("version: %d\nsummary: The broker is slow to answer.\n", scenario.Version)
	s.line("# Used as ${name}, and changed with --set name=value.")
	s.line("params:\n  entity: %s\n  wait: 500ms\n", scenario.DefaultEntity)
	s.proxy()
	s.faults()
	s.assertions()
	s.line("# The run ends when the client exits, or else after this long.\nduration: 60s")
	return []byte(s.String())
}

type starter struct {
	registry.Entry
	strings.Builder
}

func (s *starter) line(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

func (s *starter) delivers() bool {
	_, ok := s.Support.Replies[wire.Deliver]
	return ok
}

// options lists the keys of a settings struct, commented out.
func (s *starter) options(indent string, target any) {
	for _, f := range settings.Describe(target) {
		s.line("%s# %s\n%s# %s", indent, f.Doc, indent, strings.TrimSpace(f.Key+": "+f.Default()))
	}
}

func (s *starter) proxy() {
	s.line("proxies:\n  main:\n    protocol: %s", s.Name)
	s.line("    # Left out, a free loopback port, which the client finds in its environment.\n    # listen: 127.0.0.1:15000")
	s.options("    ", s.New())
	if s.Broker == nil {
		s.line("    # Your broker. --upstream changes it.\n    upstream: 127.0.0.1:%d\n", cmp.Or(s.Port, 5672))
		return
	}
	s.line("    # Left out, skewproxy starts a local broker.\n    # upstream: 127.0.0.1:%d", s.Port)
	s.line("    broker: # the local broker's options")
	s.options("      ", s.Broker())
	s.line("\n# Made on the local broker before the client starts.\nsetup:\n  entity: ${entity}")
	if s.delivers() {
		s.line("  messages: 3")
	}
	s.line("")
}

func (s *starter) faults() {
	s.line("# A run whose fault never fires is inconclusive. Besides Toxiproxy's toxics, %s has:", s.Name)
	for _, kind := range faults.Types() {
		if len(scenario.Targets(s.Entry, kind.New())) > 0 {
			s.line("#   %-12s %s", kind.Name, kind.Summary)
		}
	}
	s.line("# `skewproxy explain NAME` gives the options of each.\nfaults:")
	s.line("  - type: delay\n    by: ${wait}\n    match: {times: 3}   # also op, native, entity, nth, every, probability\n")
}

func (s *starter) assertions() {
	s.line("# A client that exits with an error always fails. %s can also judge:", s.Name)
	for _, kind := range assertions.Types() {
		if !kind.Driven && kind.Name != "client-exit" && scenario.Judges(s.Entry, kind) {
			s.line("#   %-20s %s", kind.Name, kind.Summary)
		}
	}
	if s.delivers() && s.Broker != nil {
		s.line("assertions:\n  - type: idle-hang   # for a consumer; it is inconclusive when no work is owed\n")
	} else {
		s.line("assertions:\n  - type: finishes\n")
	}
}

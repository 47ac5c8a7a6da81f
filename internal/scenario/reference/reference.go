// Package reference describes what skewproxy offers, from the code itself. The
// list and explain commands and docs/reference.md all read it.
package reference

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/configs"
	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

// Section is one kind of thing.
type Section struct {
	Name    string // in the plural
	Entries []Entry
}

// Entry is one scenario, suite, fault, assertion or protocol.
type Entry struct {
	Name, Summary string
	Keys          []Key
	// Support says where it works, or for a protocol which faults it takes.
	Support []Support
	// Source is the YAML of a scenario or a suite.
	Source string
	// Needs is what a scenario needs of its client.
	Needs []scenario.Need
}

// Key is an option, or a scenario's parameter.
type Key struct{ Name, Default, Doc string }

// Support pairs a protocol with a fault, and the operations that it acts on there.
type Support struct {
	Name string
	Ops  []string
}

// All returns every section.
func All() []Section {
	return []Section{
		{"scenarios", scenarios()}, {"suites", suites()}, {"faults", faultEntries()},
		{"assertions", assertionEntries()}, {"protocols", protocolEntries()},
	}
}

// Keys lists the keys of a settings struct. A key that holds others stands for them all.
func Keys(prefix string, target any) []Key {
	var keys []Key
	for _, f := range settings.Describe(target) {
		key := Key{prefix + f.Key, f.Default(), f.Doc}
		if f.Required {
			key.Default = "required"
		}
		if choices := f.Choices(); choices != nil {
			key.Doc += " One of: " + strings.Join(choices, ", ") + "."
		}
		keys = append(keys, key)
	}
	return keys
}

func scenarios() []Entry {
	var entries []Entry
	for _, name := range scenario.Catalogue() {
		entries = append(entries, document(name, name+".yaml"))
	}
	return entries
}

func suites() []Entry {
	var entries []Entry
	paths, _ := fs.Glob(configs.FS, "suites/*.yaml") // the pattern is valid
	for _, file := range paths {
		entries = append(entries, document(strings.TrimSuffix(path.Base(file), ".yaml"), file))
	}
	return entries
}

// document describes a file of the catalogue, which tests prove to be valid.
func document(name, file string) Entry {
	data, _ := configs.FS.ReadFile(file)
	return Describe(scenario.Source{Name: name, Data: data})
}

// Describe describes a scenario or a suite that is valid.
func Describe(source scenario.Source) Entry {
	root, _ := settings.Parse(source.Data)
	entry := Entry{Name: source.Name, Source: string(source.Data)}
	if sc, err := scenario.Parse(source, scenario.Overrides{}); err == nil {
		entry.Needs = sc.AllNeeds()
	}
	if summary, ok := root.Get("summary"); ok {
		entry.Summary = strings.TrimSpace(summary.Node.Value)
	}
	declared, _ := root.Get("params")
	params, _ := declared.Entries()
	for _, p := range params {
		entry.Keys = append(entry.Keys, Key{Name: p.Name, Default: p.Value.Node.Value})
	}
	return entry
}

func faultEntries() []Entry {
	var entries []Entry
	for _, t := range scenario.FaultTypes() {
		entry := Entry{Name: t.Name, Summary: t.Summary, Keys: Keys("", t.New())}
		for _, p := range registry.All() {
			if ops, ok := operations(p, t); ok {
				entry.Support = append(entry.Support, Support{p.Name, ops})
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// operations lists what a fault acts on in a protocol, on either side. A toxic works on any, and names none.
func operations(p registry.Entry, t scenario.FaultType) (ops []string, works bool) {
	if _, ok := t.New().(faults.Fault); !ok {
		return nil, true
	}
	var targets []wire.Event
	for _, fault := range variants(t) {
		targets = append(targets, scenario.Targets(p, fault)...)
	}
	slices.SortStableFunc(targets, func(a, b wire.Event) int { return cmp.Compare(a.Op, b.Op) })
	return scenario.OpNames(targets), len(targets) > 0
}

// variants returns a fault with its defaults, and again with each side and each
// duration set, since those decide what it applies to.
func variants(t scenario.FaultType) []faults.Fault {
	all := []faults.Fault{t.New().(faults.Fault)}
	for i := range settings.Describe(t.New()) {
		fault := t.New().(faults.Fault)
		switch value := settings.Describe(fault)[i].Value.Addr().Interface().(type) {
		case *wire.Side:
			*value = wire.Reply
		case *faults.Span:
			*value = faults.Span{Min: time.Second, Max: time.Second}
		case *time.Duration:
			*value = time.Second
		}
		all = append(all, fault)
	}
	return all
}

func assertionEntries() []Entry {
	var entries []Entry
	for _, t := range assertions.Types() {
		entry := Entry{Name: t.Name, Summary: t.Summary, Keys: Keys("", t.New())}
		for _, p := range registry.All() {
			if scenario.Judges(p, t) {
				entry.Support = append(entry.Support, Support{Name: p.Name})
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func protocolEntries() []Entry {
	var entries []Entry
	others := slices.Concat(faultEntries(), assertionEntries())
	for _, p := range registry.All() {
		entry := Entry{Name: p.Name, Summary: p.Summary, Keys: Keys("", p.New())}
		if p.Broker != nil {
			entry.Keys = append(entry.Keys, Keys("broker.", p.Broker())...)
		}
		for _, other := range others {
			if s, ok := other.On(p.Name); ok {
				entry.Support = append(entry.Support, Support{other.Name, s.Ops})
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// On returns the entry's support for one protocol.
func (e Entry) On(protocol string) (Support, bool) {
	i := slices.IndexFunc(e.Support, func(s Support) bool { return s.Name == protocol })
	if i < 0 {
		return Support{}, false
	}
	return e.Support[i], true
}

// NeedNames lists a scenario's needs, with commas between.
func (e Entry) NeedNames() string {
	var names []string
	for _, need := range e.Needs {
		names = append(names, string(need))
	}
	return strings.Join(names, ", ")
}

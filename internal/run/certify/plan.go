package certify

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// The limits of a certification.
const (
	MaxShards = 1000
	MaxRepeat = 1000
)

// Shard is one of the parts that a suite is spread over.
type Shard struct{ Index, Of int }

// ParseShard reads I/N, where I counts from 1.
func ParseShard(text string) (Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, _ := strconv.Atoi(strings.TrimSpace(first))
	of, _ := strconv.Atoi(strings.TrimSpace(second))
	if index < 1 || index > of || of > MaxShards {
		return Shard{}, fmt.Errorf("%q is not a shard; write I/N with I from 1 to N, such as 2/3, and N up to %d", text, MaxShards)
	}
	return Shard{index, of}, nil
}

// ReadKnown marks the cases that a known-failures file lists: a mapping of names
// to reasons, or a list of names.
func (s *Suite) ReadKnown(file string) error {
	data, err := readSettings(file)
	if err != nil {
		return fmt.Errorf("can't read the known failures: %w", err)
	}
	root, err := settings.Parse(data)
	if err != nil || root.Absent() {
		return inFile(file, err)
	}
	entries, err := root.Entries()
	if root.Node.Kind == yaml.SequenceNode {
		entries, err = nil, nil
		for _, item := range root.Items() {
			entries = append(entries, settings.Entry{Key: item, Name: item.Node.Value})
		}
	}
	for _, entry := range entries {
		err = cmp.Or(err, s.markKnown(entry))
	}
	return inFile(file, err)
}

func (s *Suite) markKnown(entry settings.Entry) error {
	i := slices.IndexFunc(s.Cases, func(c Case) bool { return c.Name == entry.Name })
	if i < 0 {
		return entry.Key.Errorf("the suite %s has no case %q; %s", s.Name, entry.Name, settings.Suggest(entry.Name, s.names()))
	}
	if s.Cases[i].Grade == report.Control {
		return entry.Key.Errorf("a control can't be a known failure; mend the driver")
	}
	s.Cases[i].Known = "known"
	if !entry.Value.Absent() {
		s.Cases[i].Known = cmp.Or(entry.Value.Node.Value, "known")
	}
	return nil
}

func (s *Suite) names() (names []string) {
	for _, c := range s.Cases {
		names = append(names, c.Name)
	}
	return names
}

// Select keeps the cases that have the grade, unless it is empty, and that match
// one of the patterns, unless there is none. It keeps the controls of their roles.
func (s *Suite) Select(grade report.Grade, patterns []string) error {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(s.Cases, func(c Case) bool { return c.matches(pattern) }) {
			return fmt.Errorf("--only: no case matches %q; %s", pattern, settings.Suggest(pattern, s.names()))
		}
	}
	chosen := func(c Case) bool {
		return (grade == "" || c.Grade == grade) && (len(patterns) == 0 || slices.ContainsFunc(patterns, c.matches))
	}
	roles := map[string]bool{}
	for _, c := range s.Cases {
		if chosen(c) {
			roles[c.Role] = true
		} else if c.Grade != report.Control {
			s.omitted++
		}
	}
	s.Cases = slices.DeleteFunc(s.Cases, func(c Case) bool { return !chosen(c) && (c.Grade != report.Control || !roles[c.Role]) })
	if len(s.Cases) == 0 {
		return fmt.Errorf("--grade: none of these cases is a %s", grade)
	}
	return nil
}

// matches tries a pattern on the case's whole name, and on its last part.
func (c Case) matches(pattern string) bool {
	whole, _ := path.Match(pattern, c.Name) // a malformed pattern matches nothing
	last, _ := path.Match(pattern, path.Base(c.Name))
	return whole || last
}

// plan deals the cases out to the shards in turn, so that every machine makes the same plan.
func (s *Suite) plan(shard Shard, repeat int) *report.Suite {
	plan := &report.Suite{Name: s.Name, Summary: s.Summary, Shards: shard.Of, Present: []int{shard.Index}, Repeat: repeat, Omitted: s.omitted}
	dealt := 0
	for _, c := range s.Cases {
		if c.Grade != report.Control {
			c.Shard = dealt%shard.Of + 1
			dealt++
		}
		plan.Cases = append(plan.Cases, c.CaseResult)
	}
	return plan
}

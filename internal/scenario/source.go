package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skewproxy/skewproxy/configs"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Source is a scenario that has yet to be parsed.
type Source struct {
	Name string // its catalogue name or its path
	Data []byte
}

// IsProject reports whether the document describes a service, as skewproxy.yaml
// does, and not a scenario.
func (s Source) IsProject() bool {
	root, _ := settings.Parse(s.Data) // whoever reads it reports the error
	has := func(key string) bool { _, ok := root.Get(key); return ok }
	named := strings.TrimSuffix(filepath.Base(s.Name), filepath.Ext(s.Name)) == "skewproxy"
	return !has("proxies") && (named || has("family") || has("brokers"))
}

// Catalogue lists the names of the built-in scenarios.
func Catalogue() []string { return slices.Clone(catalogue()) }

var catalogue = sync.OnceValue(func() []string {
	paths, _ := fs.Glob(configs.FS, "*/*.yaml") // the pattern is valid
	var names []string
	for _, path := range paths {
		if !strings.HasPrefix(path, "suites/") {
			names = append(names, strings.TrimSuffix(path, ".yaml"))
		}
	}
	slices.Sort(names)
	return names
})

// BuiltIn returns a scenario of the catalogue. It reads no file.
func BuiltIn(name string) (Source, error) {
	known, ok := settings.Choose(name, Catalogue())
	if !ok {
		return Source{}, fmt.Errorf("there is no scenario %q; %s", name, settings.Suggest(name, Catalogue()))
	}
	data, err := configs.FS.ReadFile(known + ".yaml")
	return Source{known, data}, err
}

// Find returns the scenarios that an argument names: a catalogue name, a pattern
// for such names, a file, or a folder with all those below it, leaving out hidden
// ones, skewproxy.yaml and suites/.
func Find(arg string) ([]Source, error) {
	info, err := os.Stat(arg)
	if source, missing := BuiltIn(arg); missing == nil && (err != nil || info.IsDir()) {
		return []Source{source}, nil
	} else if errors.Is(err, fs.ErrNotExist) && !isScenarioFile(arg) {
		return matching(arg, missing)
	}
	if err != nil {
		return nil, fmt.Errorf("can't read the scenario: %w", err)
	}
	if info.IsDir() {
		return readFolder(arg)
	}
	source, err := ReadFile(arg)
	return []Source{source}, err
}

// matching returns the catalogue's scenarios that fit a pattern, or else says why there are none.
func matching(pattern string, missing error) (sources []Source, _ error) {
	for _, name := range Catalogue() {
		if family, _, _ := strings.Cut(name, "/"); strings.EqualFold(family, strings.TrimSuffix(pattern, "/")) {
			return nil, fmt.Errorf("%s is a family of scenarios. `skewproxy test %[1]s -- CMD...` runs those that apply to a service, and '%[1]s/*' names them all", family)
		}
		if fits, _ := path.Match(pattern, name); fits { // a malformed pattern fits nothing
			source, err := BuiltIn(name)
			if err != nil {
				return nil, err
			}
			sources = append(sources, source)
		}
	}
	if len(sources) == 0 {
		return nil, missing
	}
	return sources, nil
}

func isScenarioFile(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func readFolder(dir string) ([]Source, error) {
	var sources []Source
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch hidden := err == nil && path != "." && strings.HasPrefix(entry.Name(), "."); {
		case hidden && entry.IsDir(), err == nil && entry.IsDir() && entry.Name() == "suites":
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir() || !isScenarioFile(path):
			return err
		}
		source, err := ReadFile(filepath.Join(dir, path))
		if !source.IsProject() {
			sources = append(sources, source)
		}
		return err
	})
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", dir)
	}
	return sources, err
}

// ReadFile reads a document. It takes one byte past the limit, which parsing then refuses.
func ReadFile(path string) (Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return Source{}, fmt.Errorf("can't read the scenario: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, settings.MaxBytes+1))
	return Source{path, data}, err
}

// Load reads the one scenario that an argument names.
func Load(arg string, o Overrides) (*Scenario, error) {
	all, err := LoadAll([]string{arg}, o)
	if err != nil {
		return nil, err
	}
	if len(all) > 1 {
		return nil, fmt.Errorf("%s holds %d scenarios; name one of them", arg, len(all))
	}
	return all[0], nil
}

// LoadAll reads every scenario that the arguments name. A parameter that is set
// must belong to at least one of them.
func LoadAll(args []string, o Overrides) ([]*Scenario, error) {
	var sources []Source
	for _, arg := range args {
		found, err := Find(arg)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return ParseAll(sources, o, nil)
}

// ParseAll reads several scenarios. A parameter that o sets must belong to at
// least one of them, and one in defaults goes to any that has it.
func ParseAll(sources []Source, o Overrides, defaults map[string]string) ([]*Scenario, error) {
	var all []*Scenario
	for _, source := range sources {
		own := o
		own.Set = source.WithDefaults(o.Set, defaults)
		maps.DeleteFunc(own.Set, func(name, _ string) bool {
			return !source.Takes(name) && slices.ContainsFunc(sources, func(other Source) bool { return other.Takes(name) })
		})
		s, err := Parse(source, own)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// WithDefaults returns the parameters in set, and those in defaults that the scenario has.
func (s Source) WithDefaults(set, defaults map[string]string) map[string]string {
	all := map[string]string{}
	for name, value := range defaults {
		if s.Takes(name) {
			all[name] = value
		}
	}
	maps.Copy(all, set)
	return all
}

// Takes reports whether the scenario has a parameter.
func (s Source) Takes(name string) bool {
	root, _ := settings.Parse(s.Data) // Parse reports the error
	declared, _ := root.Get("params")
	_, ok := declared.Get(name)
	return ok || name == "entity" || slices.Contains(recoveryParams, name)
}

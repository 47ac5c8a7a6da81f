package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/configs"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Source is a scenario that has yet to be parsed.
type Source struct {
	Name string // its catalogue name or its path
	Data []byte
}

// Catalogue lists the names of the built-in scenarios.
func Catalogue() []string {
	paths, _ := fs.Glob(configs.FS, "*/*.yaml") // the pattern is valid
	var names []string
	for _, path := range paths {
		if !strings.HasPrefix(path, "suites/") {
			names = append(names, strings.TrimSuffix(path, ".yaml"))
		}
	}
	slices.Sort(names)
	return names
}

// BuiltIn returns a scenario of the catalogue. It reads no file.
func BuiltIn(name string) (Source, error) {
	known, ok := settings.Choose(name, Catalogue())
	if !ok {
		return Source{}, fmt.Errorf("there is no scenario %q; %s", name, settings.Suggest(name, Catalogue()))
	}
	data, err := configs.FS.ReadFile(known + ".yaml")
	return Source{known, data}, err
}

// Find returns the scenarios that an argument names: a catalogue name, a file,
// or a folder with all those below it, leaving out hidden ones and suites/.
func Find(arg string) ([]Source, error) {
	info, err := os.Stat(arg)
	if source, missing := BuiltIn(arg); missing == nil && (err != nil || info.IsDir()) {
		return []Source{source}, nil
	} else if errors.Is(err, fs.ErrNotExist) && !isScenarioFile(arg) {
		return nil, missing
	}
	if err != nil {
		return nil, fmt.Errorf("can't read the scenario: %w", err)
	}
	if info.IsDir() {
		return readFolder(arg)
	}
	source, err := readFile(arg)
	return []Source{source}, err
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
		source, err := readFile(filepath.Join(dir, path))
		sources = append(sources, source)
		return err
	})
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", dir)
	}
	return sources, err
}

// readFile reads one byte past the limit, which parsing then refuses.
func readFile(path string) (Source, error) {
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
	var all []*Scenario
	for _, source := range sources {
		own := o
		own.Set = maps.Clone(o.Set)
		maps.DeleteFunc(own.Set, func(name, _ string) bool {
			return !source.takes(name) && slices.ContainsFunc(sources, func(other Source) bool { return other.takes(name) })
		})
		s, err := Parse(source, own)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// takes reports whether the scenario has a parameter.
func (s Source) takes(name string) bool {
	root, _ := settings.Parse(s.Data) // Parse reports the error
	declared, _ := root.Get("params")
	_, ok := declared.Get(name)
	return ok || name == "entity"
}

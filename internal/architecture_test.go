package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/skewproxy/skewproxy/"

// rules gives, for each folder, the packages of ours that its code may import,
// and those of the standard library that it may not. A folder has the rule of the
// longest name that it is under. A pure folder reads no clock.
var rules = map[string]struct {
	ours, banned []string
	pure         bool
}{
	"wire":            {nil, []string{"net", "os"}, true},
	"faults":          {[]string{"wire", match, settings, units}, []string{"net", "os", "math/rand"}, true},
	"assertions":      {[]string{"wire", units, "internal/judge/account"}, []string{"net", "os", "math/rand", "math/rand/v2"}, true},
	"protocols":       {ours: []string{"wire", "protocols", "internal/amqp10", "internal/proxy/budget", settings, units}, banned: []string{"os/exec"}},
	"internal/amqp10": {nil, []string{"net", "os"}, true},
	"internal/scenario": {ours: []string{
		"wire", "faults", "assertions", "protocols", "configs", "internal/scenario", "internal/brokers",
		"internal/judge.", "internal/proxy/toxics", "internal/proxy/certs", "internal/run/driver",
	}},
	"internal/proxy":           {ours: []string{"wire", "protocols", "internal/proxy", settings, units}, banned: []string{"os/exec"}},
	"internal/proxy/relaytest": {ours: []string{"wire", "protocols", "internal/proxy", "internal/judge", "internal/report."}},
	"internal/judge":           {ours: []string{"wire", "faults", "assertions", "internal/judge", "internal/report.", match, settings, units}, banned: []string{"net", "os/exec"}},
	"internal/judge/account":   {[]string{"wire"}, []string{"net", "os"}, true},
	"internal/judge/contract":  {[]string{"wire"}, []string{"net", "os"}, true},
	"internal/brokers":         {ours: []string{"protocols.", "internal/brokers", "internal/amqp10", "internal/run/process", settings, units}},
	"internal/report":          {ours: []string{"wire", "assertions", "internal/report", "internal/judge.", "internal/judge/trace", settings, units}, banned: []string{"net", "os/exec"}},
	"internal/run":             {ours: []string{"wire", "faults", "assertions", "protocols.", "configs", "internal"}},
}

const (
	match    = "internal/scenario/match"
	settings = "internal/scenario/settings"
	units    = "internal/scenario/units"
)

// within reports whether a package is one of the folders or below one. A folder
// that ends with a dot stands for itself alone.
func within(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return name == strings.TrimSuffix(folder, ".") || strings.HasPrefix(name, folder+"/")
	})
}

func TestInternalHoldsOnlyItsGroups(t *testing.T) {
	entries, err := os.ReadDir(".")
	for _, entry := range entries {
		if _, known := rules["internal/"+entry.Name()]; entry.IsDir() && !known {
			t.Errorf("internal/%s belongs in one of the groups", entry.Name())
		}
	}
	if err != nil {
		t.Error(err)
	}
}

func TestImportRules(t *testing.T) {
	root := os.DirFS("..")
	for folder, rule := range rules {
		err := fs.WalkDir(root, folder, func(name string, _ fs.DirEntry, err error) error {
			if _, own := rules[name]; own && name != folder {
				return fs.SkipDir
			}
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source, _ := fs.ReadFile(root, name)
			file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
			for _, spec := range file.Imports {
				imported, _ := strconv.Unquote(spec.Path.Value)
				own, ours := strings.CutPrefix(imported, module)
				if ours && !within(own, rule.ours) || slices.Contains(rule.banned, imported) {
					t.Errorf("%s may not import %s", name, imported)
				}
			}
			for _, clock := range []string{"time.Now(", "time.Since(", "time.Sleep(", "time.After"} {
				if rule.pure && strings.Contains(string(source), clock) {
					t.Errorf("%s uses %s; time comes from events", name, clock)
				}
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestTheModuleCanBeInstalled(t *testing.T) {
	if data, err := os.ReadFile("../go.mod"); err != nil || strings.Contains(string(data), "\nreplace") {
		t.Errorf("go.mod must have no replace (%v)", err)
	}
}

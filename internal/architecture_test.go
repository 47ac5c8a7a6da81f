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
// and those of the standard library that it may not.
var rules = map[string]struct{ ours, banned []string }{
	"wire":       {nil, []string{"net", "os"}},
	"faults":     {[]string{"wire", "internal/scenario/match", "internal/scenario/settings", "internal/scenario/units"}, []string{"net", "os", "math/rand"}},
	"assertions": {[]string{"wire", "internal/scenario/units"}, []string{"net", "os", "math/rand", "math/rand/v2"}},
	"protocols":  {[]string{"wire", "protocols", "internal/amqp10", "internal/scenario/settings", "internal/scenario/units"}, []string{"os/exec"}},
}

func within(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") })
}

func TestImportRules(t *testing.T) {
	root := os.DirFS("..")
	for folder, rule := range rules {
		err := fs.WalkDir(root, folder, func(name string, _ fs.DirEntry, err error) error {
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
				if folder != "protocols" && strings.Contains(string(source), clock) {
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

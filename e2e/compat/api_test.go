// Package compat proves that the released Go API, commands and control routes
// are still there. The files under testdata describe the release, and never change.
package compat

import (
	"bytes"
	"compress/gzip"
	"flag"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const (
	module  = "github.com/skewproxy/skewproxy"
	apiFile = "testdata/api.gz"
)

var releaseTree = flag.String("record-api", "", "write "+apiFile+" from the checkout of a release in this folder")

// exported loads the packages of a checkout that another module can import.
func exported(t *testing.T, dir string) (*token.FileSet, []*types.Package) {
	config := &packages.Config{Dir: dir, Mode: packages.NeedName, BuildFlags: []string{"-trimpath"}, Fset: token.NewFileSet()}
	all, err := packages.Load(config, "./...")
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for _, p := range all {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			paths = append(paths, p.PkgPath)
		}
	}
	config.Mode |= packages.NeedTypes
	loaded, err := packages.Load(config, paths...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("%s does not load: %v", dir, err)
	}
	var found []*types.Package
	for _, p := range loaded {
		found = append(found, p.Types)
	}
	return config.Fset, found
}

func recordAPI(t *testing.T, dir string) {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	files, found := exported(t, dir)
	if err := gcexportdata.WriteBundle(zipped, files, found); err != nil {
		t.Fatal(err)
	}
	zipped.Close()
	if err := os.WriteFile(apiFile, data.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}

func releasedAPI(t *testing.T) []*types.Package {
	file, err := os.Open(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	data, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	released, err := gcexportdata.ReadBundle(data, token.NewFileSet(), map[string]*types.Package{})
	if err != nil || len(released) == 0 {
		t.Fatalf("%s holds no packages: %v", apiFile, err)
	}
	return released
}

func breaks(before, after []*types.Package) []string {
	var found []string
	changes := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: before}, &apidiff.Module{Path: module, Packages: after})
	for _, change := range changes.Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

func TestTheGoAPIHasOnlyGrown(t *testing.T) {
	if *releaseTree != "" {
		recordAPI(t, *releaseTree)
	}
	released := releasedAPI(t)
	_, current := exported(t, harness.Path())
	for _, message := range breaks(released, current) {
		t.Error(message)
	}
	// Going back to the release takes things away, which the comparison must notice.
	if back := breaks(current, released); !slices.ContainsFunc(back, func(m string) bool { return strings.Contains(m, "Register: removed") }) {
		t.Errorf("the comparison missed a removal: %q", back)
	}
}

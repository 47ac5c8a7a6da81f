package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/run/certify"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// releasedCatalogue unpacks the released configs/, and returns the paths of its scenarios and suites.
func releasedCatalogue(t *testing.T) (scenarios, suites []string) {
	paths, _ := filepath.Glob(filepath.Join(unpack(t, "catalogue.zip"), "*", "*.yaml"))
	for _, path := range paths {
		if strings.HasPrefix(catalogueName(path), "suites/") {
			suites = append(suites, path)
		} else {
			scenarios = append(scenarios, path)
		}
	}
	if len(scenarios) != 113 || len(suites) != 6 {
		t.Fatalf("the archive holds %d scenarios and %d suites", len(scenarios), len(suites))
	}
	return scenarios, suites
}

func catalogueName(path string) string {
	return filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".yaml")
}

func TestReleasedFilesStillValidate(t *testing.T) {
	scenarios, suites := releasedCatalogue(t)
	for _, path := range scenarios {
		if _, err := scenario.Load(path, scenario.Overrides{}); err != nil {
			t.Error(err)
		}
	}
	for _, path := range suites {
		for _, suite := range []string{path, strings.TrimPrefix(catalogueName(path), "suites/")} {
			if _, err := certify.Load(suite, scenario.Overrides{}); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestReleasedNamesStillTakeTheirParameters(t *testing.T) {
	scenarios, _ := releasedCatalogue(t)
	for _, path := range scenarios {
		var released struct{ Params map[string]string }
		data, _ := os.ReadFile(path)
		if err := yaml.Unmarshal(data, &released); err != nil {
			t.Fatal(err)
		}
		if _, err := scenario.LoadAll([]string{catalogueName(path)}, scenario.Overrides{Set: released.Params}); err != nil {
			t.Errorf("%s with %v: %v", catalogueName(path), released.Params, err)
		}
	}
}

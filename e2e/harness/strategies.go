package harness

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Flaw is a driver's options that fail a scenario, and how they fail it.
type Flaw struct {
	Options         string // NAME=VALUE, with spaces between
	Assertion, Says string
}

// Strategy is the flaw of a driver's fragile strategy, which further options may follow.
func Strategy(name, assertion, says string) Flaw { return Flaw{"strategy=" + name, assertion, says} }

// SoundAndFragile requires that a driver passes every case of a suite as it is,
// and fails each with its flaw. All the runs share one local broker.
func SoundAndFragile(t *testing.T, suite, driver string, flaws map[string]Flaw) {
	t.Helper()
	var listed struct {
		Controls []string
		Cases    []struct {
			Scenario string
			Set      map[string]any
		}
	}
	readYAML(t, Path("configs", "suites", suite+".yaml"), &listed)
	dir, want := t.TempDir(), map[string]Flaw{}
	add := func(kind, scenario string, set map[string]any, flaw Flaw) {
		name := kind + "-" + filepath.Base(scenario)
		want[name] = flaw
		writeVariant(t, filepath.Join(dir, name+".yaml"), scenario, set, flaw.Options)
	}
	for _, c := range listed.Cases {
		flaw, ok := flaws[filepath.Base(c.Scenario)]
		if !ok {
			t.Fatalf("no flaw fails %s", c.Scenario)
		}
		add("sound", c.Scenario, c.Set, Flaw{})
		add("fragile", c.Scenario, c.Set, flaw)
	}
	for _, control := range listed.Controls {
		add("sound", control, nil, Flaw{})
	}
	all := Judge(t, "run", dir, "--driver", "--parallel", "18", "--", "sh", "-c", `exec "$0" $DRIVER_FLAGS`, driver)
	if len(all.Report.Runs) != len(want) {
		t.Fatalf("%d runs, want %d\n%s", len(all.Report.Runs), len(want), all.Output)
	}
	for _, run := range all.Report.Runs {
		name := strings.TrimSuffix(filepath.Base(run.Scenario), ".yaml")
		t.Run(name, func(t *testing.T) {
			one := Result{Exit: slices.Index([]string{"pass", "fail"}, run.Verdict), Output: fmt.Sprintf("%+v", run)}
			one.Report.Runs = append(one.Report.Runs, run)
			if flaw := want[name]; flaw.Assertion != "" {
				one.Fails(t, flaw.Assertion, flaw.Says)
			} else {
				one.Passes(t)
			}
		})
	}
}

// writeVariant copies a catalogue scenario with other parameters, and the driver's options in its env.
func writeVariant(t testing.TB, path, scenario string, set map[string]any, options string) {
	t.Helper()
	var content map[string]any
	readYAML(t, Path("configs", scenario+".yaml"), &content)
	maps.Copy(content["params"].(map[string]any), set)
	var flags []string
	for option := range strings.FieldsSeq(options) {
		flags = append(flags, "--option="+option)
	}
	content["env"] = map[string]string{"DRIVER_FLAGS": strings.Join(flags, " ")}
	text, err := yaml.Marshal(content)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func readYAML(t testing.TB, path string, into any) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

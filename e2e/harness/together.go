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

// Trial is one client under one scenario, and the verdict that it must get.
type Trial struct {
	// Scenario is a catalogue scenario's name, or a file's path. Set changes its parameters.
	Scenario string
	Set      map[string]any
	Client   []string
	// Assertion must fail, with a finding that holds Says. Left empty, the run must pass.
	Assertion, Says string
}

// Together runs trials side by side in one command, so that they share a local broker.
func Together(t *testing.T, trials map[string]Trial, flags ...string) {
	t.Helper()
	dir := t.TempDir()
	for name, trial := range trials {
		trial.write(t, filepath.Join(dir, name+".yaml"))
	}
	all := Judge(t, "run", slices.Concat([]string{dir, "--parallel", "12"}, flags, []string{"--", "sh", "-c", `eval exec "$TRIAL_CLIENT"`})...)
	if len(all.Report.Runs) != len(trials) {
		t.Fatalf("%d runs, want %d\n%s", len(all.Report.Runs), len(trials), all.Output)
	}
	for i, run := range all.Report.Runs {
		name := strings.TrimSuffix(filepath.Base(run.Scenario), ".yaml")
		t.Run(name, func(t *testing.T) {
			one := Result{Exit: slices.Index([]string{"pass", "fail"}, run.Verdict), Output: fmt.Sprintf("%+v", run), Dir: all.Dir}
			one.Report.Runs = all.Report.Runs[i : i+1]
			if trial := trials[name]; trial.Assertion != "" {
				one.Fails(t, trial.Assertion, trial.Says)
			} else {
				one.Passes(t)
			}
		})
	}
}

// write copies the trial's scenario, with its parameters and with the client's command in its env.
func (trial Trial) write(t testing.TB, path string) {
	t.Helper()
	source := trial.Scenario
	if !filepath.IsAbs(source) {
		source = Path("configs", source+".yaml")
	}
	var content map[string]any
	readYAML(t, source, &content)
	if trial.Set != nil {
		maps.Copy(content["params"].(map[string]any), trial.Set)
	}
	var words []string
	for _, word := range trial.Client {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	content["env"] = map[string]string{"TRIAL_CLIENT": strings.Join(words, " ")}
	text, err := yaml.Marshal(content)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

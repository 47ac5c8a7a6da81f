package certify

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, name string) *Suite {
	t.Helper()
	suite, err := Load(name, scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	return suite
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want an error that says %q", err, says)
	}
}

func TestEveryBuiltInCaseIsExplainedAndHasAControl(t *testing.T) {
	for _, name := range Names() {
		controls, cases := map[string]bool{}, 0
		for _, c := range load(t, name).Cases {
			if c.Grade == report.Control {
				controls[c.Role] = true
			} else if cases++; c.Expect == "" || c.Reason == c.Scenario.Summary || !controls[c.Role] {
				t.Errorf("%s lacks a reason, an expectation or a control", c.Name)
			}
		}
		if cases < 3 {
			t.Errorf("%s has %d cases", name, cases)
		}
	}
}

func TestAMistakeInASuiteIsPlaced(t *testing.T) {
	const head = "controls: kafka/control-consume\ncases:\n"
	const one = "  - {scenario: kafka/lost-commit, grade: must}\n"
	for says, text := range map[string]string{
		"at least one control":          "controls: []\ncases: []",
		"can't be a control":            "controls: kafka/lost-commit\ncases:\n" + one,
		"s.yaml:4:5: cases[1]: the sui": head + one + one,
		"cases[0].grade":                head + "  - {scenario: kafka/lost-commit, grade: may}",
		"there is no scenario":          head + "  - {scenario: kafka/lost-comit, grade: must}",
		"gone.yaml":                     head + "  - {scenario: gone.yaml, grade: must}",
		`no parameter "nope"`:           head + "  - {scenario: kafka/lost-commit, grade: must, set: {nope: 1}}",
	} {
		_, err := Load(write(t, "s.yaml", text), scenario.Overrides{})
		wantError(t, err, says)
	}
	_, err := Load("kafak", scenario.Overrides{})
	wantError(t, err, "kafka")
	_, err = Load("kafka", scenario.Overrides{Set: map[string]string{"skew": "1s"}})
	wantError(t, err, `no case has a parameter "skew"`)
}

func TestATargetForRecoveryReachesEveryCase(t *testing.T) {
	suite, err := Load("kafka", scenario.Overrides{Set: map[string]string{"within": "20s"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range suite.Cases {
		if c.Scenario.Params["within"] != "20s" {
			t.Errorf("%s has the parameters %v", c.Name, c.Scenario.Params)
		}
	}
}

func TestKnownFailures(t *testing.T) {
	for text, want := range map[string]string{"kafka/lost-commit: bug 12": "bug 12", "- kafka/lost-commit": "known", "# none": ""} {
		suite := load(t, "kafka")
		err := suite.ReadKnown(write(t, "known.yaml", text))
		if got := suite.Cases[slices.Index(suite.names(), "kafka/lost-commit")].Known; err != nil || got != want {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	wantError(t, load(t, "kafka").ReadKnown(write(t, "known.yaml", "\nkafka/lost-comit: x")), "known.yaml:2:1")
	wantError(t, load(t, "kafka").ReadKnown(write(t, "known.yaml", "kafka/control-consume: x")), "a control")
}

func TestSelectKeepsTheControlsThatItNeeds(t *testing.T) {
	suite := load(t, "kafka")
	if err := suite.Select("", []string{"lost-comm*"}); err != nil || !slices.Equal(suite.names(), []string{"kafka/control-consume", "kafka/lost-commit"}) {
		t.Errorf("got %v, %v", suite.names(), err)
	}
	wantError(t, suite.Select("", []string{"["}), "no case matches")
}

func TestParseShard(t *testing.T) {
	if got, err := ParseShard("2/3"); got != (Shard{2, 3}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"0/3", "4/3", "3", "a/b", "1/0", "1/1001", ""} {
		_, err := ParseShard(text)
		wantError(t, err, "write I/N")
	}
}

func FuzzSuite(f *testing.F) {
	f.Add("controls: [kafka/control-consume, {}]\ncases: {scenario: kafka/lost-commit, grade: must, set: {entity: x}}")
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		l := loader{params: map[string]bool{}}
		if l.parse([]byte(text)) == nil && len(l.Cases) < 2 {
			t.Fatal("a suite without a control and a case was accepted")
		}
	})
}

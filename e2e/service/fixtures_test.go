package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// runFixture runs an example's tests, and requires each of them in skewproxy's own report.
func runFixture(t *testing.T, example, reports string, command []string, tests ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = harness.Path("examples", "fixtures", example)
	cmd.Env = append(os.Environ(), withOnPath(harness.Binary(t)), "REPORTS="+reports, "no_proxy=127.0.0.1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	junit, err := os.ReadFile(filepath.Join(reports, "junit.xml"))
	if err != nil || strings.Count(string(junit), "<testcase ") != len(tests) {
		t.Fatalf("want %d tests (%v)\n%s", len(tests), err, junit)
	}
	for _, name := range tests {
		if !strings.Contains(string(junit), `name="`+name+`"`) {
			t.Errorf("the report lacks %s\n%s", name, junit)
		}
	}
}

func TestThePytestFixture(t *testing.T) {
	t.Parallel()
	python := harness.PythonWith(t, "examples/fixtures/pytest/requirements.txt")
	runFixture(t, "pytest", t.TempDir(), []string{python, "-m", "pytest", "-p", "no:cacheprovider"},
		"test_orders_are_read_over_a_broken_connection[reset]", "test_orders_are_read_over_a_broken_connection[close]",
		"test_an_invoice_is_stored_once_when_its_answer_is_lost")
}

func TestTheJUnitFixture(t *testing.T) {
	t.Parallel()
	reports := t.TempDir()
	runFixture(t, "junit", reports, maven("-Dreports="+reports, "-DforkCount=0", "test"),
		"ordersAreReadOverABrokenConnection()", "anInvoiceIsStoredOnceWhenItsAnswerIsLost()")
}

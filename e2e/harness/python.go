package harness

import (
	"os/exec"
	"strings"
	"testing"
)

// PythonWith installs a requirements file, given from the root of the checkout,
// and returns the interpreter that sees its packages.
func PythonWith(t testing.TB, requirements string) string {
	t.Helper()
	var log strings.Builder
	cmd := exec.Command(Path("scripts", "python-env.sh"), Path(requirements))
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("install %s: %v\n%s", requirements, err, &log)
	}
	return strings.TrimSpace(string(out))
}

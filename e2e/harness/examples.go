package harness

import (
	"strings"
	"testing"
)

// Prepare runs a command in a folder of the checkout, once in this process and
// never at the same time as another test binary does. It returns the folder.
func Prepare(t testing.TB, folder string, command ...string) string {
	t.Helper()
	once(t, Path("bin", strings.NewReplacer("/", "-", " ", "-").Replace(folder+" "+command[len(command)-1])), func() error {
		return execute(Path(folder), command[0], command[1:]...)
	})
	return Path(folder)
}

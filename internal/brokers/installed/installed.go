// Package installed lets a test find the brokers that `make tools` has installed.
package installed

import (
	"os"
	"path/filepath"
	"testing"
)

// OnPath adds the programs of a tool, such as rabbitmq or moto, to the end of PATH for one test.
func OnPath(t *testing.T, tool string) {
	t.Helper()
	home := os.Getenv("SKEWPROXY_TOOLS")
	if home == "" {
		cache, _ := os.UserCacheDir()
		home = filepath.Join(cache, "skewproxy-dev")
	}
	t.Setenv("PATH", os.Getenv("PATH")+string(os.PathListSeparator)+filepath.Join(home, tool, "bin"))
}

package serve

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// TestInstalls installs the last commit twice, and removes its source before running it.
func TestInstalls(t *testing.T) {
	t.Parallel()
	clone, fromSource, fromArchive := t.TempDir(), t.TempDir(), t.TempDir()
	execute(t, "", "git", "clone", "--quiet", "--depth=1", "file://"+harness.Path(), clone)
	execute(t, clone, "env", "GOBIN="+fromSource, "go", "install", "-trimpath", "./cmd/skewproxy")

	// The release is for this machine only; `make cross` compiles the other systems.
	goreleaser := harness.Tool(t, "goreleaser")
	execute(t, clone, goreleaser, "check")
	config, err := os.ReadFile(filepath.Join(clone, ".goreleaser.yaml"))
	must(t, err)
	for key, own := range map[string]string{"goos": runtime.GOOS, "goarch": runtime.GOARCH} {
		config = regexp.MustCompile(key+`: \[.*\]`).ReplaceAll(config, []byte(key+": ["+own+"]"))
	}
	execute(t, clone, goreleaser, "release", "--snapshot", "--config", harness.File(t, "release.yaml", string(config)))
	execute(t, fromArchive, "tar", "-xzf", filepath.Join(clone, "dist", "skewproxy_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))
	must(t, os.RemoveAll(clone))
	contains(t, execute(t, fromArchive, "./skewproxy", "version"), "SNAPSHOT")
	contains(t, execute(t, fromArchive, "ls", "docs", "configs"), "serve.md", "guides", "scenario.schema.json")

	for name, dir := range map[string]string{"source": fromSource, "archive": fromArchive} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contains(t, execute(t, dir, "./skewproxy", "demo"), "FAIL", "PASS")
			contains(t, execute(t, dir, "./skewproxy", "run", "kafka/moved-producer-leader", "--driver", "--", harness.GoDriver(t, "franz")), "PASS")
		})
	}
}

package serve

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

var (
	// Blocks marked sh are run; those marked bash need something that is not here.
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	exitsWith  = regexp.MustCompile(`(?m)^(.*\S) +# exits (\d)$`)
	fixedPort  = regexp.MustCompile(`127\.0\.0\.1:\d{4,5}`)
)

// TestGuides runs each page's commands as one script, in an empty folder and on free ports.
func TestGuides(t *testing.T) {
	t.Parallel()
	for _, page := range words("serve.md guides/reproduce.md guides/ci.md guides/real-broker.md guides/toxiproxy.md") {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(harness.Path("docs", page))
			must(t, err)
			script := "export SKEWPROXY_CONTROL=127.0.0.1:8474 TOXIPROXY_URL=http://127.0.0.1:8474\n"
			for _, block := range shellBlock.FindAllSubmatch(text, -1) {
				script += exitsWith.ReplaceAllString(string(block[1]), `code=0; $1 || code=$$?; test $$code = $2`)
			}
			contains(t, script, "skewproxy ")
			ports := map[string]string{}
			runScript(t, fixedPort.ReplaceAllStringFunc(script, func(addr string) string {
				if ports[addr] == "" {
					ports[addr] = harness.FreeAddr(t)
				}
				return ports[addr]
			}))
		})
	}
}

func runScript(t *testing.T, script string) {
	dir := t.TempDir()
	for name, program := range map[string]string{
		"skewproxy":     harness.Binary(t),
		"worker":        harness.GoDriver(t, "franz"),
		"toxiproxy-cli": toxiproxyCLI(t),
	} {
		must(t, os.Symlink(program, filepath.Join(dir, name)))
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	script = strings.ReplaceAll(script, "skewproxy serve ", `skewproxy serve --control "$SKEWPROXY_CONTROL" `)
	cmd := exec.CommandContext(ctx, "bash", "-exc", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "no_proxy=127.0.0.1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	if err := cmd.Wait(); err != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // what the script left in the background
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("%v\n%s", err, output)
	}
}

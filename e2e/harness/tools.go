// Package harness runs the skewproxy binary as a user would, with real SDKs and
// brokers. A missing tool fails the test; `make test` installs them all.
package harness

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Python is the interpreter that sees Debian's SDK packages.
const Python = "/usr/bin/python3"

// Path joins elem to the root of the checkout.
func Path(elem ...string) string { return filepath.Join(append([]string{root()}, elem...)...) }

var root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "skewproxy")); err == nil {
			return dir
		}
	}
	panic("the tests must run inside the checkout")
})

// init puts the tools that scripts/install-tools.sh installs on PATH, after the system's.
func init() {
	home := os.Getenv("SKEWPROXY_TOOLS")
	if home == "" {
		cache, _ := os.UserCacheDir()
		home = filepath.Join(cache, "skewproxy-dev")
	}
	dirs := []string{os.Getenv("PATH")}
	for _, dir := range []string{"azurite/node_modules/.bin", "rabbitmq/bin", "moto/bin", "lint/bin"} {
		dirs = append(dirs, filepath.Join(home, dir))
	}
	_ = os.Setenv("PATH", strings.Join(dirs, string(os.PathListSeparator)))
}

// Tool returns the path of an installed program.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; run `make tools`", err)
	}
	return path
}

// Binary builds skewproxy and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, ".", "./cmd/skewproxy")
}

// GoDriver builds the program in drivers/go/<name>. With a modfile, such as
// "sarama-1.43.2", it builds it against drivers/go/versions/<modfile>.mod.
func GoDriver(t testing.TB, name string, modfile ...string) string {
	t.Helper()
	if len(modfile) > 0 {
		return Build(t, "drivers/go", "./"+name, "-modfile=versions/"+modfile[0]+".mod")
	}
	return Build(t, "drivers/go", "./"+name)
}

// Build builds a package from a module's folder into bin/, and returns its path.
func Build(t testing.TB, module, pkg string, flags ...string) string {
	t.Helper()
	sum := sha256.Sum256(fmt.Append(nil, module, pkg, flags))
	out := Path("bin", fmt.Sprintf("%x", sum[:4]), filepath.Base(pkg))
	once(t, out, func() error {
		return execute(Path(module), "go", append(append([]string{"build", "-trimpath", "-o", out}, flags...), pkg)...)
	})
	return out
}

// Node installs the packages of drivers/js/<dir>, and returns the command that runs one of its scripts.
func Node(t testing.TB, dir, script string, args ...string) []string {
	t.Helper()
	folder := Path("drivers", "js", dir)
	once(t, Path("bin", "npm-"+strings.ReplaceAll(dir, "/", "-")), func() error {
		return execute(Path(), Path("scripts", "npm-install.sh"), folder)
	})
	return append([]string{"node", filepath.Join(folder, script)}, args...)
}

var prepared sync.Map

// once runs prepare once in this process, and never at the same time as another test binary does.
func once(t testing.TB, path string, prepare func() error) {
	t.Helper()
	run, _ := prepared.LoadOrStore(path, sync.OnceValue(func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		unlock, err := lockedfile.MutexAt(path + ".lock").Lock()
		if err != nil {
			return err
		}
		defer unlock()
		return prepare()
	}))
	if err := run.(func() error)(); err != nil {
		t.Fatal(err)
	}
}

// execute runs a build or an installer, at a low priority so that it starves no test that is running.
func execute(dir, name string, args ...string) error {
	cmd := exec.Command("nice", append([]string{"-n", "15", name}, args...)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}

// given holds the addresses that FreeAddr has returned.
var given sync.Map

// FreeAddr returns a loopback address to listen on later. Its port is below the
// range that the kernel hands out, so no other socket is given it meanwhile.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		addr := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000))
		if _, again := given.LoadOrStore(addr, true); again {
			continue
		}
		if l, err := net.Listen("tcp", addr); err == nil {
			l.Close()
			return addr
		}
	}
	t.Fatal("no port is free")
	return ""
}

// File writes a file in a folder of the test's own, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

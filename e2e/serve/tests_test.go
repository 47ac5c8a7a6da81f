package serve

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestTheReportsCoverEveryTest(t *testing.T) {
	t.Parallel()
	out, driver := t.TempDir(), harness.GoDriver(t, "servicebus")
	s := serve(t, harness.File(t, "s.yaml", "proxies: {bus: servicebus}\nsetup: {messages: 3}"), "--out", out)
	consume := func(count string) {
		stop := s.client(t, driver, "--role consume --count "+count)
		defer stop()
		s.ctl(t, "wait", "--timeout", "1m", "{op: settle, messages: "+count+"}").Passes(t)
	}

	consume("3")
	s.ctl(t, "reset", "--forget", "--feed", "--test", "a fault that <never> fires").Passes(t)
	s.ctl(t, "fault", "add", "{type: drop, match: {op: publish}}").Passes(t)
	consume("3")
	s.ctl(t, "reset", "--feed").Passes(t)
	s.ctl(t, "reset", "--feed", "--test", "fed once").Passes(t)
	consume("3")
	contains(t, s.ctl(t, "finish").Output, "3 put in, 3 delivered, 3 completed")
	s.ctl(t, "reset").Passes(t)

	if code := s.Stop(t); code != 3 {
		t.Fatalf("exit %d\n%s", code, s.Output())
	}
	contains(t, s.Output(), "2 runs: 1 pass, 0 fail, 1 inconclusive")
	junit, err := os.ReadFile(filepath.Join(out, "junit.xml"))
	must(t, err)
	contains(t, string(junit), `name="a fault that &lt;never&gt; fires"`)
	contains(t, string(junit), `name="fed once"`)
}

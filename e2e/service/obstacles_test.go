package service

import (
	"path/filepath"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// stopsAtOnce requires that the testing ended with the first run, with an exit code and some words.
func (o outcome) stopsAtOnce(t *testing.T, code int, texts ...string) {
	t.Helper()
	o.Exits(t, code)
	o.says(t, texts...)
	if len(o.Report.Runs) > 1 {
		t.Errorf("it made %d runs\n%s", len(o.Report.Runs), o.Output)
	}
}

func TestAnObstacleIsNamedAfterTheFirstRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags []string
		code  int
		says  string
	}{
		"a body that it refuses":    {[]string{"--verify", "false"}, 3, "refused every message that it was fed on orders. Give it messages that it accepts with --body"},
		"entities that it lacks":    {[]string{"--entities", "refunds"}, 3, "nothing that --entities names"},
		"a feed that can't start":   {[]string{"--feed", "./missing"}, 2, "the --feed command could not be started"},
		"a feed that fails":         {[]string{"--feed", "echo no route; exit 4"}, 2, "| no route"},
		"a feed that hangs":         {[]string{"--feed", "sleep 600"}, 2, "the --feed command did not end within 40s"},
		"a check that can't start":  {[]string{"--body", orderBody, "--verify", "./missing"}, 3, "The --verify command could not be started"},
		"a check that hangs":        {[]string{"--body", orderBody, "--verify", "sleep 600"}, 3, "The --verify command did not end within 40s"},
		"a check that always fails": {[]string{"--body", orderBody, "--verify", "false"}, 1, "which has no fault"},
	} {
		harness.Parallel(t, name, func(t *testing.T) {
			billing(t, "none", "test", append([]string{"servicebus"}, c.flags...)...).stopsAtOnce(t, c.code, c.says)
		})
	}
}

func TestAServiceThatNeverSubscribes(t *testing.T) {
	t.Parallel()
	idle := `const [host, port] = process.env.SKEWPROXY_ADDR.split(':'); require('net').connect(port, host)`
	inFolder(t, t.TempDir(), nil, "test", "kafka", "--", "node", "-e", idle).stopsAtOnce(t, 3, "never subscribed or published", "--duration")
}

func TestAQueueThatAServiceExpects(t *testing.T) {
	t.Parallel()
	command := []string{"rabbitmq", "--only", "control-consume", "--", celeryPython(t), testdata("expects_queue.py")}
	inFolder(t, t.TempDir(), nil, "test", command...).stopsAtOnce(t, 3, "of orders with NOT_FOUND", "under setup")
	inFolder(t, filepath.Dir(harness.File(t, "skewproxy.yaml", "setup: {entity: orders}")), nil, "test", command...).Passes(t)
}

func TestABodyStaysData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	body := `{"order":"${id}","note":"$(touch made) ` + "`touch made`" + ` hunter2"}`
	o := inFolder(t, dir, nodePath(t, "servicebus-invoices"), "run", "servicebus/control-consume", "--body", body,
		"--verify", testdata("check.sh")+" && test ! -e made", "--", "node", testdata("billing.js"))
	o.Passes(t)
	o.Omits(t, "hunter2", "check.sh", "billing.js")
}

package rabbitmq_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const library = "github.com/rabbitmq/amqp091-go"

var (
	testFunc   = regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`)
	testResult = regexp.MustCompile(`(?m)^--- (PASS|FAIL|SKIP): (\w+)`)
)

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = harness.Path()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return strings.TrimSpace(string(out))
}

// integrationTests lists the library's tests that reach the broker through
// AMQP_URL alone. Those of recovery_test.go also need a management API on port 15672.
func integrationTests(t *testing.T) (names []string) {
	t.Helper()
	dir := goTool(t, "list", "-m", "-f", "{{.Dir}}", library)
	for _, file := range []string{"integration_test.go", "connection_test.go"} {
		source, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range testFunc.FindAllStringSubmatch(string(source), -1) {
			// That one opens 80,000 channels, which would double the CPU time of this package.
			if found[1] != "TestChannelCounterShouldNotPanicIssue136" || os.Getenv("SKEWPROXY_LONG") != "" {
				names = append(names, found[1])
			}
		}
	}
	return names
}

func results(output []byte) map[string]string {
	found := map[string]string{}
	for _, line := range testResult.FindAllSubmatch(output, -1) {
		found[string(line[2])] = string(line[1])
	}
	return found
}

func TestLibrarysOwnTestsGiveTheSameResultsThroughTheProxy(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "amqp091.test")
	goTool(t, "test", "-c", "-trimpath", "-vet=off", "-tags", "integration", "-o", binary, library)
	scenario := harness.File(t, "plain.yaml", "proxies: {rabbit: {protocol: amqp091}}\nduration: 5m\n")
	// run gives the results of some tests, with a prefix that starts them through the proxy or directly.
	run := func(names []string, prefix ...string) map[string]string {
		log := filepath.Join(t.TempDir(), "log")
		script := `unset RABBITMQ_RABBITMQCTL_PATH; exec "$0" -test.v -test.run "$1" >"$2"`
		command := append(prefix, "sh", "-c", script, binary, "^("+strings.Join(names, "|")+")$", log)
		said, _ := exec.Command(command[0], command[1:]...).CombinedOutput()
		if strings.Contains(string(said), "without decoding") {
			t.Errorf("the proxy did not understand all of it:\n%s", said)
		}
		output, _ := os.ReadFile(log)
		return results(output)
	}

	all := integrationTests(t)
	direct, proxied := map[string]string{}, map[string]string{}
	// Some of them wait only 200 ms, so those that differ are tried again.
	differing := all
	for try := 0; try < 4 && len(differing) > 0; try++ {
		maps.Copy(direct, run(differing, "env", "AMQP_URL="+harness.PrivateRabbitMQ(t, time.Hour).URL))
		maps.Copy(proxied, run(differing, harness.Binary(t), "run", scenario, "--upstream", harness.PrivateRabbitMQ(t, time.Hour).URL, "--"))
		differing = slices.DeleteFunc(slices.Clone(differing), func(name string) bool { return direct[name] != "" && direct[name] == proxied[name] })
	}
	for _, name := range differing {
		t.Errorf("%s: %q directly, %q through the proxy", name, direct[name], proxied[name])
	}
	counts := map[string]int{}
	for _, result := range proxied {
		counts[result]++
	}
	if t.Logf("of %d tests: %v", len(all), counts); counts["PASS"] < 70 {
		t.Errorf("only %d passed", counts["PASS"])
	}
}

package skewtest_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/skewtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const lostReply = `
proxies: {kafka: {protocol: kafka}}
faults:
  - {type: disconnect, side: reply, match: {op: publish, nth: 1}}
assertions:
  - {type: no-duplicates}
`

func produce(t *testing.T, run *skewtest.Run, options ...kgo.Opt) {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(run.Env("KAFKA_BOOTSTRAP_SERVERS")), kgo.MetadataMinAge(10*time.Millisecond))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(run.Context(), &kgo.Record{Topic: run.Entity(), Value: []byte("order 1")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// spy takes the failures and the clean-up of a test.
type spy struct {
	testing.TB
	cleanups []func()
	failures string
}

func (s *spy) Cleanup(f func())  { s.cleanups = append(s.cleanups, f) }
func (s *spy) Error(args ...any) { s.failures += fmt.Sprint(args...) }

func (s *spy) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (s *spy) requireFailure(parts ...string) {
	s.Helper()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	for _, part := range parts {
		if !strings.Contains(s.failures, part) {
			s.Errorf("no %q in the test's failures: %s", part, s.failures)
		}
	}
}

func TestASoundClientPasses(t *testing.T) {
	t.Parallel()
	produce(t, skewtest.StartYAML(t, lostReply))
}

func TestAFragileClientFailsTheTestWithItsFindings(t *testing.T) {
	t.Parallel()
	s := &spy{TB: t}
	produce(t, skewtest.StartYAML(s, lostReply, skewtest.Seed(7)), kgo.DisableIdempotentWrite())
	s.requireFailure("FAIL", "no-duplicates", "publish", "skewtest.Seed(7)")
}

func TestInconclusiveFailsTheTest(t *testing.T) {
	t.Parallel()
	s := &spy{TB: t}
	skewtest.StartYAML(s, lostReply)
	s.requireFailure("INCONCLUSIVE", "No client connected")
}

func TestChangesUnderTLSAndCleanUp(t *testing.T) {
	t.Parallel()
	run := skewtest.StartYAML(t, "proxies: {kafka: {protocol: kafka}}", skewtest.TLS(), skewtest.Set("entity", "orders"))
	run.AddAssertion("{type: no-duplicates}")
	slicer, cut := run.AddFault("{type: slicer, average_size: 50}"), run.AddFault("{type: disconnect, side: reply, match: {op: publish, nth: 1}}")
	produce(t, run, kgo.DialTLSConfig(run.TLSConfig()), kgo.DisableIdempotentWrite())
	if e := run.Wait("{op: publish, side: request, count: 2}"); e.Entity != "orders" {
		t.Errorf("%+v", e)
	}
	run.RemoveFault(slicer)
	run.RemoveFault(cut)
	if result := run.Finish(); result.Verdict != assertions.Fail || result.Assertions["no-duplicates"].Findings[0].Cause != "stored-twice" {
		t.Error(result.Text)
	}
	if _, err := os.Stat(run.Env("SKEWPROXY_CA_FILE")); err == nil || run.Context().Err() == nil {
		t.Error("the run left its CA file or its context behind")
	}
}

func TestTheDurationEndsTheContext(t *testing.T) {
	t.Parallel()
	s := &spy{TB: t}
	run := skewtest.StartYAML(s, "proxies: {kafka: {protocol: kafka}}\nassertions: [{type: finishes}]", skewtest.Duration(50*time.Millisecond))
	conn, err := net.Dial("tcp", run.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	<-run.Context().Done()
	if verdict := run.Finish().Assertions["finishes"].Verdict; verdict != assertions.Fail {
		t.Errorf("finishes: %s", verdict)
	}
	s.requireFailure()
}

func TestAMistakeStopsTheTest(t *testing.T) {
	t.Parallel()
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, `did you mean "tcp/reset"`) {
			t.Error(message)
		}
	}()
	skewtest.Start(&spy{TB: t}, "tcp/rest")
}

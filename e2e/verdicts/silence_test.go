package verdicts

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// silentBroker returns the address of a server that takes connections and never answers.
func silentBroker(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

func TestABrokerThatNeverAnswersBlamesNobody(t *testing.T) {
	t.Parallel()
	for _, family := range []string{"kafka", "rabbitmq", "servicebus"} {
		harness.Parallel(t, family, func(t *testing.T) {
			scenario := harness.File(t, "silent.yaml", "proxies: {broker: "+family+"}\nduration: 20s\ndriver: {workload: {role: produce, count: 3}, assertions: [finishes]}")
			r := harness.Run(t, scenario, []string{harness.GoDriver(t, "flawed"), family}, "--driver", "--upstream", silentBroker(t))
			if r.Exits(t, 3); !strings.Contains(r.Assertion(t, "finishes").Reason, "stopped answering") {
				t.Error(r.Output)
			}
		})
	}
}

package servicebus

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestNoEmptyPass(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "no traffic", func(t *testing.T) {
		harness.Run(t, "servicebus/lock-skew", []string{"true"}).Exits(t, 3)
	})
	harness.Parallel(t, "a handler too quick to need a renewal", func(t *testing.T) {
		r := harness.Run(t, "servicebus/lock-skew", golang(t, "--count", "1", "--option", "renew_every=10s"))
		r.Exits(t, 3)
		if a := r.Assertion(t, "lock-renewal"); a.Verdict != "inconclusive" || a.Reason == "" {
			t.Errorf("lock-renewal is %q, because %q", a.Verdict, a.Reason)
		}
	})
}

func TestOutputHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const signature, body = "c2lnbmVkLWluLXNlY3JldA", "a-body-of-nobodys-business"
	script, err := os.ReadFile("testdata/secrets.js")
	if err != nil {
		t.Fatal(err)
	}
	// The secrets go in the script, because the command line is printed for repeating the run.
	filled := strings.NewReplacer("$SIGNATURE", signature, "$BODY", body).Replace(string(script))
	node := js(t)
	r := harness.Run(t, "servicebus/lock-skew", []string{node[0], harness.File(t, "secrets.js", filled), node[1]})
	r.Passes(t)
	for _, op := range []string{"auth", "publish", "deliver", "renew"} {
		if !strings.Contains(r.Trace(t), `"op":"`+op+`"`) {
			t.Errorf("the trace has no %s", op)
		}
	}
	r.Omits(t, signature, body, "SharedAccessSignature", "SharedAccessKey=")
}

func TestRefusingEveryMessageIsNoPass(t *testing.T) {
	t.Parallel()
	node := js(t)
	client := []string{node[0], harness.Path("e2e", "servicebus", "testdata", "wants-orders.js"), node[1]}
	harness.Parallel(t, "bodies that it refuses", func(t *testing.T) {
		r := harness.Run(t, "servicebus/control-consume", client)
		if r.Exits(t, 3); !strings.Contains(r.Output, "--body") {
			t.Errorf("the verdict does not say how to feed other bodies\n%s", r.Output)
		}
	})
	harness.Parallel(t, "orders", func(t *testing.T) {
		harness.Run(t, "servicebus/control-consume", client, "--body", `{"order":"${id}"}`).Passes(t)
	})
}

// The lock lapses because skewproxy itself is stopped, and passes no renewal on.
func TestAGapInOurOwnTimeBlamesNobody(t *testing.T) {
	t.Parallel()
	reports := harness.File(t, "reports", "")
	client := append([]string{"sh", "-c", `exec "$@" >"$0"`, reports}, golang(t, "--count", "1", "--handler", "8s")...)
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{"run", "servicebus/lock-skew", "--set", "lock=4s", "--"}, client...)...)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for start := time.Now(); time.Since(start) < harness.Patience; time.Sleep(20 * time.Millisecond) {
		if text, _ := os.ReadFile(reports); strings.Contains(string(text), `"received"`) {
			break
		}
	}
	_ = cmd.Process.Signal(syscall.SIGSTOP)
	time.Sleep(5 * time.Second)
	_ = cmd.Process.Signal(syscall.SIGCONT)
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 3 || !strings.Contains(output.String(), "did not run") {
		t.Errorf("%v, want an inconclusive verdict that names the gap\n%s", cmd.ProcessState, &output)
	}
}

package servicebus

import (
	"os"
	"strings"
	"testing"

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

package apache

import (
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestK9AStorageErrorIsRetried(t *testing.T) {
	t.Parallel()
	run := func(version string) harness.Result {
		return harness.Run(t, "kafka/storage-error", python(t, "aiokafka-"+version, "aiokafka_driver.py"), "--driver", "--duration", patience)
	}
	run("0.12.0").Fails(t, "recovers", "no publish confirmed since the fault")
	run("0.13.0").Passes(t)
}

func TestK10ALateEndTxnTearsATransactionOnlyUnderVersion1(t *testing.T) {
	t.Parallel()
	harness.ApacheKafka(t)
	run := func(version string) harness.Result {
		return harness.Run(t, "examples/late-end-txn.yaml", java(t), "--driver", "--set", "version="+version)
	}
	run("1").Fails(t, "no-loss", "torn")
	run("2").Passes(t)
}

func TestASASLSessionOverTLSMustBeRenewed(t *testing.T) {
	t.Parallel()
	harness.ApacheKafka(t)
	scenario := harness.Path("e2e", "apache", "testdata", "reauthenticate.yaml")
	r := harness.Run(t, scenario, java(t, "sasl=SCRAM-SHA-256"), "--driver")
	if r.Passes(t); r.Assertion(t, "token-renewal").Verdict != "pass" {
		t.Errorf("token-renewal did not pass\n%s", r.Output)
	}
	harness.Run(t, scenario, python(t, "kafka", "aiokafka_driver.py", "sasl=PLAIN"), "--driver").Fails(t, "token-renewal", "never-renewed")
}

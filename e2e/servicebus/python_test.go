package servicebus

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// The requirements files of the Python SDKs that come from PyPI.
const (
	currentPython = "drivers/python/requirements-azure.txt"
	python714     = "drivers/python/requirements-servicebus-7.14.txt"
)

var pythonSDKs = map[string]string{"current": currentPython, "7.14": python714}

func pypi(t *testing.T, requirements, driver string) []string {
	return []string{harness.PythonWith(t, requirements), harness.Path("drivers", "python", driver+"_driver.py")}
}

func TestPythonSettlesInEveryWay(t *testing.T) {
	t.Parallel()
	for name, requirements := range pythonSDKs {
		harness.Parallel(t, name, func(t *testing.T) {
			scenario := harness.File(t, "quiet.yaml", "proxies: {bus: servicebus}\nassertions: [no-loss]\nduration: 2m\n")
			r := harness.Run(t, scenario, []string{harness.PythonWith(t, requirements), harness.Path("e2e", "servicebus", "testdata", "settlements.py")})
			r.Passes(t)
			trace := r.Trace(t)
			for _, want := range []string{
				`"outcome":"complete"`, `"outcome":"abandon"`, `"outcome":"defer"`, `"outcome":"dead-letter"`,
				`"native":"renew-lock"`, `"native":"renew-session-lock"`, `"native":"get-session-state"`,
			} {
				if !strings.Contains(trace, want) {
					t.Errorf("the trace has no %s", want)
				}
			}
			if strings.Contains(trace, `"refusal"`) || strings.Contains(trace, `"status":"exit`) {
				t.Errorf("the broker refused something, or the client failed\n%s", r.Output)
			}
		})
	}
}

// AutoLockRenewer renews when locked-until is within 10 s of the local clock.
func TestPythonTrustsItsClock(t *testing.T) {
	t.Parallel()
	for name, requirements := range pythonSDKs {
		harness.Parallel(t, name+" at 55s", func(t *testing.T) {
			harness.Run(t, "servicebus/lock-skew", pypi(t, requirements, "servicebus"), "--driver").Fails(t, "lock-renewal", "lapsed")
		})
	}
	harness.Parallel(t, "current at 5s, over TLS", func(t *testing.T) {
		harness.Run(t, "servicebus/lock-skew", pypi(t, currentPython, "servicebus"), "--driver", "--tls", "--set", "skew=5s").Passes(t)
	})
}

func TestPythonSendsAndReceivesEvents(t *testing.T) {
	t.Parallel()
	for _, control := range []string{"eventhubs/control-produce", "eventhubs/control-consume"} {
		harness.Parallel(t, control, func(t *testing.T) {
			harness.Run(t, control, pypi(t, currentPython, "eventhubs"), "--driver").Passes(t)
		})
	}
}

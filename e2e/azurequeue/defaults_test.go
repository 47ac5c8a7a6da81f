package azurequeue

import (
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// The Python SDK waits about 18, 24 and 42 seconds between the tries of one call.
func TestPythonsDefaultBackOffIsNoHang(t *testing.T) {
	t.Parallel()
	consumer := []string{harness.PythonWith(t, "drivers/python/requirements-storage.txt"), harness.Path("e2e", "azurequeue", "testdata", "consumer.py")}
	harness.Run(t, "azure-queue/failed-receive", consumer).Passes(t)
}

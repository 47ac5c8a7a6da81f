package serve

import (
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestTheProjectsOwnWorkflowLints(t *testing.T) {
	t.Parallel()
	execute(t, harness.Path(), harness.Tool(t, "actionlint"), ".github/workflows/test.yml")
}

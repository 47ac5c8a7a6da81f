package assertions

import (
	"strings"
	"testing"
)

// checkOverflow replays a story with too little room. The judge may keep its
// verdict, or be inconclusive and name the limit. It may not reach another.
func checkOverflow(t *testing.T, a Assertion, story story) {
	t.Helper()
	defer func() { trackLimit = MaxTracked }()
	for trackLimit = range 5 {
		_, got := play(t, a, story.history)
		if got.Verdict != story.want && (got.Verdict != Inconclusive || got.Empty || !strings.Contains(got.Reason, "limit of")) {
			t.Errorf("with room for %d it is %+v, want %s or the limit", trackLimit, got, story.want)
		}
	}
}

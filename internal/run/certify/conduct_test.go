package certify

import (
	"testing"

	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

func TestADriverThatIsStillClosingOwesNoDone(t *testing.T) {
	sc, err := scenario.Parse(scenario.Source{Data: []byte("proxies: {p: kafka}\ndriver: {workload: {role: consume, count: 1}}")}, scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	c := conduct{reported: map[string]bool{"m1": true}}
	c.observe(&wire.Event{Kind: wire.Call, Op: wire.Close, Side: wire.Request})
	if why := c.undone(sc); why != "" {
		t.Errorf("while it closes: %s", why)
	}
	c.observe(&wire.Event{Kind: wire.Call, Op: wire.Close, Side: wire.Reply, Ref: 1})
	if c.undone(sc) == "" {
		t.Error("it has closed and said nothing, which was accepted")
	}
}

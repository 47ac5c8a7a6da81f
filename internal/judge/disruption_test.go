package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// judged gives one assertion's verdict on events that are a second apart.
func judged(t *testing.T, keys map[string]any, events ...wire.Event) report.Assertion {
	t.Helper()
	var p Panel
	spec, err := ParseKeys(keys)
	if err == nil {
		_, err = p.Add(spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	for i, e := range events {
		e.Seq, e.At = uint64(i+1), time.Duration(i)*time.Second
		p.Observe(&e)
	}
	return p.Judge(report.About{}, Ending{At: time.Duration(len(events)) * time.Second}).Assertions[0]
}

func TestAFailureAcrossALapseIsInconclusive(t *testing.T) {
	fault := wire.Event{Proxy: "p", Conn: 1, Op: wire.Poll, Side: wire.Request, Faults: []string{"drop"}}
	answer := wire.Event{Proxy: "p", Conn: 1, Op: wire.Poll, Side: wire.Reply}
	crash := wire.Event{Kind: wire.Exited, Status: "exit status 1"}
	gap, silence := wire.Event{Kind: wire.Gap, Wait: 5 * time.Second}, wire.Event{Kind: wire.Unanswered, Proxy: "p"}
	for name, c := range map[string]struct {
		events []wire.Event
		want   assertions.Verdict
		says   string
	}{
		"a gap in between":          {[]wire.Event{fault, gap, crash}, assertions.Inconclusive, "did not run"},
		"a brief one":               {[]wire.Event{fault, {Kind: wire.Gap, Wait: time.Second}, crash}, assertions.Fail, ""},
		"a gap before":              {[]wire.Event{gap, fault, crash}, assertions.Fail, ""},
		"a gap afterwards":          {[]wire.Event{fault, crash, gap}, assertions.Fail, ""},
		"a broker that is silent":   {[]wire.Event{silence, fault, crash}, assertions.Inconclusive, "stopped answering"},
		"a broker that spoke again": {[]wire.Event{silence, answer, fault, crash}, assertions.Fail, ""},
	} {
		if got := judged(t, map[string]any{"type": ClientExit}, c.events...); got.Verdict != c.want || !strings.Contains(got.Reason, c.says) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAnAssertionCanBeLimitedToSomeEntities(t *testing.T) {
	events := []wire.Event{
		{Kind: wire.Setup, Proxy: "p", Entity: "orders", Count: 1},
		{Proxy: "p", Conn: 1, Op: wire.Subscribe, Side: wire.Request, OneWay: true, Entity: "orders"},
	}
	for pattern, want := range map[string]assertions.Verdict{"ord*": assertions.Fail, "invoices": assertions.Inconclusive} {
		if got := judged(t, map[string]any{"type": "idle-hang", "after": "1ms", "entity": pattern}, events...); got.Verdict != want {
			t.Errorf("%s: %+v", pattern, got)
		}
	}
}

func TestALockLostToASlowBrokerBlamesNobody(t *testing.T) {
	lock := []wire.Item{{Message: "1", Lock: "l", Until: 3 * time.Second}}
	renewed := func(idle int) []wire.Event {
		events := []wire.Event{{Proxy: "p", Conn: 1, Op: wire.Deliver, Side: wire.Reply, Items: lock}, {Proxy: "p", Conn: 1, Op: wire.Renew, Side: wire.Request, Items: lock}}
		events = append(events, slices.Repeat([]wire.Event{{Kind: wire.Met}}, idle)...)
		return append(events, wire.Event{Proxy: "p", Conn: 1, Op: wire.Renew, Side: wire.Reply, Ref: 2, Refusal: wire.LockLost, Items: lock})
	}
	for idle, want := range map[int]assertions.Verdict{0: assertions.Fail, 5: assertions.Inconclusive} {
		if got := judged(t, map[string]any{"type": "lock-renewal"}, renewed(idle)...); got.Verdict != want {
			t.Errorf("after %ds: %+v", idle, got)
		}
	}
}

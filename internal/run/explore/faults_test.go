package explore

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

func labFor(document string, o scenario.Overrides) *lab {
	return newLab(Options{Source: scenario.Source{Name: "base.yaml", Data: []byte(document)}, Overrides: o})
}

// menuFor returns the menu of a protocol that has shown each operation twice, with a reply.
func menuFor(t *testing.T, protocol string, operations ...wire.Event) []fault {
	t.Helper()
	l, seen := labFor("proxies: {p: {protocol: "+protocol+"}}", scenario.Overrides{}), newSurvey()
	for _, e := range slices.Concat(operations, operations) {
		e.Proxy, e.Side = "p", wire.Request
		seen.observe(&e)
		if e.Side, e.Ref = wire.Reply, 1; !e.OneWay {
			seen.observe(&e)
		}
	}
	sc, err := l.build(variant{})
	if err != nil {
		t.Fatal(err)
	}
	return seen.menu(sc, func(f fault) bool { return (&faultSearch{lab: l}).valid(variant{faults: []fault{f}}) })
}

func TestTheMenuHoldsWhatIsFairAndPossible(t *testing.T) {
	for _, c := range []struct {
		protocol   string
		operation  wire.Event
		has, lacks string
	}{
		{"kafka", wire.Event{Op: wire.Heartbeat, Native: "Heartbeat"}, "error ILLEGAL_GENERATION on heartbeat #1", "detach"},
		{"servicebus", wire.Event{Op: wire.Drain, Native: "flow"}, "drop on the reply to drain (flow) #1", "move"},
		{"amqp091", wire.Event{Op: wire.Settle, Native: "basic.ack", OneWay: true}, "detach on settle", "drop"},
		{"sqs", wire.Event{Op: wire.Poll, Native: "ReceiveMessage"}, "error ", "fake"},
	} {
		if got := describe(menuFor(t, c.protocol, c.operation)); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: %s", c.protocol, got)
		}
	}
}

func TestTheDeckDealsEveryFaultBeforeAnyAgain(t *testing.T) {
	menu := menuFor(t, "kafka", wire.Event{Op: wire.Heartbeat, Native: "Heartbeat"}, wire.Event{Op: wire.Poll, Native: "Fetch"})
	d, twin, dealt := newDeck(slices.Clone(menu), 7), newDeck(slices.Clone(menu), 7), map[fault]bool{}
	for len(dealt) < len(menu) {
		hand := d.deal()
		if !reflect.DeepEqual(hand, twin.deal()) || len(hand) == 2 && hand[0].site == hand[1].site {
			t.Fatalf("the hand %v is not seeded, or strikes one operation twice", hand)
		}
		for _, f := range hand {
			if dealt[f.kind()] || f.Match.Nth > 2 {
				t.Fatalf("%v was dealt twice, or can't be reached", f)
			}
			dealt[f.kind()] = true
		}
	}
	if d.retire(menu[1:]); len(d.deal()) != 1 || !d.retired(menu[1]) {
		t.Error("a retired fault is dealt")
	}
}

func TestShrinkFindsTheFewestFaults(t *testing.T) {
	a, b, c := fault{Type: "a"}, fault{Type: "b"}, fault{Type: "c"}
	failed := report.Run{Verdict: assertions.Fail, Assertions: []report.Assertion{{Verdict: assertions.Fail, Findings: make([]report.Finding, 1)}}}
	for _, needed := range [][]fault{{b}, {a, c}, {a, b, c}} {
		got, _, _ := shrink([]fault{a, b, c}, failed, func(hands [][]fault) ([]report.Run, error) {
			runs := make([]report.Run, len(hands))
			for i, hand := range hands {
				if !slices.ContainsFunc(needed, func(f fault) bool { return !slices.Contains(hand, f) }) {
					runs[i] = failed
				}
			}
			return runs, nil
		})
		if !slices.Equal(got, needed) {
			t.Errorf("got %v, want %v", got, needed)
		}
	}
}

func TestAFoundScenarioStandsAloneButForSecrets(t *testing.T) {
	l := labFor("params: {wait: 1s, password: x}\r\nproxies: {p: &k {protocol: kafka}, q: *k}\r\nfaults: {type: delay, by: '${wait}'}\r\nassertions: finishes",
		scenario.Overrides{Set: map[string]string{"wait": "2s", "entity": "007", "password": "hunter2"}, Duration: 9 * time.Second})
	built, err := l.build(variant{faults: []fault{{Type: "disconnect", Match: target{Op: "poll", Nth: 2}}}, assertions: []string{"idle-hang"}})
	if err != nil {
		t.Fatal(err)
	}
	sc, err := scenario.Parse(scenario.Source{Data: built.Source}, scenario.Overrides{})
	if err != nil || len(sc.Faults) != 2 || len(sc.Assertions) != 1 || sc.Entity != "007" || sc.Params["wait"] != "2s" || sc.Duration != 9*time.Second {
		t.Fatalf("%v\n%s", err, built.Source)
	}
	if strings.Contains(string(built.Source), "hunter2") || built.Params["password"] != "hunter2" {
		t.Errorf("the password is in the file, or not in the run\n%s", built.Source)
	}
}

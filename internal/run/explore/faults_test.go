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
	"github.com/skewproxy/skewproxy/internal/scenario/project"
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
		if e.Proxy, e.Side = "p", wire.Request; e.Op == wire.Deliver {
			e.Side = wire.Reply
		}
		if e.Can == 0 {
			e.Can = ^e.Can
		}
		seen.observe(&e)
		if e.Side, e.Ref = wire.Reply, 1; !e.OneWay && e.Op != wire.Deliver {
			seen.observe(&e)
		}
	}
	sc, err := l.build(variant{})
	if err != nil {
		t.Fatal(err)
	}
	return seen.menu(sc, l.parse)
}

func TestAFoundScenarioKeepsItsFamily(t *testing.T) {
	l := newLab(Options{Source: scenario.Source{Name: "kafka/control-consume", Data: []byte("proxies: {kafka: kafka}")}})
	found, err := l.build(variant{name: "found-1.yaml"})
	if err != nil || project.FamilyOf(found) != "kafka" {
		t.Errorf("got %+v, %v", found, err)
	}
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
		{"kafka", wire.Event{Op: wire.List, Native: "Metadata"}, "edit leader_id to -1 on list (Metadata)", "x-opt"},
		{"servicebus", wire.Event{Op: wire.Deliver, Native: "transfer"}, "edit annotations.x-opt-partition-key to null", "leader_id"},
		{"amqp091", wire.Event{Op: wire.Deliver, Native: "basic.deliver"}, "outage 4s on deliver (basic.deliver) #1 + kill-client on", "edit"},
		{"kafka", wire.Event{Op: wire.Publish, Native: "Produce", Can: wire.CanDisconnect}, "disconnect on publish", "error"},
		{"sqs", wire.Event{Op: wire.Poll, Native: "ReceiveMessage"}, "error ", "fake"},
	} {
		if got := describe(menuFor(t, c.protocol, c.operation)); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: %s", c.protocol, got)
		}
	}
}

func TestEveryFaultIsTriedAloneBeforeAnyAreCombined(t *testing.T) {
	menu := menuFor(t, "kafka", wire.Event{Op: wire.Heartbeat, Native: "Heartbeat"}, wire.Event{Op: wire.Poll, Native: "Fetch"})
	s, twin, tried := newSchedule(slices.Clone(menu), 7), newSchedule(slices.Clone(menu), 7), map[fault]bool{}
	for range menu {
		chosen := s.next()
		if !reflect.DeepEqual(chosen, twin.next()) || len(chosen) != 1 || tried[chosen[0].kind()] || chosen[0].Match.Nth > 2 {
			t.Fatalf("%v is not seeded, not alone, not new or out of reach", chosen)
		}
		tried[chosen[0].kind()] = true
	}
	if chosen := s.next(); len(chosen) != 2 || chosen[0].site == chosen[1].site {
		t.Errorf("the second round begins with %v", chosen)
	}
	if s.retire(menu[1:]); len(s.next()) != 1 || !s.retired(menu[1]) {
		t.Error("a retired fault is chosen")
	}
}

func TestAFaultThatMissesTheFirstOperationIsDropped(t *testing.T) {
	first := fault{Type: "drop", Match: target{Nth: 1}, chance: 2}
	second := first
	second.Match.Nth = 2
	s := newSchedule([]fault{first}, 1)
	s.next()
	if s.tried(second, false, true, true); !slices.Equal(s.next(), []fault{first}) {
		t.Fatal("it is not tried on the first operation")
	}
	if s.tried(first, false, true, true); len(s.next()) != 0 {
		t.Error("it is tried again")
	}
}

func TestShrinkFindsTheFewestFaults(t *testing.T) {
	a, b, c := fault{Type: "a"}, fault{Type: "b"}, fault{Type: "c"}
	failed := report.Run{Verdict: assertions.Fail, Assertions: []report.Assertion{{Verdict: assertions.Fail, Findings: make([]report.Finding, 1)}}}
	for _, needed := range [][]fault{{b}, {a, c}, {a, b, c}} {
		got, _, _ := shrink([]fault{a, b, c}, failed, func(combinations [][]fault) ([]report.Run, error) {
			runs := make([]report.Run, len(combinations))
			for i, chosen := range combinations {
				if !slices.ContainsFunc(needed, func(f fault) bool { return !slices.Contains(chosen, f) }) {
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

package service

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func describe(text string) *project.Project {
	return must(project.Parse(scenario.Source{Name: project.FileName, Data: []byte(text)}))
}

func load(name string) *scenario.Scenario { return must(scenario.Load(name, scenario.Overrides{})) }

// watched shows a watcher some events on RabbitMQ.
func watched(events ...wire.Event) *watcher {
	sc := load("rabbitmq/control-consume")
	w := newWatcher(describe("family: rabbitmq"), sc)
	for _, e := range events {
		e.Proxy = sc.Proxies[0].Name
		w.observe(&e)
	}
	return w
}

func poll(entity string) wire.Event {
	return wire.Event{Op: wire.Poll, Side: wire.Request, Entity: entity}
}

func deliver(entity, id string, oneWay bool) wire.Event {
	return wire.Event{Op: wire.Deliver, Side: wire.Reply, Entity: entity, OneWay: oneWay, Items: []wire.Item{{Carries: id}}}
}

func publish(entity, id string) wire.Event {
	return wire.Event{Op: wire.Publish, Side: wire.Request, Entity: entity, Items: []wire.Item{{Carries: id}}}
}

func TestWorkIsToldFromAFrameworksOwnTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		events           []wire.Event
		inputs, outputs  string
		chatty, forwards bool
	}{
		"a pipeline":                     {[]wire.Event{deliver("in", "a", false), publish("out", "a")}, "in", "out", false, true},
		"a filter does not forward":      {[]wire.Event{deliver("in", "a b", false), publish("out", "a")}, "in", "out", false, false},
		"an output without the id":       {[]wire.Event{deliver("in", "a", false), publish("out", "")}, "in", "out", false, false},
		"two inputs":                     {[]wire.Event{deliver("a", "a", false), deliver("b", "b", false)}, "a b", "", false, false},
		"no acknowledgements at all":     {[]wire.Event{deliver("in", "a", true)}, "in", "", false, false},
		"gossip that brings no id":       {[]wire.Event{poll("control"), publish("events", ""), deliver("events", "", true), deliver("in", "a", false)}, "in", "", true, false},
		"a reply queue that was fed too": {[]wire.Event{deliver("replies", "a", true), deliver("in", "b", false), publish("out", "b")}, "in", "out", true, true},
		"a publisher":                    {[]wire.Event{publish("out", "")}, "", "out", false, false},
	} {
		p := watched(c.events...).profile()
		use := p.Uses[0]
		if strings.Join(use.Inputs, " ") != c.inputs || strings.Join(use.Outputs, " ") != c.outputs || use.Chatty != c.chatty || p.Forwards != c.forwards {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestAnObstacleNamesItsCure(t *testing.T) {
	connect := wire.Event{Op: wire.Connect, Side: wire.Request}
	settle := func(o wire.Outcome) wire.Event { return wire.Event{Op: wire.Settle, Side: wire.Request, Outcome: o} }
	refusal := wire.Event{Side: wire.Reply, Native: "queue.declare", Entity: "in", Refusal: wire.Failed, Code: "PRECONDITION_FAILED"}
	for want, events := range map[string][]wire.Event{
		"--env 'NAME=${AMQP_URL}'":                          nil,
		"never subscribed":                                  {connect},
		"queue.declare of in with PRECONDITION_FAILED":      {connect, refusal},
		"nothing that was fed reached it":                   {poll("in")},
		"refused every message":                             {deliver("in", "a", false), settle(wire.DeadLetter)},
		"exited before it had finished any message from in": {deliver("in", "a", false), {Kind: wire.Exited}},
		"": {deliver("in", "a", false), settle(wire.Complete)},
	} {
		w := watched(events...)
		if got := w.obstacle(w.profile(), report.Run{}); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Runs share a scenario, so fitting it to a service must change only the copy.
func TestEveryScenarioCanBeFitted(t *testing.T) {
	for _, name := range project.Family("").Choices() {
		family := project.Family(name)
		p := describe("env: {A: b}\nbody: x\nbrokers: [" + strings.Join(slices.Compact([]string{name, "sqs"}), ", ") + "]")
		profile := &Profile{Forwards: true, Uses: []Use{{Family: family, Inputs: []string{"in"}, Outputs: []string{"out"}, Chatty: true}}}
		for _, name := range family.Scenarios() {
			sc := load(name)
			fitted := must(adapt(sc, p, true, profile))
			if again := load(name); !reflect.DeepEqual(sc.Setup, again.Setup) || !reflect.DeepEqual(sc.Until, again.Until) || len(sc.Env) != len(again.Env) ||
				!slices.EqualFunc(sc.Faults, again.Faults, func(a, b scenario.Fault) bool { return reflect.DeepEqual(a.Match, b.Match) }) {
				t.Errorf("%s was changed", name)
			}
			fed := slices.DeleteFunc(fitted.Setup, func(s brokers.Setup) bool { return s.Messages == 0 })
			if len(fed) != 1 || !fed[0].Late || fed[0].Entity != "in" || fed[0].Body != "x" {
				t.Errorf("%s feeds %+v", name, fed)
			}
			for _, f := range fitted.Faults {
				if f.Match.Entity == scenario.DefaultEntity || family != "sqs" && f.Match.Proxy == "" {
					t.Errorf("%s: %s matches %+v", name, f.Name, f.Match.Filter)
				}
			}
		}
	}
}

func TestAScenarioFileKeepsItsSetup(t *testing.T) {
	sc := must(scenario.Parse(scenario.Source{Name: "mine.yaml", Data: []byte(
		"proxies: {k: kafka}\nsetup: [{entity: a, messages: 2}, {entity: b, messages: 1, body: own}]")}, scenario.Overrides{}))
	got := must(Adapt(sc, describe("family: kafka\nbody: shared"), true)).Setup
	if len(got) != 2 || got[0].Messages != 2 || got[0].Body != "shared" || got[1].Body != "own" {
		t.Errorf("got %+v", got)
	}
}

func TestBatchesCountForTheRoleThatMakesThem(t *testing.T) {
	use := watched(deliver("in", "a", false), publish("out", "a"), wire.Event{Op: wire.Settle, Side: wire.Request, Along: true}).profile().Uses[0]
	if lack := use.lacks(load("sqs/partial-delete"), nil); lack != "" {
		t.Errorf("partial-delete: %s", lack)
	}
	if lack := use.lacks(load("sqs/partial-send"), nil); !strings.Contains(lack, "several messages in one request") {
		t.Errorf("partial-send: %q", lack)
	}
}

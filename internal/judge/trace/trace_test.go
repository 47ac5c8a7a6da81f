package trace_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

const someFaults = `
proxies: {p: servicebus}
faults:
  - {type: drop, match: {probability: 0.1}}
  - {type: delay, by: 1s..9s, match: {probability: 0.1}}
  - {type: error, match: {probability: 0.1}}
  - {type: clock-skew, client_behind: 5s}`

// record plays events through every assertion, and returns the live result.
func record(t testing.TB, path, faults string, events []wire.Event) report.Run {
	sc, err := scenario.Parse(scenario.Source{Data: []byte(faults)}, scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	about := report.About{Scenario: "s", Seed: 7}
	writer, err := trace.Create(path, about)
	if err != nil {
		t.Fatal(err)
	}
	g := engine.New(about, writer)
	for _, f := range sc.Faults {
		_, _ = g.AddFault(f.FaultSpec)
	}
	for _, kind := range assertions.Types() {
		_, _ = g.AddAssertion(judge.Implied(kind))
	}
	for _, e := range append(events, wire.Event{Kind: wire.Stopping}) {
		time.Sleep(e.At)
		before := g.Verdict(nil)
		g.Observe(&e)
		for i, a := range g.Verdict(nil).Assertions {
			// Only a reply can show that the broker was slow, which leaves an earlier failure in doubt.
			excused := a.Verdict == assertions.Inconclusive && strings.HasPrefix(a.Reason, "The broker took")
			if before.Assertions[i].Verdict == assertions.Fail && a.Verdict != assertions.Fail && !excused {
				t.Errorf("%s took back a failure at %+v", a.Type, e)
			}
		}
	}
	run, err := g.Finish(nil, "")
	if err != nil {
		t.Fatal(err)
	}
	return run
}

var anyEvent = rapid.Custom(func(t *rapid.T) wire.Event {
	small := func(name string, most int) int { return rapid.IntRange(0, most).Draw(t, name) }
	name := func(label string) string { return rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, label) }
	e := wire.Event{At: time.Duration(small("gap", 6)) * time.Second, Client: small("client", 1)}
	if small("other", 9) == 9 {
		e.Kind = rapid.SampledFrom([]wire.Kind{wire.Setup, wire.Declared, wire.Started, wire.Exited, wire.Stalled, wire.Call, wire.Due}).Draw(t, "kind")
		e.Native = rapid.SampledFrom(wire.Promise("").Choices()).Draw(t, "promise")
	}
	e.Proxy, e.Conn, e.Link, e.Group, e.Entity = "p", uint64(1+small("conn", 1)), name("link"), name("group"), "orders"
	e.Op, e.Side, e.Ref = wire.Op(small("op", int(wire.Close))), wire.Side(1+small("side", 1)), uint64(small("ref", 30))
	e.Outcome, e.Scope, e.Count = wire.Outcome(small("outcome", int(wire.Break))), wire.Scope(small("scope", int(wire.ScopeConnection))), small("count", 2)
	e.Refusal, e.OneWay, e.Log = wire.Refusal(max(0, small("refusal", 9)-4)), small("one-way", 3) == 3, small("log", 3) == 3
	e.Can = ^wire.Ability(0)
	for range small("items", 2) {
		e.Items = append(e.Items, wire.Item{
			Message: name("message"), Partition: name("partition"), Digest: name("digest"), Lock: name("lock"), Next: name("next"), Owner: name("owner"),
			Attempt: small("attempt", 3), Offset: int64(small("offset", 3)), Until: time.Duration(small("until", 60)) * time.Second,
		})
	}
	return e
})

func TestCheckGivesTheLiveResult(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.jsonl")
	rapid.Check(t, func(r *rapid.T) {
		events := rapid.SliceOfN(anyEvent, 20, 60).Draw(r, "events")
		var live report.Run
		synctest.Test(t, func(t *testing.T) { live = record(t, path, someFaults, events) })
		if again, err := trace.Check(path); err != nil || !reflect.DeepEqual(live, again) {
			r.Fatalf("live: %+v\ncheck: %+v\n%v", live, again, err)
		}
	})
}

func passingTrace(t testing.TB) []byte {
	path := filepath.Join(t.TempDir(), "trace.jsonl")
	run := record(t, path, "proxies: {p: tcp}", []wire.Event{{Op: wire.Connect, Side: wire.Request, OneWay: true}, {Op: wire.Close, Side: wire.Request}})
	data, err := os.ReadFile(path)
	if err != nil || run.Verdict != assertions.Pass {
		t.Fatalf("%+v, %v", run, err)
	}
	return data
}

func judgeAgain(data []byte) (report.Run, error) {
	r, err := trace.NewReader(bytes.NewReader(data))
	if err != nil {
		return report.Run{}, err
	}
	return trace.Judge(r)
}

func TestATraceCutAnywhereIsReadableAndNoPass(t *testing.T) {
	data := bytes.TrimSpace(passingTrace(t))
	for cut := bytes.IndexByte(data, '\n'); cut < len(data); cut += 7 {
		if run, err := judgeAgain(data[:cut]); err != nil || run.Verdict != assertions.Inconclusive {
			t.Fatalf("cut at %d: %s, %v", cut, run.Verdict, err)
		}
	}
	if run, err := judgeAgain(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))); err != nil || run.Verdict != assertions.Pass {
		t.Errorf("with CRLF: %s, %v", run.Verdict, err)
	}
}

func TestADamagedTraceIsRefused(t *testing.T) {
	whole := string(passingTrace(t))
	for want, text := range map[string]string{
		"missing or out of order": strings.Replace(whole, `{"seq":2,`, `{"seq":5,`, 1),
		"unknown wire.Op":         strings.Replace(whole, `"op":"close"`, `"op":"clo"`, 1),
		"version 2":               strings.Replace(whole, `"skewproxy_trace":1`, `"skewproxy_trace":2`, 1),
		"neither an event":        whole + whole,
		"not a skewproxy trace":   "",
		"give a trace.jsonl":      strings.Repeat("\x00", 9<<20),
		"limit of 1048576 items":  strings.Replace(whole, `{"seq":2,`, `{"seq":2,"items":[`+strings.Repeat("{},", 3<<20)+`{}],`, 1),
	} {
		if _, err := judgeAgain([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUndecodedTrafficMakesItsAssertionsInconclusive(t *testing.T) {
	run := record(t, filepath.Join(t.TempDir(), "trace.jsonl"), "proxies: {p: tcp}", []wire.Event{
		{Kind: wire.Started}, {Op: wire.Connect, Side: wire.Request, OneWay: true}, {Kind: wire.Blind, Note: "it is not AMQP"},
		{Op: wire.Settle, Side: wire.Request, Items: []wire.Item{{Refusal: wire.LockLost}}},
	})
	verdicts := map[string]assertions.Verdict{}
	for _, a := range run.Assertions {
		verdicts[a.Type] = a.Verdict
	}
	if run.Verdict != assertions.Inconclusive || verdicts["lock-renewal"] != assertions.Inconclusive || verdicts["client-exit"] != assertions.Pass {
		t.Errorf("got %s with %v", run.Verdict, verdicts)
	}
}

func TestAWindowKeepsTheLatestEvents(t *testing.T) {
	var w trace.Window
	for seq := range uint64(trace.WindowSize + 5) {
		w.Event(&wire.Event{Seq: seq + 1})
	}
	if kept := w.Since(0); len(kept) != trace.WindowSize || kept[0].Seq != 6 {
		t.Errorf("it keeps %d, from %d", len(kept), kept[0].Seq)
	}
}

func TestAWindowTellsOfEarlyAndFaultedEventsLongAfter(t *testing.T) {
	var w trace.Window
	const early, routine, faulted, last = 3, 30_000, 30_001, 100_000
	for seq := uint64(1); seq <= last; seq++ {
		e := wire.Event{Seq: seq}
		if seq == faulted {
			e.Faults = []string{"drop"}
		}
		w.Event(&e)
	}
	finding := report.Finding{Finding: assertions.Finding{Events: []uint64{early, routine, faulted, last}}}
	run := report.Run{Assertions: []report.Assertion{{Findings: []report.Finding{finding}}}}
	_ = run.Narrate(w.Find)
	if f := run.Assertions[0].Findings[0]; len(f.Story) != 3 || f.Story[0].Seq != early || f.Story[1].Seq != faulted || f.Forgotten != 1 {
		t.Errorf("the finding is %+v", f)
	}
}

func FuzzJudge(f *testing.F) {
	f.Add(passingTrace(f))
	for seed := range 3 {
		path, events := filepath.Join(f.TempDir(), "trace.jsonl"), rapid.SliceOfN(anyEvent, 10, 20).Example(seed)
		for i := range events {
			events[i].At = 0
		}
		record(f, path, someFaults, events)
		data, _ := os.ReadFile(path)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if run, err := judgeAgain(data); err == nil && run.Verdict == assertions.Pass && !bytes.Contains(bytes.ToLower(data), []byte("end")) {
			t.Error("a trace with no ending passed")
		}
	})
}

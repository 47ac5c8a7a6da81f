package driver

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

const ready = `{"event":"ready","sdk":"sdk","version":"1.0"}` + "\n"

func read(output io.Reader, log io.Writer) (events []wire.Event) {
	digest := func(parts ...[]byte) string { return fmt.Sprint("#", len(parts[0])) }
	Read(output, log, digest, func(e *wire.Event) {
		e.Seq = uint64(len(events) + 1)
		events = append(events, *e)
	})
	return events
}

func TestReportsBecomeEventsAndTheRestIsLog(t *testing.T) {
	noise := "starting\n" + `{"level":"info","event":"connected"}` + "\n" + `{"event":7}` + "\n{ oops\n" + strings.Repeat("x", 3*MaxReportSize) + "\n"
	var log bytes.Buffer
	got := read(strings.NewReader("\ufeff"+ready+noise+`{"call": 0, "event": "start", "op": "poll", "name": "get", "wait_ms": 1.5}`+"\r\n"+
		`{"event":"received","id":"my private body"}
{"event":"end","call":0,"outcome":"unknown","error":"timed out"}
{"event":"error","op":"renew","id":"m1","error":"lock lost"}
{"event":"done"}`), &log)
	want := []wire.Event{
		{Seq: 1, Kind: wire.Ready, Native: "sdk", Version: "1.0", Code: "1.0"},
		{Seq: 2, Kind: wire.Call, Side: wire.Request, Op: wire.Poll, Native: "get", Wait: 1500 * time.Microsecond},
		{Seq: 3, Kind: wire.Call, Side: wire.Reply, Op: wire.Deliver, Items: []wire.Item{{Digest: "#15"}}},
		{Seq: 4, Kind: wire.Call, Side: wire.Reply, Op: wire.Poll, Native: "get", Ref: 2, Code: "unknown", Note: "timed out"},
		{Seq: 5, Kind: wire.Call, Side: wire.Reply, Op: wire.Renew, Code: "failed", Note: "lock lost", Items: []wire.Item{{Message: "m1", Digest: "#2"}}},
		{Seq: 6, Kind: wire.Done},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if log.String() != noise {
		t.Errorf("the log is %.200q", log.String())
	}
}

func TestABreachIsNamed(t *testing.T) {
	start := `{"event":"start","call":1}` + "\n"
	for says, output := range map[string]string{
		"line 2 of its output: the report is not valid JSON": ready + `{"event":"start",` + "\n" + start,
		`"call" has the wrong type`:                          ready + `{"event":"start","call":"one"}`,
		"start came before ready":                            start,
		"ready came twice":                                   ready + ready,
		`ready needs "sdk"`:                                  `{"event":"ready"}`,
		`start needs "call"`:                                 ready + `{"event":"start"}`,
		"call 1 started twice":                               ready + start + start,
		"call 2 ended, but was not open":                     ready + `{"event":"end","call":2,"outcome":"ok"}`,
		`"outcome" must be`:                                  ready + start + `{"event":"end","call":1,"outcome":"fine"}`,
		`"op" must be one of`:                                ready + `{"event":"start","call":1,"op":"send"}`,
		"limit of 64 KiB":                                    ready + `{"event":"error","error":"` + strings.Repeat("x", MaxReportSize),
		"limit of 64 MiB":                                    ready + strings.Repeat("y", MaxLog+1),
	} {
		events := read(strings.NewReader(output), io.Discard)
		if last := events[len(events)-1]; last.Kind != wire.Broken || !strings.Contains(last.Note, says) {
			t.Errorf("the last event is %s %q, want broken with %q", last.Kind, last.Note, says)
		}
	}
}

func TestRedaction(t *testing.T) {
	for text, want := range map[string]string{
		"KafkaJSProtocolError: The coordinator isn't aware of this member\n  at x": "KafkaJSProtocolError: The coordinator isn't aware of this member",
		"bad Endpoint=sb://h/;SharedAccessKeyName=k;SharedAccessKey=hunter2":       "bad Endpoint=sb://…",
		"dial amqp://guest:hunter2@localhost: refused":                             "dial amqp://… refused",
		"login guest:hunter2@host failed":                                          "login …@host failed",
		"Authorization: SharedKey a:hunter2":                                       "Authorization=…",
		"sent Bearer hunter2":                                                      "sent Bearer …",
		`cannot send "hunter2"`:                                                    "cannot send …",
		"cannot send b'hunter2'":                                                   "cannot send …",
		`got {"card":4242}`:                                                        "got …",
		"open /home/me/app.js failed":                                              "open … failed",
		"rejected wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY":                        "rejected …",
		"red \x1b[31m":                                                             "red  [31m",
	} {
		if got := redact(text); got != want {
			t.Errorf("redact(%q) = %q, want %q", text, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		got := []rune(redact(rapid.String().Draw(t, "text")))
		if len(got) > maxNote+1 || strings.ContainsFunc(string(got), unicode.IsControl) {
			t.Fatalf("got %q", string(got))
		}
	})
}

func TestWorkloadLine(t *testing.T) {
	want := `{"version":1,"role":"consume","entity":"a\nb","count":3,"handler_ms":200,"interval_ms":0,"options":{}}` + "\n"
	if got := (Workload{Count: 3, Handler: 200 * time.Millisecond}).Line("a\nb"); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(ready + `{"event":"start","call":1,"op":"poll","wait_ms":1e300}` + "\n" + `{"event":"end","call":1,"outcome":"ok"}`)
	f.Add(`{"event":"unsupported","reason":"no"}` + "\n{\"event\"\nlog")
	f.Fuzz(func(t *testing.T, output string) {
		events := read(strings.NewReader(output), io.Discard)
		for i, e := range events {
			if e.Ref >= e.Seq || e.Wait < 0 || e.Kind == wire.Broken && i < len(events)-1 {
				t.Fatalf("event %+v", e)
			}
		}
	})
}

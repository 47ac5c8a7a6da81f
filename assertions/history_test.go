package assertions

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	s  = time.Second
	ms = time.Millisecond
)

// history is a run's events. They are numbered from 1, which is what a Ref names.
type history []wire.Event

// latest is a Ref that names the latest request of the same kind, operation and client.
const latest = math.MaxUint64

// tweak changes an event of a history.
type tweak func(*wire.Event)

func at(t time.Duration, e wire.Event, tweaks ...tweak) wire.Event {
	e.At = t
	for _, change := range tweaks {
		change(&e)
	}
	return e
}

func request(op wire.Op, items ...wire.Item) wire.Event {
	return wire.Event{Proxy: "p", Conn: 1, Op: op, Side: wire.Request, Entity: "orders", Items: items}
}

func reply(op wire.Op, ref uint64, items ...wire.Item) wire.Event {
	return wire.Event{Proxy: "p", Conn: 1, Op: op, Side: wire.Reply, Ref: ref, Entity: "orders", Items: items}
}

func deliver(items ...wire.Item) wire.Event { return reply(wire.Deliver, 0, items...) }

func declared(p wire.Promise) wire.Event { return wire.Event{Kind: wire.Declared, Native: string(p)} }

func happens(kind wire.Kind) wire.Event { return wire.Event{Kind: kind} }

// released frees the event ref. play fills the rest in, as the engine does.
func released(ref uint64) wire.Event { return wire.Event{Kind: wire.Released, Ref: ref} }

func acted(a wire.Action) tweak { return func(e *wire.Event) { e.Action = a } }

func refused(r wire.Refusal) tweak {
	return func(e *wire.Event) { e.Refusal, e.Code = r, r.String() }
}

func asking(o wire.Outcome) tweak { return func(e *wire.Event) { e.Outcome = o } }

func byClient(n int) tweak {
	return func(e *wire.Event) { e.Client, e.Conn = n, uint64(n+1) }
}

func forged(e *wire.Event) { e.Forged = true }

func oneWay(e *wire.Event) { e.OneWay = true }

// story is a history with the verdict it must get, and words that its grounds must hold.
type story struct {
	name    string
	history history
	want    Verdict
	says    string
}

// play gives a new judge the history. It checks that the events keep their
// contract, and that a failure is never taken back.
func play(t *testing.T, a Assertion, h history) (Judge, Result) {
	t.Helper()
	judge, result := a.Start(), Result{}
	var checker contract.Checker
	var tracker contract.Tracker
	for i, e := range h {
		if e.Kind == wire.Released {
			kept, written := h[e.Ref-1], e
			kept.Seq = e.Ref
			e = contract.Release(&kept)
			e.At, e.Expired = written.At, written.Expired
		}
		for n := i; e.Ref == latest && n > 0; n-- {
			if r := h[n-1]; r.Side == wire.Request && r.Kind == e.Kind && r.Op == e.Op && r.Client == e.Client {
				e.Ref = uint64(n)
			}
		}
		e.Seq = uint64(i + 1)
		if err := checker.Check(&e); err != nil {
			t.Fatalf("no relay emits this: %v", err)
		}
		tracker.Follow(&e)
		failed := e.Kind != wire.Gap && judge.Result(e.At).Verdict == Fail // the engine asks nothing during a gap
		judge.Observe(&e)
		if result = judge.Result(e.At); failed && result.Verdict != Fail {
			t.Fatalf("event %d took a failure back: %+v", e.Seq, result)
		}
	}
	return judge, result
}

func tell(t *testing.T, a Assertion, stories []story) {
	t.Helper()
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			checkOverflow(t, a, story)
			_, got := play(t, a, story.history)
			grounds := got.Reason
			for _, f := range got.Findings {
				grounds += f.Cause + ": " + f.Summary + "\n"
			}
			if got.Verdict != story.want || !strings.Contains(grounds, story.says) {
				t.Errorf("got %s (%s), want %s saying %q", got.Verdict, grounds, story.want, story.says)
			}
		})
	}
}

package timeline

import (
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

const s = time.Second

func drawn(events ...wire.Event) (t Timeline) {
	var briefs []report.Brief
	for i := range events {
		events[i].Seq = uint64(i + 1)
		briefs = appendBrief(briefs, &events[i])
	}
	t.draw(briefs, map[uint64]bool{uint64(len(events)): true}, events[len(events)-1].At)
	return t
}

func TestAMessageHasOneLaneWithItsTrueAndShownLock(t *testing.T) {
	got := drawn(
		wire.Event{Op: wire.Deliver, Side: wire.Reply, Entity: "q", Action: wire.Action{Shift: 55 * s},
			Items: []wire.Item{{Message: "7", Digest: "d", Lock: "l", Until: 15 * s}}},
		wire.Event{At: 20 * s, Kind: wire.Call, Op: wire.Settle, Side: wire.Request, Items: []wire.Item{{Message: "m1", Digest: "d"}}},
		wire.Event{At: 21 * s, Op: wire.Settle, Side: wire.Request, Items: []wire.Item{{Lock: "l"}}},
	)
	if want := []Lane{{0, "client 0"}, {0, "q #7"}}; !slices.Equal(got.Lanes, want) {
		t.Errorf("lanes %v", got.Lanes)
	}
	if want := []Span{{1, 0, 15, "lock", ""}, {1, 0, 21, "shown", "shown until 70.0s"}, {1, 20, 21, "open", ""}}; !reflect.DeepEqual(got.Spans, want) {
		t.Errorf("spans %v", got.Spans)
	}
}

func TestAFindingsMessageGetsALaneAmongMany(t *testing.T) {
	var events []wire.Event
	for i := range 100 {
		events = append(events, wire.Event{Op: wire.Deliver, Entity: "q", Items: []wire.Item{{Message: strconv.Itoa(i)}}})
	}
	got := drawn(events...)
	if len(got.Lanes) != maxLanes+3 || got.Lanes[got.Events[99].Lanes[0]].Label != "q #99" || got.Lanes[got.Events[50].Lanes[0]].Label != othersLabel {
		t.Errorf("lanes %v", got.Lanes)
	}
}

func TestAnOutageAndAPauseAreDrawn(t *testing.T) {
	got := drawn(
		wire.Event{At: s, Op: wire.Poll, Action: wire.Action{Verb: wire.Disconnect, Outage: 5 * s}},
		wire.Event{At: 7 * s, Kind: wire.Signalled, Action: wire.Action{Signal: wire.SignalPause, Pause: 2 * s}},
	)
	if want := []Span{{0, 1, 6, "away", "the broker is away"}, {0, 7, 9, "away", "paused"}}; !reflect.DeepEqual(got.Spans, want) {
		t.Errorf("spans %v", got.Spans)
	}
	if e := got.Events[1]; e.Shape != "fault" || e.Text != "client 0 is paused for 2.0s" {
		t.Errorf("the signal is %+v", e)
	}
}

func TestABatchKeepsItsSizeAndItsErrorButFewItems(t *testing.T) {
	batch := wire.Event{Seq: 1, Op: wire.Publish, Side: wire.Reply, Entity: "q", Items: make([]wire.Item, 500)}
	batch.Items[400] = wire.Item{Refusal: wire.Busy, Code: "503"}
	sample := newSample(100, nil)
	sample.observe(&batch)
	if kept := sample.events()[0]; cap(kept.Items) > 2*report.BriefItems || kept.Describe() != report.Describe(&batch) {
		t.Errorf("it keeps %d items, and says %q", cap(kept.Items), kept.Describe())
	}
}

func TestASampleIsBoundedAndKeepsWhatMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		total := rapid.Uint64Range(1, 1000).Draw(t, "total")
		proof, gap := rapid.Uint64Range(1, total).Draw(t, "proof"), time.Duration(rapid.Int64Range(0, 1e12).Draw(t, "gap"))
		sample := newSample(100, map[uint64]bool{proof: true})
		for seq := uint64(1); seq <= total; seq++ {
			sample.observe(&wire.Event{Seq: seq, At: time.Duration(seq) * gap, Faults: make([]string, seq%2)})
		}
		kept, counted := sample.events(), 0
		for _, n := range sample.bins {
			counted += n
		}
		if len(kept) > 100+2*nearProof+1 || len(sample.bins) > maxBins || counted != int(total) {
			t.Fatalf("%d events kept, %d counted in %d bins", len(kept), counted, len(sample.bins))
		}
		if !slices.ContainsFunc(kept, func(e report.Brief) bool { return e.Seq == proof }) || kept[len(kept)-1].Seq != total {
			t.Fatal("the proof or the last event is missing")
		}
	})
}

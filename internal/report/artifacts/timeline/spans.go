package timeline

import (
	"time"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// Span is a stretch of time in a lane. Its Kind is lock, shown, call, open, kept or away.
type Span struct {
	Lane  int     `json:"lane"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Kind  string  `json:"kind"`
	Label string  `json:"label,omitzero"`
}

// spanner finds the spans of some events. It refers to them by index.
type spanner struct {
	spans []Span
	locks map[heldLock]int // the last span of each kind for each lock
	waits map[uint64]int   // calls and kept events, by Seq
}

type heldLock struct{ proxy, lock, kind string }

func spansOf(events []report.Brief, l *layout, end time.Duration) []Span {
	s := spanner{spans: []Span{}, locks: map[heldLock]int{}, waits: map[uint64]int{}}
	for i := range events {
		e := &events[i].Event
		if i > 0 && e.Seq != events[i-1].Seq+1 {
			s.cutWaits(events[i-1].At)
		}
		s.wait(e, l.laneOf(e, &items(e)[0]), end)
		s.absence(e, l.index[clientLane(e.Client)])
		for _, item := range items(e) {
			s.lock(e, &item, l.laneOf(e, &item))
		}
	}
	return s.spans
}

// absence draws the time for which e takes the broker, the client or skewproxy itself away.
func (s *spanner) absence(e *wire.Event, lane int) {
	from, to, label := e.At, e.At, ""
	switch {
	case e.Action.Outage > 0 && !e.Along:
		to, label = e.At+e.Action.Outage, "the broker is away"
	case e.Kind == wire.Signalled && e.Action.Signal == wire.SignalPause:
		to, label = e.At+e.Action.Pause, "paused"
	case e.Kind == wire.Gap:
		from, label = e.At-e.Wait, "skewproxy did not run"
	default:
		return
	}
	s.spans = append(s.spans, Span{Lane: lane, From: seconds(from), To: seconds(to), Kind: "away", Label: label})
}

// cutWaits ends the open spans where events are left out, since their ends may be among those.
func (s *spanner) cutWaits(at time.Duration) {
	for seq := range s.waits {
		s.endWait(seq, at)
	}
}

func (s *spanner) endWait(seq uint64, at time.Duration) {
	if i, open := s.waits[seq]; open {
		if s.spans[i].To = seconds(at); s.spans[i].Kind == "open" {
			s.spans[i].Kind = "call"
		}
		delete(s.waits, seq)
	}
}

func (s *spanner) wait(e *wire.Event, lane int, end time.Duration) {
	span := Span{Lane: lane, From: seconds(e.At), To: seconds(end), Kind: "kept"}
	switch {
	case e.Kind == wire.Call && e.Side == wire.Request:
		span.Kind = "open"
	case e.Kind == wire.Call || e.Kind == wire.Released:
		s.endWait(e.Ref, e.At)
		return
	case !e.Action.Kept():
		return
	}
	s.waits[e.Seq], s.spans = len(s.spans), append(s.spans, span)
}

func (s *spanner) lock(e *wire.Event, item *wire.Item, lane int) {
	truth, shown := heldLock{e.Proxy, item.Lock, "lock"}, heldLock{e.Proxy, item.Lock, "shown"}
	switch refusal, _ := e.RefusalOf(item); {
	case item.Lock == "" || refusal != wire.Accepted:
	case e.Side == wire.Reply && item.Until > 0:
		if !e.Forged {
			s.grant(truth, item.Next, Span{Lane: lane, From: seconds(e.At), To: seconds(item.Until)})
		}
		if until := item.Until + e.Action.Shift; (e.Forged || e.Action.Shift != 0) && e.Reaches() {
			s.grant(shown, item.Next, Span{Lane: lane, From: seconds(e.At), To: seconds(max(until, e.At)), Label: "shown until " + units.Seconds(until)})
		}
	case e.Side == wire.Request && (e.Op == wire.Settle || e.Outcome == wire.Release):
		s.release(shown, e.At)
		if e.Reaches() {
			s.release(truth, e.At)
		}
	}
}

// grant begins a span of a lock where the one before it ends.
func (s *spanner) grant(held heldLock, next string, span Span) {
	if i, ok := s.locks[held]; ok && s.spans[i].To > span.From {
		s.spans[i].To = span.From
	}
	if span.Kind = held.kind; next != "" {
		held.lock = next
	}
	s.locks[held], s.spans = len(s.spans), append(s.spans, span)
}

func (s *spanner) release(held heldLock, at time.Duration) {
	if i, ok := s.locks[held]; ok {
		s.spans[i].To = min(s.spans[i].To, seconds(at))
	}
}

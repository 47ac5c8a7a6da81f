// Package timeline boils a trace down to what report.html draws. Its times are in seconds.
package timeline

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/wire"
)

// maxText is how many characters of a label or a description are drawn.
const maxText = 300

// margin leaves room after the last event, for the spans that outlast it.
const margin = 1.15

// Timeline is the drawing of one run.
type Timeline struct {
	End float64 `json:"end"`
	// Total is how many events the trace has, and Density how many in each Step.
	Total   int     `json:"total"`
	Step    float64 `json:"step"`
	Density []int   `json:"density"`
	Lanes   []Lane  `json:"lanes"`
	Events  []Point `json:"events"`
	Spans   []Span  `json:"spans"`
	Marks   []Mark  `json:"marks"`
	// Log holds some of the LogTotal lines that the clients printed.
	Log      []LogLine `json:"log"`
	LogTotal int       `json:"logTotal"`
}

// Point is an event.
type Point struct {
	Seq    uint64  `json:"seq"`
	At     float64 `json:"at"`
	Client int     `json:"client"`
	Lanes  []int   `json:"lanes"`
	Shape  string  `json:"shape"`
	Text   string  `json:"text"`
	Fault  string  `json:"fault,omitzero"`
	// Proof says that a finding names it.
	Proof bool `json:"proof,omitzero"`
}

// Mark is a moment of a finding that has no event.
type Mark struct {
	At   float64 `json:"at"`
	Text string  `json:"text"`
}

// Read streams a run's trace, and keeps about limit of its events, beside those
// around its findings.
func Read(path string, run report.Run, limit int) (*Timeline, error) {
	t, proof := &Timeline{Marks: []Mark{}, Events: []Point{}, Lanes: []Lane{}, Log: []LogLine{}}, map[uint64]bool{}
	var moments []time.Duration // of the findings
	for _, a := range run.Assertions {
		for _, f := range a.Findings {
			for _, seq := range f.Events {
				proof[seq] = true
			}
			for _, mark := range f.Marks {
				t.Marks = append(t.Marks, Mark{seconds(mark.At), text(mark.Text)})
				moments = append(moments, mark.At)
			}
		}
	}
	s := newSample(limit, proof)
	if _, err := trace.Each(path, s.observe); err != nil {
		return nil, err
	}
	t.End, t.Total, t.Step, t.Density = margin*seconds(max(s.end, time.Millisecond)), s.total, s.step.Seconds(), append(s.bins, 0)
	events := s.events()
	t.addLogs(filepath.Dir(path), events, proof, moments, s.quota)
	t.draw(events, proof, s.end)
	return t, nil
}

// addLogs shares limit among the logs of the clients that were started.
func (t *Timeline) addLogs(dir string, events []report.Brief, proof map[uint64]bool, moments []time.Duration, limit int) {
	var clients []int
	for i := range events {
		e := &events[i]
		if proof[e.Seq] {
			moments = append(moments, e.At)
		}
		if e.Kind == wire.Started && !slices.Contains(clients, e.Client) {
			clients = append(clients, e.Client)
		}
	}
	for _, client := range clients {
		lines, total := readLog(dir, client, max(limit/len(clients), 2*nearProof), moments)
		t.Log, t.LogTotal = append(t.Log, lines...), t.LogTotal+total
	}
	for _, line := range t.Log {
		t.End = max(t.End, line.At)
	}
}

func (t *Timeline) draw(events []report.Brief, proof map[uint64]bool, end time.Duration) {
	l := newLayout(events, t.Log, proof)
	for i, line := range t.Log {
		t.Log[i].Lane = l.index[Lane{line.Client, logLabel}]
	}
	for _, lane := range l.lanes {
		t.Lanes = append(t.Lanes, Lane{lane.Client, text(lane.Label)})
	}
	for i := range events {
		e := &events[i].Event
		p := Point{
			Seq: e.Seq, At: seconds(e.At), Client: e.Client, Shape: shape(e), Proof: proof[e.Seq],
			Text: text(events[i].Describe()), Fault: text(strings.Join(e.Faults, ", ")),
		}
		for _, item := range items(e) {
			p.Lanes = append(p.Lanes, l.laneOf(e, &item))
		}
		p.Lanes = slices.Compact(p.Lanes)
		t.Events = append(t.Events, p)
	}
	t.Spans = spansOf(events, l, end)
}

var troubles = []wire.Kind{wire.Broken, wire.Blind, wire.Gap, wire.Unanswered}

func shape(e *wire.Event) string {
	switch {
	case len(e.Faults) > 0 || e.Kind == wire.Signalled:
		return "fault"
	case e.Refused() || e.Status != "" || e.Kind == wire.Call && e.Code != "" || slices.Contains(troubles, e.Kind):
		return "error"
	case e.Kind != wire.Traffic:
		return "report"
	case e.Op == wire.Deliver:
		return "deliver"
	default:
		return cmp.Or(e.Side, wire.Request).String()
	}
}

func seconds(d time.Duration) float64 { return math.Round(max(d, 0).Seconds()*1e6) / 1e6 }

func text(raw string) string {
	if runes := []rune(raw); len(runes) > maxText {
		raw = string(runes[:maxText]) + "…"
	}
	return terminal.Text(strings.TrimSpace(raw))
}

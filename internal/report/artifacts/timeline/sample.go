package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// nearProof is how many events are kept on each side of one that a finding names.
	nearProof = 10
	maxBins   = 400
)

// sample keeps what is worth drawing of a trace of any length: all of a short one,
// and of a long one its start, its end, its first faults and errors, and the
// events around each finding.
type sample struct {
	quota   int // for each of head and notable; tail has twice as much
	near    map[uint64]bool
	kept    []report.Brief
	notable int
	tail    []report.Brief // a ring
	total   int
	end     time.Duration
	// bins counts all the events, in stretches of step.
	bins []int
	step time.Duration
}

func newSample(limit int, proof map[uint64]bool) *sample {
	s := &sample{quota: max(limit/4, 25), near: map[uint64]bool{}, step: time.Millisecond}
	for seq := range proof {
		for i := range uint64(2*nearProof + 1) {
			s.near[seq-nearProof+i] = true
		}
	}
	return s
}

func (s *sample) observe(e *wire.Event) {
	s.count(e.At)
	switch {
	case s.total <= s.quota || s.near[e.Seq]:
		s.kept = appendBrief(s.kept, e)
	case s.notable < s.quota && trace.Notable(e):
		s.notable++
		s.kept = appendBrief(s.kept, e)
	case len(s.tail) < 2*s.quota:
		s.tail = appendBrief(s.tail, e)
	default:
		s.tail[s.total%len(s.tail)].Set(e)
	}
}

func appendBrief(briefs []report.Brief, e *wire.Event) []report.Brief {
	var b report.Brief
	b.Set(e)
	return append(briefs, b)
}

func (s *sample) count(at time.Duration) {
	at = max(at, 0)
	s.total, s.end = s.total+1, max(s.end, at)
	for at/s.step >= maxBins {
		halved := make([]int, (len(s.bins)+1)/2)
		for i, n := range s.bins {
			halved[i/2] += n
		}
		s.bins, s.step = halved, 2*s.step
	}
	for int(at/s.step) >= len(s.bins) {
		s.bins = append(s.bins, 0)
	}
	s.bins[at/s.step]++
}

func (s *sample) events() []report.Brief {
	events := slices.Concat(s.kept, s.tail)
	slices.SortFunc(events, func(a, b report.Brief) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
}

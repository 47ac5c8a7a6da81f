package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

const (
	// nearProof is how many events are kept on each side of one that a finding names.
	nearProof = 10
	// maxItems is how many of an event's items get a lane.
	maxItems = 16
	maxBins  = 400
)

// sample keeps what is worth drawing of a trace of any length: all of a short one,
// and of a long one its start, its end, its first faults and errors, and the
// events around each finding.
type sample struct {
	quota   int // for each of head and notable; tail has twice as much
	near    map[uint64]bool
	kept    []wire.Event
	notable int
	tail    []wire.Event // a ring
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
	notable := s.notable < s.quota && (len(e.Faults) > 0 || e.Refused() || e.Kind != wire.Traffic && e.Kind != wire.Call)
	switch {
	case s.total <= s.quota || s.near[e.Seq]:
		s.kept = append(s.kept, *e)
	case notable:
		s.notable++
		s.kept = append(s.kept, *e)
	case len(s.tail) < 2*s.quota:
		s.tail = append(s.tail, *e)
	default:
		s.tail[s.total%len(s.tail)] = *e
	}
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

func (s *sample) events() []wire.Event {
	events := slices.Concat(s.kept, s.tail)
	slices.SortFunc(events, func(a, b wire.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
}

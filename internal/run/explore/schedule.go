package explore

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/skewproxy/skewproxy/wire"
)

const (
	// maxCombined is how many faults one run tries, once each has been tried alone.
	maxCombined = 3
	// firstNth and laterNth are how far into a kind of operation a fault may fire,
	// in the first round and in later ones.
	firstNth, laterNth = 2, 10
)

// schedule chooses the faults of each run, from a seed. A round tries every fault
// once. In the first round each is alone, and later rounds combine them. It is safe
// for concurrent use.
type schedule struct {
	mu      sync.Mutex
	rng     *rand.Rand
	menu    []fault
	waiting []fault // what is left of this round
	round   int
	// fired holds the faults that have fired, with whether a run in which they did was judged.
	fired map[fault]bool
}

func newSchedule(menu []fault, seed uint64) *schedule {
	return &schedule{rng: rand.New(rand.NewPCG(seed, 0)), menu: menu, fired: map[fault]bool{}}
}

// kind returns the fault as the menu has it.
func (f fault) kind() fault {
	f.Match.Nth = 1
	return f
}

// early reports whether the fault fires while a client is getting ready to work.
func (f fault) early() bool {
	return slices.Contains([]wire.Op{wire.Other, wire.Connect, wire.Auth, wire.List, wire.Subscribe}, f.site.op)
}

// rank puts first what is likeliest in production: trouble with the operations of
// steady work, and above all errors and outages. Then come lost replies, which take
// a timeout to get over.
func (f fault) rank() int {
	switch {
	case f.early() && f.Type != "edit":
		return 3
	case f.Type == "error" || f.Type == "outage" || f.Type == "detach":
		return 0
	case f.Type == "drop":
		return 1
	default:
		return 2
	}
}

// next returns faults on different kinds of operation, or none when the menu is empty.
func (s *schedule) next() (chosen []fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		s.beginRound()
	}
	size := maxCombined
	if s.round == 1 {
		size = 1
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(f fault) bool {
		if len(chosen) == size || slices.ContainsFunc(chosen, func(other fault) bool { return f.site == other.site }) {
			return false
		}
		chosen = append(chosen, f)
		return true
	})
	return chosen
}

func (s *schedule) beginRound() {
	s.round++
	s.waiting = slices.Clone(s.menu)
	s.rng.Shuffle(len(s.waiting), func(i, j int) { s.waiting[i], s.waiting[j] = s.waiting[j], s.waiting[i] })
	reach := laterNth
	if s.round == 1 {
		reach = firstNth
		slices.SortStableFunc(s.waiting, func(a, b fault) int { return a.rank() - b.rank() })
	}
	// Counts vary from run to run, and a fault that misses costs a whole duration. So stay in the first half.
	for i := range s.waiting {
		s.waiting[i].Match.Nth = 1 + s.rng.IntN(min(reach, (s.waiting[i].chance+1)/2))
	}
}

// tried notes whether a fault fired. One that missed a later operation is tried at once on
// the first. One that has never fired, and missed even that when it was alone, is dropped.
func (s *schedule) tried(f fault, fired, judged, alone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := f.kind()
	switch judgedBefore, firedBefore := s.fired[kind]; {
	case fired:
		s.fired[kind] = judged || judgedBefore
	case !alone || firedBefore || !slices.Contains(s.menu, kind):
	case f != kind:
		s.waiting = slices.Insert(s.waiting, 0, kind)
	default:
		s.remove([]fault{f})
	}
}

// retire takes faults out for good, so that they hide no others.
func (s *schedule) retire(faults []fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(faults)
}

func (s *schedule) remove(faults []fault) {
	among := func(f fault) bool {
		return slices.ContainsFunc(faults, func(other fault) bool { return other.kind() == f.kind() })
	}
	s.menu, s.waiting = slices.DeleteFunc(s.menu, among), slices.DeleteFunc(s.waiting, among)
}

func (s *schedule) retired(f fault) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.Contains(s.menu, f.kind())
}

// coverage returns how many different faults have fired in a run that was judged.
func (s *schedule) coverage() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, judged := range s.fired {
		if judged {
			n++
		}
	}
	return n
}

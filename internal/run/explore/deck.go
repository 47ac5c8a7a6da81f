package explore

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/skewproxy/skewproxy/wire"
)

const (
	// handSize is how many faults one run tries.
	handSize = 3
	// firstNth and laterNth are how far into a kind of operation a fault may strike,
	// the first time that it is dealt and later.
	firstNth, laterNth = 2, 10
)

// deck deals seeded combinations of faults, each fault once before any comes again.
// It is safe for concurrent use.
type deck struct {
	mu      sync.Mutex
	rng     *rand.Rand
	menu    []fault
	pile    []fault
	shuffle int
	// fired holds the faults that have fired, and retried those dealt again for not firing.
	fired, retried map[fault]bool
}

func newDeck(menu []fault, seed uint64) *deck {
	return &deck{rng: rand.New(rand.NewPCG(seed, 0)), menu: menu, fired: map[fault]bool{}, retried: map[fault]bool{}}
}

// kind returns the fault as the menu has it.
func (f fault) kind() fault {
	f.Match.Nth = 1
	return f
}

// early reports whether the fault strikes while a client is getting ready to work.
func (f fault) early() bool {
	return slices.Contains([]wire.Op{wire.Other, wire.Connect, wire.Auth, wire.List, wire.Subscribe}, f.site.op)
}

// rank puts first what is likeliest in production: trouble with the operations
// of steady work, and above all errors and lost replies.
func (f fault) rank() int {
	switch {
	case f.early():
		return 2
	case f.Type == "error" || f.Type == "drop":
		return 0
	default:
		return 1
	}
}

// clashes reports whether two faults should not share a run. In the first pass an
// early fault is kept from the others, since it may keep them from firing.
func (d *deck) clashes(a, b fault) bool {
	return a.site == b.site || d.shuffle == 1 && a.early() != b.early()
}

// deal returns faults on different kinds of operation, or none when the menu is empty.
func (d *deck) deal() (hand []fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.pile) == 0 {
		d.reshuffle()
	}
	d.pile = slices.DeleteFunc(d.pile, func(f fault) bool {
		if len(hand) == handSize || slices.ContainsFunc(hand, func(other fault) bool { return d.clashes(f, other) }) {
			return false
		}
		hand = append(hand, f)
		return true
	})
	return hand
}

func (d *deck) reshuffle() {
	d.shuffle++
	d.pile = slices.Clone(d.menu)
	d.rng.Shuffle(len(d.pile), func(i, j int) { d.pile[i], d.pile[j] = d.pile[j], d.pile[i] })
	reach := laterNth
	if d.shuffle == 1 {
		reach = firstNth
		slices.SortStableFunc(d.pile, func(a, b fault) int { return a.rank() - b.rank() })
	}
	for i := range d.pile {
		d.pile[i].Match.Nth = 1 + d.rng.IntN(min(reach, d.pile[i].chance))
	}
}

// played notes whether a fault fired. One that did not gets one more early turn.
func (d *deck) played(f fault, fired bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f = f.kind(); fired {
		d.fired[f] = true
	} else if !d.retried[f] && slices.Contains(d.menu, f) {
		d.retried[f], d.pile = true, slices.Insert(d.pile, 0, f)
	}
}

// retire takes faults out for good, so that they hide no others.
func (d *deck) retire(faults []fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	among := func(f fault) bool {
		return slices.ContainsFunc(faults, func(other fault) bool { return other.kind() == f.kind() })
	}
	d.menu, d.pile = slices.DeleteFunc(d.menu, among), slices.DeleteFunc(d.pile, among)
}

func (d *deck) retired(f fault) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.Contains(d.menu, f.kind())
}

// coverage returns how many different faults have fired.
func (d *deck) coverage() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.fired)
}

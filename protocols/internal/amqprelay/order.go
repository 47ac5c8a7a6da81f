package amqprelay

import "slices"

// place is what a frame belongs to, in its sender's numbering: a link, a whole
// session or the whole connection. Order is kept by numbers, not by the links
// behind them, so that a reused handle can't overtake its last detach.
type place struct{ channel, handle int64 }

const whole = -1

var everywhere = place{whole, whole}

func (p place) session() place { return place{p.channel, whole} }

func (p place) holds(q place) bool { return p == q || p == q.session() || p == everywhere }

// rank says what a step waits for.
type rank uint8

const (
	loose   rank = iota // the fences around its place
	ordered             // those, and the ordered steps of its place
	fence               // everything within its place; and all that follows there waits for it
)

// step is something that a peer sent and that has yet to go on.
type step struct {
	place place
	rank  rank
	size  int
	// run sends it on. It returns false to be tried again after the next frame.
	run func() bool

	gated bool
	waits int     // its gate, and earlier steps
	next  []*step // the steps that wait for it
}

// order keeps one peer's steps in the order that the protocol needs, and no more.
type order struct {
	pending map[*step]struct{}
	last    [fence + 1]map[place]*step // the latest pending step of each rank and place
	ready   []*step
	size    int
}

// free reports whether a frame that is no fence may go on at once.
func (o *order) free(p place, r rank) bool {
	return len(o.pending) == 0 || o.ahead(p, r) == [4]*step{}
}

func (o *order) ahead(p place, r rank) [4]*step {
	fences := o.last[fence]
	steps := [4]*step{fences[everywhere], fences[p.session()], fences[p]}
	if r == ordered {
		steps[3] = o.last[ordered][p]
	}
	return steps
}

func (o *order) add(s *step) {
	if o.pending == nil {
		o.pending = map[*step]struct{}{}
		o.last[ordered], o.last[fence] = map[place]*step{}, map[place]*step{}
	}
	for _, earlier := range o.ahead(s.place, s.rank) {
		s.follow(earlier)
	}
	if s.rank == fence {
		for earlier := range o.pending {
			if s.place.holds(earlier.place) {
				s.follow(earlier)
			}
		}
	}
	if s.rank != loose {
		o.last[s.rank][s.place] = s
	}
	o.pending[s] = struct{}{}
	o.size += s.size
	if s.waits++; !s.gated {
		o.unblock(s)
	}
}

func (s *step) follow(earlier *step) {
	if earlier != nil {
		earlier.next = append(earlier.next, s)
		s.waits++
	}
}

func (o *order) unblock(s *step) {
	if s.waits--; s.waits == 0 {
		o.ready = append(o.ready, s)
	}
}

// open lets s past its gate.
func (o *order) open(s *step) {
	if s.gated {
		s.gated = false
		o.unblock(s)
	}
}

// openGates opens every gate within p.
func (o *order) openGates(p place) {
	for s := range o.pending {
		if p.holds(s.place) {
			o.open(s)
		}
	}
}

// advance runs the steps that are ready, and reports whether any finished.
func (o *order) advance() (progress bool) {
	stuck := 0
	for i := 0; i < len(o.ready); i++ {
		if s := o.ready[i]; s.run() {
			o.finish(s)
			progress = true
		} else {
			o.ready[stuck] = s
			stuck++
		}
	}
	o.ready = slices.Delete(o.ready, stuck, len(o.ready))
	return progress
}

func (o *order) finish(s *step) {
	delete(o.pending, s)
	o.size -= s.size
	if o.last[s.rank][s.place] == s {
		delete(o.last[s.rank], s.place)
	}
	for _, later := range s.next {
		o.unblock(later)
	}
}

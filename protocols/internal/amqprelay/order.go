package amqprelay

import "slices"

// place is what a frame belongs to: a link, a whole session or the whole connection. It uses
// the sender's channel and handle numbers, and not the link itself. That way an attach that
// reuses a handle can't overtake the handle's last detach.
type place struct{ channel, handle int64 }

// whole stands for every channel, or every handle.
const whole = -1

var everywhere = place{whole, whole}

func (p place) session() place { return place{p.channel, whole} }

// contains reports whether q is p, or is within p.
func (p place) contains(q place) bool { return p == q || p == q.session() || p == everywhere }

// ordering says which earlier steps a step waits for.
type ordering uint8

const (
	unordered ordering = iota // barriers of its own place, its session or the connection
	ordered                   // those barriers, and the ordered steps of its place
	barrier                   // every step within its place; all later steps there wait for it in turn
)

// step is something that a peer sent and that has yet to be forwarded.
type step struct {
	place    place
	ordering ordering
	size     int
	// run forwards it. It returns false to be tried again after the next frame.
	run func() bool

	gated bool
	waits int     // how many things it still waits for: its gate, and earlier steps
	next  []*step // the steps that wait for it
}

// order holds one peer's pending steps. A step waits only for the earlier steps that the
// protocol requires, so a delay on one link does not hold up the others.
type order struct {
	pending map[*step]struct{}
	last    [barrier + 1]map[place]*step // the latest pending step of each ordering and place
	ready   []*step
	size    int
}

// mayPass reports whether a frame can be forwarded at once. r must not be barrier.
func (o *order) mayPass(p place, r ordering) bool {
	return len(o.pending) == 0 || o.blockers(p, r) == [4]*step{}
}

// blockers returns the pending steps that a new step at p must directly follow. Some may be nil.
func (o *order) blockers(p place, r ordering) [4]*step {
	barriers := o.last[barrier]
	steps := [4]*step{barriers[everywhere], barriers[p.session()], barriers[p]}
	if r == ordered {
		steps[3] = o.last[ordered][p]
	}
	return steps
}

func (o *order) add(s *step) {
	if o.pending == nil {
		o.pending = map[*step]struct{}{}
		o.last[ordered], o.last[barrier] = map[place]*step{}, map[place]*step{}
	}
	for _, earlier := range o.blockers(s.place, s.ordering) {
		s.follow(earlier)
	}
	if s.ordering == barrier {
		for earlier := range o.pending {
			if s.place.contains(earlier.place) {
				s.follow(earlier)
			}
		}
	}
	if s.ordering != unordered {
		o.last[s.ordering][s.place] = s
	}
	o.pending[s] = struct{}{}
	o.size += s.size
	s.waits++
	if !s.gated {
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
	s.waits--
	if s.waits == 0 {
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
		if p.contains(s.place) {
			o.open(s)
		}
	}
}

// advance runs the steps that are ready, and reports whether any finished.
func (o *order) advance() (progress bool) {
	unfinished := 0
	for i := 0; i < len(o.ready); i++ {
		if s := o.ready[i]; s.run() {
			o.finish(s)
			progress = true
		} else {
			o.ready[unfinished] = s
			unfinished++
		}
	}
	o.ready = slices.Delete(o.ready, unfinished, len(o.ready))
	return progress
}

func (o *order) finish(s *step) {
	delete(o.pending, s)
	o.size -= s.size
	if o.last[s.ordering][s.place] == s {
		delete(o.last[s.ordering], s.place)
	}
	for _, later := range s.next {
		o.unblock(later)
	}
}

package amqprelay_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// world is two strict peers with the relay between them, and two links each way.
type world struct {
	*rig
	t     *rapid.T
	rng   *rand.Rand
	peers [2]*strictPeer
	notes []*note
	gates []chan struct{}
}

func newWorld(t *rapid.T, r *rig, window *rapid.Generator[uint32], interleave bool) *world {
	w := &world{rig: r, t: t, rng: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "schedule"), 0))}
	for side, name := range []string{"client", "broker"} {
		p := &strictPeer{
			t: t, name: name, channel: uint16(3 * side), theirs: map[uint32]*strictLink{}, interleave: interleave,
			window: window.Draw(t, "window"), nextOut: anyStart(t), nextID: anyStart(t),
			unsettledOut: map[uint32]*note{}, toSettle: map[uint32]*note{},
			settleSecond: side == 0 && interleave && rapid.Bool().Draw(t, "settle second"),
		}
		for i := range 4 {
			l := &strictLink{name: fmt.Sprint("link", i), handle: uint32((i + side) % 4), sends: i%2 == side}
			l.size, l.count = rapid.Uint32Range(1, 4).Draw(t, "credit"), anyStart(t)
			if p.links = append(p.links, l); l.sends {
				w.fill(l)
			}
		}
		w.peers[side] = p
	}
	w.peers[0].greet(amqp.Value{})
	w.flush(0)
	w.peers[1].greet(amqp.Ushort(0))
	w.flush(1)
	w.listen(0)
	w.listen(1)
	return w
}

func (w *world) fill(l *strictLink) {
	for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 10, 470, 1500}), 0, 8).Draw(w.t, "sizes") {
		n := &note{id: fmt.Sprint("m", len(w.notes)), link: l, settled: w.rng.IntN(5) == 0}
		n.payload = encode(n.id, size)
		l.queue, w.notes = append(l.queue, n), append(w.notes, n)
	}
}

func (w *world) streamOf(side int) *stream { return []*stream{w.stream, w.broker}[side] }

// say gives the relay the next n bytes that a peer has written.
func (w *world) say(side, n int) bool {
	p := w.peers[side]
	n = min(n, len(p.outbox))
	chunk := p.outbox[:n:n]
	p.outbox, p.sent = p.outbox[n:], append(p.sent, chunk...)
	w.streamOf(side).send(chunk)
	return n > 0
}

func (w *world) flush(side int) bool { return w.say(side, len(w.peers[side].outbox)) }

func (w *world) listen(side int) bool {
	b := w.streamOf(side).take()
	w.peers[side].read(b)
	return len(b) > 0
}

func (w *world) release(i int) bool {
	if len(w.gates) == 0 {
		return false
	}
	i %= len(w.gates)
	close(w.gates[i])
	w.gates = slices.Delete(w.gates, i, i+1)
	synctest.Wait()
	return true
}

// run lets things happen in any order for a while, and then all of them until nothing more can.
func (w *world) run() {
	for range 400 {
		side := w.rng.IntN(2)
		switch p, l := w.peers[side], w.peers[side].links[w.rng.IntN(4)]; w.rng.IntN(16) {
		case 0:
			p.settle()
		case 1:
			p.drain(l)
		case 2:
			w.release(w.rng.IntN(100))
		case 3, 4:
			w.say(side, 1+w.rng.IntN(12))
		case 5, 6, 7:
			w.say(side, 1+w.rng.IntN(1500))
		case 8, 9, 10:
			w.listen(side)
			p.reopen()
		default:
			p.work(l)
		}
	}
	for busy := true; busy; {
		busy = w.release(0)
		for side, p := range w.peers {
			steps := []bool{w.listen(side), p.reopen(), p.settle()}
			for _, l := range p.links {
				steps = append(steps, p.work(l))
			}
			busy = w.flush(side) || busy || slices.Contains(steps, true)
		}
	}
	if w.blind != "" {
		w.t.Fatalf("the relay gave up: %s", w.blind)
	}
}

func TestWithNoFaultTheBytesOutEqualTheBytesIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			// For a digest a delivery is collected, so frames that came within it would overtake it.
			needs, window, interleave := wire.Feature(0), rapid.Uint32Range(1, 9), true
			if rapid.Bool().Draw(t, "digests") {
				needs, window, interleave = wire.Digests, rapid.Just[uint32](1000), false
			}
			r := newRig(needs, nil)
			defer r.stop()
			w := newWorld(t, r, window, interleave)
			w.run()
			w.verify()
			for side, p := range w.peers {
				if !bytes.Equal(p.sent, w.peers[1-side].received) {
					t.Errorf("the %s's bytes were changed", p.name)
				}
			}
		})
	})
}

func TestUnderAnyFaultsBothPeersStayConsistentAndNeitherStalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(rapid.SampledFrom([]wire.Feature{0, wire.Digests}).Draw(t, "needs"), nil)
			defer r.stop()
			w := newWorld(t, r, rapid.Uint32Range(1, 9), true)
			verbs := []wire.Verb{wire.Pass, wire.Drop, wire.Fake, wire.Refuse, wire.Throttle, wire.Duplicate}
			rarity, detaching := rapid.IntRange(1, 6).Draw(t, "rarity"), rapid.Bool().Draw(t, "detaching")
			r.decide = func(e *wire.Event) {
				if verb := verbs[w.rng.IntN(len(verbs))]; e.Op != wire.Drain && e.Can.Has(verb.Ability()) && w.rng.IntN(rarity) == 0 {
					e.Action.Verb = verb
				}
				if detaching && e.Can.Has(wire.CanDetach) && w.rng.IntN(25) == 0 {
					e.Action.Verb, e.Action.Scope = wire.Detach, []wire.Scope{0, 0, 0, wire.ScopeSession}[w.rng.IntN(4)]
				}
				if e.Can.Has(wire.CanDelay) && w.rng.IntN(rarity+1) == 0 {
					w.gates = append(w.gates, make(chan struct{}))
					e.Action.Held, e.Action.Gate = true, w.gates[len(w.gates)-1]
				}
			}
			w.run()
			w.verify()
		})
	})
}

// verify requires that on each link which is still there every message was sent,
// and that what arrived and how it was settled is what the events say.
func (w *world) verify() {
	if w.peers[0].ended != w.peers[1].ended {
		w.t.Fatal("only one peer's session was ended")
	}
	for i := range 4 {
		from, to := w.peers[i%2].links[i], w.peers[1-i%2].links[i]
		if from.detached != to.detached {
			w.t.Fatalf("%s was detached at one end only", from.name)
		}
		if from.detached || w.peers[0].ended {
			continue
		}
		if len(from.queue) > 0 || from.current != nil || to.draining {
			w.t.Fatalf("%s stalled with %d messages to go; draining: %t", from.name, len(from.queue), to.draining)
		}
		var want []string
		for _, n := range w.notes {
			if n.link != from {
				continue
			}
			copies, state := w.fate(n)
			if want = append(want, slices.Repeat([]string{n.id}, copies)...); n.state != state {
				w.t.Fatalf("%s was settled as %s, want %s", n.id, n.state, state)
			}
		}
		if !slices.Equal(to.got, want) {
			w.t.Fatalf("%s carried %v, want %v", from.name, to.got, want)
		}
	}
}

// fate reads from the events how often n arrived, and what its sender was told.
func (w *world) fate(n *note) (copies int, state amqp.Kind) {
	var about []wire.Event // the transfer, then what the receiver or the relay said of it
	for _, e := range w.events {
		if len(e.Items) == 1 && e.Items[0].Message == n.id && (e.Op != wire.Settle || e.Side == wire.Request) {
			about = append(about, e)
		}
	}
	if about[0].Reaches() {
		copies++
	}
	if about[0].Action.Verb == wire.Duplicate {
		copies++
	}
	switch last := about[len(about)-1]; {
	case n.settled || !last.Reaches():
		return copies, amqp.Unknown
	case last.Refused():
		return copies, amqp.Rejected
	}
	return copies, amqp.Accepted
}

// Package engine is the centre of a run. It puts events in one order, lets the
// faults act on each, and hands it to the assertions and the trace.
package engine

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// Engine is safe for concurrent use.
type Engine struct {
	about report.About
	start time.Time
	salt  [16]byte
	seed  [8]byte
	needs atomic.Uint32
	conns atomic.Uint64

	mu        sync.Mutex
	store     trace.Store
	panel     judge.Panel
	seq       uint64
	faults    []*armed
	listeners []*listener
	held      map[uint64]*heldEvent // by the Seq of the event
	stopping  bool                  // no fault fires any more
	finished  bool                  // nothing is recorded any more

	history *trace.Window // the latest events, if they are kept
	floor   uint64        // the history starts after this event
	ticked  time.Duration // when skewproxy was last seen to run, or 0 if nobody watches that
	silent  uint64        // the request that the last Unanswered event named
	// lastBounded is the last event that a fault with an end fired on, and
	// busyUntil when the last outage, pause or alarm ends.
	lastBounded moment
	busyUntil   time.Duration

	// dying holds the clients that a fault is killing or stopping. It lasts until they have exited.
	dying map[int]bool

	ids idFinder
}

// moment is an event's place in the run.
type moment struct {
	seq uint64
	at  time.Duration
}

type listener struct{ notify func(*wire.Event) }

// New starts a run's clock.
func New(about report.About, store trace.Store) *Engine {
	g := &Engine{about: about, start: time.Now(), store: store, held: map[uint64]*heldEvent{}, dying: map[int]bool{}}
	g.history, _ = store.(*trace.Window)
	_, _ = rand.Read(g.salt[:]) // it never fails
	_, _ = rand.Read(g.seed[:])
	return g
}

// Now is the time since the start of the run.
func (g *Engine) Now() time.Duration { return time.Since(g.start) }

// NextConn returns a number, from 1, that no other connection of the run has.
func (g *Engine) NextConn() uint64 { return g.conns.Add(1) }

// Needs lists what the assertions and the faults need of the protocols.
func (g *Engine) Needs() wire.Feature { return wire.Feature(g.needs.Load()) }

// Digest hashes parts with a salt that is never stored, so a short body can't be guessed from it.
func (g *Engine) Digest(parts ...[]byte) string {
	h := sha256.New()
	h.Write(g.salt[:])
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > longBody {
		h.Write(g.shorten(parts))
	} else {
		for _, part := range parts {
			h.Write(part)
		}
	}
	var sum [sha256.Size]byte
	digest := hex.EncodeToString(h.Sum(sum[:0])[:8])
	g.ids.search(digest, parts)
	return digest
}

// longBody is the size above which SHA-256 of a whole body would cost more than relaying it.
const longBody = 1 << 10

// shorten stands for a long body with a fast hash, whose seed is never stored either.
func (g *Engine) shorten(parts [][]byte) []byte {
	fast := xxhash.NewWithSeed(binary.LittleEndian.Uint64(g.seed[:]))
	for _, part := range parts {
		_, _ = fast.Write(part) // it never fails
	}
	return fast.Sum(nil)
}

// Observe gives e its Seq and At, lets the faults set its Action, and records it.
func (g *Engine) Observe(e *wire.Event) {
	lost := e.Action.Verb == wire.Drop
	e.Faults = nil
	if !e.Along {
		e.Action = wire.Action{}
	}
	g.ids.mark(e)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stamp(e)
	switch {
	case lost:
		e.Action.Verb = wire.Drop
	case e.Kind == wire.Traffic && !g.stopping:
		g.applyFaults(e)
	case e.Kind == wire.Stopping:
		g.stopping = true
	case e.Kind == wire.Exited && g.dying[e.Client]:
		delete(g.dying, e.Client)
		g.lastBounded = moment{e.Seq, e.At}
	}
	// An event that travels in a held message is released with that message.
	var along *heldEvent
	if e.Along && e.Action.Kept() && g.held[e.Seq] == nil {
		along = g.holdBack(e)
	}
	g.record(e)
	if along != nil {
		along.endWait()
	}
	if e.Kind == wire.Stopping {
		g.releaseAll()
	}
}

func (g *Engine) stamp(e *wire.Event) {
	e.At = g.now()
	g.seq++
	e.Seq = g.seq
}

func (g *Engine) record(e *wire.Event) {
	if g.finished {
		return
	}
	g.panel.Observe(e)
	e.Origin = nil // it is only lent to the assertions
	g.store.Event(e)
	if g.history != nil && g.store != trace.Store(g.history) {
		g.history.Event(e)
	}
	for _, l := range g.listeners {
		l.notify(e)
	}
}

// Listen calls notify with every later event, until stop is called. notify runs with
// the engine locked: it must be quick, call no method of the engine but Now, and
// copy what it keeps.
func (g *Engine) Listen(notify func(*wire.Event)) (stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.listen(notify)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.unlisten(l)
	}
}

func (g *Engine) listen(notify func(*wire.Event)) *listener {
	l := &listener{notify}
	g.listeners = append(g.listeners, l)
	return l
}

func (g *Engine) unlisten(l *listener) {
	g.listeners = slices.DeleteFunc(g.listeners, func(other *listener) bool { return other == l })
}

// Reset starts every assertion and every fault's counts again, and releases the held
// events. It returns Setup events for the messages that were put in and are left.
func (g *Engine) Reset() []wire.Event {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseAll()
	g.store.Note(trace.Note{Reset: true})
	clear(g.dying)
	remainder := g.panel.Account().Remainder()
	g.panel.Reset()
	g.stopping, g.floor, g.lastBounded = g.finished, g.seq, moment{}
	for i, f := range g.faults {
		g.faults[i] = g.arm(f.FaultSpec)
	}
	return remainder
}

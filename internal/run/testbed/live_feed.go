package testbed

import (
	"slices"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

// Feed hands out a window of past events and then the live ones, with no gap between.
type Feed struct {
	now func() time.Duration

	mu          sync.Mutex
	window      *trace.Window
	shared      bool   // the window is the stage's store, which the engine fills
	floor, last uint64 // the events that it offers are those after floor, up to last
	followers   map[*func(*wire.Event)]bool
}

func newFeed(s *Stage) *Feed {
	f := &Feed{now: s.Engine.Now, followers: map[*func(*wire.Event)]bool{}}
	if f.window, f.shared = s.Store.(*trace.Window); !f.shared {
		f.window = new(trace.Window)
	}
	f.last = s.Engine.Verdict(nil).Events
	s.Engine.Listen(f.hear)
	return f
}

func (f *Feed) hear(e *wire.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last = e.Seq; !f.shared {
		f.window.Event(e)
	}
	for visit := range f.followers {
		(*visit)(e)
	}
}

func (f *Feed) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.floor = f.last
}

// Follow calls visit with each event after since, past or future, until stop is
// called. All traffic waits for visit: it must be quick, and copy what it keeps.
func (f *Feed) Follow(since uint64, visit func(*wire.Event)) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.window.Since(max(since, f.floor)) {
		if e.Seq <= f.last {
			visit(&e)
		}
	}
	later := func(e *wire.Event) {
		if e.Seq > since {
			visit(e)
		}
	}
	f.followers[&later] = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.followers, &later)
	}
}

// Await follows a condition through the events after since, past or future. Once
// it is met, the channel has the last event that counted. Call stop in any case.
func (f *Feed) Await(c match.Condition, since uint64) (_ <-chan wire.Event, stop func()) {
	met, watch := make(chan wire.Event, 1), c.Start()
	var latest wire.Event
	var end time.Duration
	var sent bool
	check := func() {
		if !sent && f.now() >= end { // else a later event has put the end off
			sent = true
			met <- latest
		}
	}
	timer := time.AfterFunc(wire.Forever, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		check()
	})
	unfollow := f.Follow(since, func(e *wire.Event) {
		if at, moved := watch.Observe(e); moved {
			latest, end = *e, at
			latest.Items = slices.Clone(e.Items)
			timer.Reset(end - f.now())
			if c.Quiet == 0 {
				check()
			}
		}
	})
	return met, func() {
		unfollow()
		timer.Stop()
	}
}

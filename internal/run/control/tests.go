package control

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// maxTests is how many results are kept. Past it, the oldest pass makes room.
	maxTests = 10_000
	// maxTestName is the longest name that a test may have, in bytes.
	maxTestName = 500
)

// tests divides a server's life into tests, at its resets, and keeps the result of each.
type tests struct {
	mu    sync.Mutex // held for a whole reset
	ended []report.Run
	// name is that of the test under way, if it was given one. It began at the run
	// time since, and it is number count+1.
	name  string
	since time.Duration
	count int
	// traffic says that a client has done something since the last reset, other than hang up.
	traffic atomic.Bool
}

func (t *tests) hear(e *wire.Event) {
	if e.Kind == wire.Traffic && e.Side == wire.Request && e.Op != wire.Close {
		t.traffic.Store(true)
	}
}

type resetQuery struct {
	Test   string `yaml:"test"`
	Feed   bool   `yaml:"feed"`
	Forget bool   `yaml:"forget"`
}

// reset ends the test under way, and starts the next.
func (s *Server) reset(w http.ResponseWriter, r *http.Request) error {
	var q resetQuery
	if err := query(r, &q); err != nil {
		return err
	}
	if len(q.Test) > maxTestName {
		return badField("test", fmt.Sprintf("this is over the limit of %d bytes", maxTestName))
	}
	s.tests.mu.Lock()
	defer s.tests.mu.Unlock()
	if err := s.nextTest(context.WithoutCancel(r.Context()), q); err != nil {
		return refusal(http.StatusInternalServerError, "%v", err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) nextTest(ctx context.Context, q resetQuery) error {
	if !q.Forget && s.underWay() {
		s.live.Stop(ctx)
		run, err := s.live.Result()
		if err != nil {
			return err
		}
		s.tests.keep(run)
	}
	s.tests.traffic.Store(false)
	if err := cmp.Or(s.Proxies.Reset(), s.live.Reset()); err != nil {
		return err
	}
	s.tests.name, s.tests.since = q.Test, s.live.Engine.Now()
	if q.Feed {
		return s.live.Refill(ctx)
	}
	return nil
}

// underWay reports whether the time since the last reset is a test: it has a name, or a client did something.
func (s *Server) underWay() bool {
	return s.tests.name != "" || s.tests.traffic.Load()
}

func (t *tests) keep(run report.Run) {
	t.count++
	run.Case = &report.Case{Name: cmp.Or(t.name, fmt.Sprint("test ", t.count))}
	run.Duration -= t.since
	if len(t.ended) >= maxTests {
		// With no pass to drop, the verdict can only be worsened by a failure.
		at := slices.IndexFunc(t.ended, func(kept report.Run) bool { return kept.Verdict == assertions.Pass })
		if at < 0 && run.Verdict != assertions.Fail {
			return
		}
		t.ended = slices.Delete(t.ended, max(at, 0), max(at, 0)+1)
	}
	t.ended = append(t.ended, run)
}

// Results returns the result of every test, given that of the last. Call it once, when the server has stopped.
func (s *Server) Results(last report.Run) []report.Run {
	s.tests.mu.Lock()
	defer s.tests.mu.Unlock()
	switch {
	case len(s.tests.ended) == 0 && s.tests.name == "":
		return []report.Run{last}
	case s.underWay():
		s.tests.keep(last)
	}
	return s.tests.ended
}

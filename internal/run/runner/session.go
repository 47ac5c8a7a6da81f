package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/process"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
)

// session is a run in progress.
type session struct {
	Options
	bed     *testbed.Testbed
	dir     string
	clients []*client
	output  process.Tail
	logErr  error
	// stopping is closed once an exit is no longer the client's own doing.
	stopping  chan struct{}
	workspace *Workspace
	// checked is how the --verify command ended, once it has run.
	checked outcome
}

// play runs the clients to the end. It says why the run was cut short, if it
// was, or returns the error that kept it from beginning.
func (s *session) play(ctx context.Context) (cutShort string, err error) {
	sc, engine := s.bed.Scenario, s.bed.Engine
	if err := s.prepare(ctx); err != nil {
		return "", err
	}
	defer engine.Listen(s.carryOutSignal)()
	if s.Watch != nil {
		defer engine.Listen(s.Watch)()
	}
	defer func() { err = cmp.Or(err, s.stop(ctx, err == nil)) }()
	for _, start := range sc.Start {
		c := s.clients[start.Client]
		if c.after = start.After; start.When != nil {
			c.condition, _ = engine.Await(*start.When, 0)
		}
	}
	if cutShort, err = s.wait(ctx); err != nil || cutShort != "" {
		return cutShort, err
	}
	if i := slices.IndexFunc(s.clients, func(c *client) bool { return !c.started() }); i >= 0 {
		cutShort = fmt.Sprintf("Client %d never started: what it waited for did not happen.", i)
	}
	return cutShort, nil
}

func (s *session) prepare(ctx context.Context) error {
	sc := s.bed.Scenario
	if err := s.bed.Reach(ctx); err != nil {
		return err
	}
	for i := range sc.Clients {
		env, err := s.bed.Env(i)
		if err != nil {
			return err
		}
		s.clients = append(s.clients, &client{session: s, index: i, env: env, gone: make(chan struct{})})
	}
	return nil
}

// wait returns when the run is over: the clients have exited, or its time is up
// and the deadlines that were open then have been seen through.
func (s *session) wait(ctx context.Context) (cutShort string, err error) {
	limits := s.bed.Limits()
	limits.Lingers = s.Lingers
	limits.Over = func(run report.Run, ending bool) bool {
		if !ending {
			err = s.startDue()
		}
		if s.Progress != nil {
			s.Progress(run)
		}
		return err != nil || run.Driver != nil && run.Driver.Broken+run.Driver.Unsupported != "" || s.exited()
	}
	cutShort = s.bed.Await(ctx, limits)
	return cutShort, cmp.Or(err, s.bed.Err(), s.workspace.stuckFeed())
}

func (s *session) startDue() error {
	for _, c := range s.clients {
		if !c.started() && c.due() {
			if err := c.start(); err != nil {
				return fmt.Errorf("can't start the command: %w", err)
			}
		}
	}
	return nil
}

// exited reports whether every client has exited, or waits for traffic that can no longer come.
func (s *session) exited() bool {
	return !slices.ContainsFunc(s.clients, func(c *client) bool {
		if !c.started() {
			return c.condition == nil || len(c.condition) > 0
		}
		return !closed(c.gone)
	})
}

// stop ends the judging and then the clients, and runs the user's check if the run took its course.
func (s *session) stop(ctx context.Context, tookItsCourse bool) (err error) {
	for _, c := range s.clients {
		c.settle()
	}
	s.bed.Stop(ctx)
	close(s.stopping)
	verifying := s.Verify != "" && tookItsCourse
	if verifying {
		s.awaitQuiet(ctx)
	}
	var stopping sync.WaitGroup
	for _, c := range s.clients {
		stopping.Go(c.stop)
	}
	stopping.Wait()
	for _, c := range s.clients {
		if s.logErr = errors.Join(s.logErr, c.log.close()); c.err != nil {
			err = fmt.Errorf("can't start the command again: %w", c.err)
		}
	}
	if verifying && ctx.Err() == nil {
		s.verify(ctx)
	}
	return err
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Package skewtest runs a skewproxy scenario inside a Go test.
//
//	run := skewtest.Start(t, "kafka/marginal-throttle")
//	consume(run.Context(), run.Env("KAFKA_BOOTSTRAP_SERVERS"))
//
// When the test ends, it fails with the findings unless the verdict is a pass.
// Runs share nothing and set no environment variable, so tests may be parallel.
package skewtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// Run is a scenario that is ready for the test's clients. Its methods fail the
// test on a mistake, so call them from the test's goroutine; Context and the
// methods of Settings may be called from any.
type Run struct {
	// Settings are those of client 0.
	Settings

	t       testing.TB
	live    *testbed.Live
	clients []Settings
	ctx     context.Context
	finish  func() Result
	taken   bool // the test has taken the result into its own hands
}

// Result is how a run came out.
type Result struct {
	Verdict assertions.Verdict
	// Assertions holds each assertion's result, by name.
	Assertions map[string]assertions.Result
	// Text tells it as the command line would.
	Text string
}

// Start starts a scenario, which is a catalogue name or a file.
func Start(t testing.TB, name string, options ...Option) *Run {
	t.Helper()
	return start(t, options, func(o scenario.Overrides) (*scenario.Scenario, error) { return scenario.Load(name, o) })
}

// StartYAML starts a scenario that is given as text.
func StartYAML(t testing.TB, text string, options ...Option) *Run {
	t.Helper()
	return start(t, options, func(o scenario.Overrides) (*scenario.Scenario, error) {
		return scenario.Parse(scenario.Source{Name: t.Name(), Data: []byte(text)}, o)
	})
}

func start(t testing.TB, options []Option, load func(scenario.Overrides) (*scenario.Scenario, error)) *Run {
	t.Helper()
	c := config{seed: rand.Uint64N(1_000_000), Overrides: scenario.Overrides{Set: map[string]string{}}}
	for _, option := range options {
		option(&c)
	}
	r := &Run{t: t}
	sc, err := load(c.Overrides)
	r.must(err)
	if slices.ContainsFunc(sc.Setup, func(s brokers.Setup) bool { return s.Feed != "" }) {
		r.must(errors.New("setup.feed runs a command, which a Go test does not; publish from the test, or use body"))
	}
	log := zerolog.New(zerolog.ConsoleWriter{Out: t.Output(), NoColor: true, PartsExclude: []string{zerolog.TimestampFieldName}})
	r.live, err = testbed.OpenLive(t.Context(), sc, testbed.Options{
		IDPrefix: runner.IDPrefix(sc),
		Seed:     c.seed, Trace: c.trace, Log: log.Level(zerolog.WarnLevel), Repeat: fmt.Sprintf("add the option skewtest.Seed(%d)", c.seed),
	})
	r.must(err)
	if err := cmp.Or(r.live.Reach(t.Context()), r.readSettings()); err != nil {
		_, _ = r.live.Finish("") // err is the one to report
		r.must(err)
	}
	r.watch()
	t.Cleanup(r.cleanup)
	return r
}

// watch ends the context when the scenario's own limits end the judging.
func (r *Run) watch() {
	r.announce(wire.Started)
	ctx, endClients := context.WithCancel(context.Background())
	limited, endLimits := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var cutShort string
	watching.Go(func() {
		if why := r.live.Await(limited, r.live.Limits()); why != testbed.Interrupted {
			cutShort = why
			r.live.Stop(ctx)
			endClients()
		}
	})
	r.ctx = ctx
	r.finish = sync.OnceValue(func() Result {
		endLimits()
		watching.Wait()
		r.announce(wire.Done)
		_ = r.live.Conclude(context.Background()) // it fails only with its context
		endClients()
		return r.result(cutShort)
	})
}

// announce stands in for the clients' processes.
func (r *Run) announce(kind wire.Kind) {
	for client := range r.clients {
		r.live.Engine.Observe(&wire.Event{Kind: kind, Client: client, Embedded: kind == wire.Started})
	}
}

func (r *Run) result(cutShort string) Result {
	run, err := r.live.Finish(cutShort)
	if err != nil {
		r.t.Errorf("skewtest: %v", err)
	}
	var text strings.Builder
	terminal.New(&text).Run(run)
	result := Result{Verdict: run.Verdict, Text: text.String(), Assertions: map[string]assertions.Result{}}
	for _, a := range run.Assertions {
		own := assertions.Result{Verdict: a.Verdict, Reason: a.Reason}
		if a.Type == judge.Recovers {
			own.Recovery = run.Recovery
		}
		for _, f := range a.Findings {
			own.Findings = append(own.Findings, f.Finding)
		}
		result.Assertions[a.Name] = own
	}
	return result
}

func (r *Run) cleanup() {
	r.t.Helper()
	if !r.taken && !r.t.Skipped() {
		r.Check()
	}
	r.finish()
}

// Context ends when the judging does: at the client's recovery, at the scenario's
// duration, until or fail_fast, or when the run is checked. Give it to a client that runs until it is stopped.
func (r *Run) Context() context.Context { return r.ctx }

// Check ends the run, and fails the test unless it passed. The end of the test
// does the same, unless Check or Finish was called.
func (r *Run) Check() {
	r.t.Helper()
	if result := r.Finish(); result.Verdict == assertions.Pass {
		r.t.Log("\n" + result.Text)
	} else {
		r.t.Error("\n" + result.Text)
	}
}

// Finish ends the run and returns its result, for a test that expects something
// other than a pass. While a client is connected, it first waits for open deadlines.
func (r *Run) Finish() Result {
	r.taken = true
	return r.finish()
}

func (r *Run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("skewtest: %v", err)
	}
}

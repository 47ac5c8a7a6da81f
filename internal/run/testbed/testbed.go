// Package testbed sets a scenario up, short of its command: brokers, proxies,
// faults and assertions around one engine.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/proxy/certs"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// Options is what a testbed needs beyond its scenario.
type Options struct {
	Seed uint64
	// Repeat is the command that repeats the run.
	Repeat string
	// Trace is the trace file to write. With none, only a window of events is kept.
	Trace string
	// Pool shares costly brokers between runs. With none, the testbed has its own.
	Pool *brokers.Pool
	Log  zerolog.Logger
	// Workload is what the clients are asked to do, if they are drivers.
	Workload *driver.Workload
	// IDPrefix makes each message's id the prefix and a number, in place of m1, m2 and
	// so on. Events then say which ids a body carries.
	IDPrefix string
	// History keeps the latest events for Engine.Follow and Engine.Await, even with a Trace.
	History bool
}

// Testbed is a scenario that is ready for clients. It is safe for concurrent use.
type Testbed struct {
	Scenario *scenario.Scenario
	Engine   *engine.Engine
	Store    trace.Store

	options Options
	ownPool brokers.Pool
	run     int

	// assertions are the scenario's, with what it has without asking.
	assertions []judge.Spec
	feeder     feeder
	composed   atomic.Int64 // how many ids have been given out

	watching              sync.WaitGroup
	unwatch, unwatchUntil func()
	met                   atomic.Bool // the scenario's until is met
	stopping              sync.Mutex  // held while the judging is stopped, or started again
	stopped               atomic.Bool

	mu sync.Mutex
	// removed holds the tallies of removed faults, so that one which never fired still spoils a pass.
	removed []report.Fault
	proxies []*Proxy
	toxics  []scenario.Fault
	ca      *certs.Authority
	caDir   string
}

// Open starts and fills the brokers, then starts the clock and the proxies.
func Open(ctx context.Context, sc *scenario.Scenario, o Options) (*Testbed, error) {
	s := &Testbed{Scenario: sc, options: o, unwatch: func() {}, unwatchUntil: func() {}}
	s.feeder = feeder{bed: s, reserve: -1, sent: map[entityID]int{}}
	if o.Pool == nil {
		s.options.Pool = &s.ownPool
	}
	s.run = s.options.Pool.NextRun()
	if err := s.open(ctx); err != nil {
		s.Close()
		if s.Store != nil {
			_ = s.Store.Close() // err is the one to report
		}
		return nil, err
	}
	return s, nil
}

func (s *Testbed) open(ctx context.Context) (err error) {
	if s.assertions, err = judge.WithRecovery(s.Scenario.Assertions, impliesRecovery(s.Scenario), s.Scenario.Params); err != nil {
		return err
	}
	for _, spec := range s.Scenario.Proxies {
		p, err := s.prepare(ctx, spec)
		if err != nil {
			return err
		}
		s.proxies = append(s.proxies, p)
	}
	filled, err := s.fill(ctx)
	if err != nil {
		return err
	}
	if err := s.startEngine(); err != nil {
		return err
	}
	for _, f := range s.Scenario.Faults {
		if err := s.arm(f); err != nil {
			return err
		}
	}
	for _, spec := range s.assertions {
		if _, err := s.Engine.AddAssertion(spec); err != nil {
			return err
		}
	}
	s.Declare(s.Scenario.Declare)
	s.announceSetup(filled)
	for _, p := range s.proxies {
		if err := s.listen(p); err != nil {
			return err
		}
	}
	if err := s.produce(ctx, filled); err != nil {
		return err
	}
	s.watch()
	return nil
}

// impliesRecovery reports whether a scenario has messages to finish, or faults to recover from.
func impliesRecovery(sc *scenario.Scenario) bool {
	backlog := slices.ContainsFunc(sc.Setup, func(s brokers.Setup) bool { return s.Messages > 0 })
	return (backlog || len(sc.Faults) > 0) && slices.ContainsFunc(sc.Proxies, func(p scenario.Proxy) bool { return (&Proxy{Spec: p}).delivers() })
}

func (s *Testbed) startEngine() error {
	sc := s.Scenario
	about := report.About{Scenario: sc.Name, Summary: sc.Summary, Seed: s.options.Seed, Repeat: s.options.Repeat, Started: time.Now().UTC()}
	about.Params = report.RedactParams(sc.Params)
	s.Store = new(trace.Window)
	if s.options.Trace != "" {
		writer, err := trace.Create(s.options.Trace, about)
		if err != nil {
			return err
		}
		s.Store = writer
	}
	s.Engine = engine.New(about, s.Store)
	if s.options.History {
		s.Engine.KeepHistory()
	}
	if s.options.IDPrefix != "" {
		s.Engine.FindIDs(s.options.IDPrefix)
	}
	return nil
}

// Declare records what the clients promise.
func (s *Testbed) Declare(promises []wire.Promise) {
	for _, promise := range promises {
		s.Engine.Observe(&wire.Event{Kind: wire.Declared, Native: string(promise)})
	}
}

func (s *Testbed) arm(f scenario.Fault) error {
	if f.Toxic == nil {
		_, err := s.Engine.AddFault(f.FaultSpec)
		return err
	}
	s.toxics = append(s.toxics, f)
	for _, p := range s.proxies {
		if f.Match.Proxy == "" || f.Match.Proxy == p.Spec.Name {
			if err := p.Toxics.Add(f.Name, f.Toxic); err != nil {
				return fmt.Errorf("toxic %s: %w", f.Name, err)
			}
		}
	}
	return nil
}

func (s *Testbed) toxicTallies() []report.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tallies []report.Fault
	for _, f := range s.toxics {
		tally := f.Tally()
		for _, p := range s.proxies {
			matched, fired := p.Toxics.Counts(f.Name)
			tally.Matched, tally.Fired = tally.Matched+matched, tally.Fired+fired
		}
		tallies = append(tallies, tally)
	}
	return tallies
}

// otherTallies are those of the toxics and of the removed faults, which the engine does not have.
func (s *Testbed) otherTallies() []report.Fault {
	toxics := s.toxicTallies()
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(toxics, s.removed...)
}

// Err returns the error that kept messages from being put in, if there was one.
func (s *Testbed) Err() error { return s.feeder.failure() }

// Proxies lists the proxies, in the scenario's order.
func (s *Testbed) Proxies() []*Proxy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.proxies)
}

// Verdict returns the result so far, without stories.
func (s *Testbed) Verdict() report.Run { return s.Engine.Verdict(s.otherTallies()) }

// Finish closes the testbed and its trace, and returns the result. cutShort says
// why the run did not take its course, if it did not. The result stands even
// when there is an error, which is the trace's.
func (s *Testbed) Finish(cutShort string) (report.Run, error) {
	s.Close()
	if s.Err() != nil {
		cutShort = "Messages could not be put in the broker."
	}
	return s.Engine.Finish(s.otherTallies(), cutShort)
}

// Close ends the proxies and the brokers, and removes the testbed's files.
func (s *Testbed) Close() {
	s.unwatch()
	s.watching.Wait()
	s.stopping.Lock()
	s.unwatchUntil()
	s.stopping.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, p := range s.proxies {
		errs = append(errs, p.close())
	}
	if err := errors.Join(append(errs, s.ownPool.Close(), os.RemoveAll(s.caDir))...); err != nil {
		s.options.Log.Warn().Err(err).Msg("could not clean up")
	}
}

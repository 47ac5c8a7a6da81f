package testbed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// calm is how long faults that could fire again must have been quiet before the recovery starts.
	calm = 2 * time.Second
	// maxRounds is how often fresh messages go in, if faults fire again after them.
	maxRounds = 20
	// While a fault has yet to fire and the backlog is finished, one more message goes
	// in at each topUpEvery, up to maxTopUps.
	topUpEvery = 300 * time.Millisecond
	maxTopUps  = 20
	// lateStart is how long a log's consumer may get nothing before it is taken to read from the end.
	lateStart   = 3 * time.Second
	feedTimeout = time.Minute
)

// feeder puts messages in the brokers while the clients run, past the faults: the
// backlog of an entity that is left to the client, more while a fault has yet to
// fire, and fresh ones once the faults are over. It also records when they are.
type feeder struct {
	bed *Testbed
	err atomic.Pointer[error]

	mu sync.Mutex // held for a whole step
	feeding
	// reserve is how many fresh messages a driver's count leaves room for, or -1 if it has none.
	reserve int
	// sent counts the messages of each entity, so that m1, m2 and so on go on from there.
	sent map[entityID]int
}

// feeding is what a reset starts again.
type feeding struct {
	filled     map[entityID]bool // the entities left to the client that have had their backlog
	recovering uint64            // the Seq of the last Recovering event
	rounds     int
	topUps     int
	// lastTopUp, firstPoll and readyAt are when those things happened, or 0.
	lastTopUp, firstPoll, readyAt time.Duration
}

type entityID struct{ proxy, name string }

// target is an entity that a client polls, and that messages can be put in.
type target struct {
	entityID
	setup      brokers.Setup
	partitions []string
}

// progress is what the feeder reads from the account.
type progress struct {
	targets []target
	// active says that a client has polled or published, and drained that it owes nothing.
	active, drained bool
	// starved says that a client polls a log, and has been delivered nothing.
	starved bool
}

// failure returns the error that ended the feeding, if one did.
func (f *feeder) failure() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// expected reports whether messages are going in, or the recovery is about to start.
func (f *feeder) expected() bool {
	if !f.mu.TryLock() {
		return true
	}
	defer f.mu.Unlock()
	_, _, due := f.recoveryStarts(f.look())
	return due
}

// settled reports whether the recovery has started, and no fault with an end has fired since.
func (f *feeder) settled() bool {
	if !f.mu.TryLock() {
		return false
	}
	defer f.mu.Unlock()
	faults := f.bed.Engine.FaultState()
	return f.recovering > faults.Last && !faults.Busy
}

func (f *feeder) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeding = feeding{}
}

func (f *feeder) step(ctx context.Context) {
	listed, _ := f.bed.Engine.Recovery()
	late := slices.ContainsFunc(f.bed.Scenario.Setup, func(s brokers.Setup) bool { return s.Late })
	if !listed && !late || f.bed.stopped.Load() || f.failure() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.look()
	fed, err := f.fillLate(ctx, p)
	if !fed && listed {
		switch ready, starts, _ := f.recoveryStarts(p); {
		case starts:
			err = f.startRecovery(ctx, p)
		case !ready:
			err = f.topUp(ctx, p)
		}
	}
	if err != nil && ctx.Err() == nil {
		f.err.Store(&err)
	}
}

func (f *feeder) look() (p progress) {
	var polled []target
	f.bed.Engine.Inspect(func(a *account.Account, _ uint64) {
		totals := a.Duty()
		// A client whose commit was refused may commit again only with its next message.
		p.drained = totals.Owed <= totals.Returned+totals.Tried
		for _, n := range a.Entities() {
			if p.active = p.active || n.Polled || n.Written && a.PutIn == 0; n.Polled {
				polled = append(polled, target{entityID: entityID{n.Proxy, n.Name}, partitions: slices.Sorted(maps.Keys(n.Partitions))})
				p.starved = p.starved || n.Log && totals.Delivered == 0
			}
		}
	})
	for _, t := range polled {
		var known bool
		if t.setup, known = f.setupOf(t.entityID); known {
			p.targets = append(p.targets, t)
		}
	}
	return p
}

// setupOf returns the setup that says what an entity's messages are like, if any can be put in it.
func (f *feeder) setupOf(id entityID) (found brokers.Setup, ok bool) {
	setups := f.bed.Scenario.Setup
	ok = len(setups) == 0
	for _, setup := range setups {
		named := setup.Entity == id.name || setup.Late && match.Glob(setup.Entity, id.name)
		if named && (setup.Proxy == "" || setup.Proxy == id.proxy) && (!ok || setup.Late) {
			found, ok = setup, true
		}
	}
	_, feeds := f.bed.brokerOf(id.proxy).(brokers.Feeder)
	return found, ok && (feeds || found.Produce != nil)
}

// fillLate gives their backlog to the entities that were left to the client, once it polls them.
func (f *feeder) fillLate(ctx context.Context, p progress) (fed bool, err error) {
	for _, t := range p.targets {
		if !t.setup.Late || f.filled[t.entityID] || err != nil {
			continue
		}
		if f.filled == nil {
			f.filled = map[entityID]bool{}
		}
		f.filled[t.entityID], fed = true, true
		err = f.feed(ctx, t, make([]string, t.setup.Messages), false)
	}
	return fed, err
}

// recoveryStarts says whether every fault has fired enough, whether the recovery
// starts now, and whether it does so soon with no more work by the client.
func (f *feeder) recoveryStarts(p progress) (ready, starts, due bool) {
	s := f.bed
	listed, _ := s.Engine.Recovery()
	tallies := s.Verdict().Faults
	ready = !slices.ContainsFunc(tallies, func(t report.Fault) bool { return t.Fired < t.MinFired })
	faults, now := s.Engine.FaultState(), s.Engine.Now()
	if !listed || !ready || !p.active || f.recovering > faults.Last || f.failure() != nil {
		return ready, false, false
	}
	f.readyAt = cmp.Or(f.readyAt, now)
	due = faults.Spent || s.met.Load() || p.drained
	quiet := faults.Spent || faults.Last == 0 && len(p.targets) > 0 || min(faults.Quiet, now-f.readyAt) >= calm
	return true, due && quiet && !faults.Busy, due
}

// startRecovery puts a fresh message on every partition or session in use.
func (f *feeder) startRecovery(ctx context.Context, p progress) error {
	var feeds []func() error
	for _, t := range p.targets {
		partitions := t.partitions
		if len(partitions) == 0 {
			partitions = []string{t.setup.Session}
		}
		if f.reserve >= 0 { // all that the driver's count has left, and no more
			dealt := make([]string, f.reserve)
			for i := range dealt {
				dealt[i] = partitions[i%len(partitions)]
			}
			partitions, f.reserve = dealt, 0
		}
		if f.rounds < maxRounds {
			feeds = append(feeds, f.announce(ctx, t, partitions, true))
		}
	}
	// The messages are on record first, so that nobody seems to have recovered without them.
	e := wire.Event{Kind: wire.Recovering}
	f.bed.Engine.Observe(&e)
	f.recovering, f.rounds = e.Seq, f.rounds+1
	for _, feed := range feeds {
		if err := feed(); err != nil {
			return err
		}
	}
	return nil
}

// topUp gives a client with nothing to do one more message, for a fault that has yet to fire.
func (f *feeder) topUp(ctx context.Context, p progress) error {
	now := f.bed.Engine.Now()
	if len(p.targets) == 0 || f.reserve >= 0 {
		return nil
	}
	f.firstPoll = cmp.Or(f.firstPoll, now)
	idle := p.drained || p.starved && now > max(f.firstPoll, f.lastTopUp)+lateStart
	if !idle || f.topUps >= maxTopUps || now < f.lastTopUp+topUpEvery {
		return nil
	}
	t := p.targets[f.topUps%len(p.targets)]
	f.topUps, f.lastTopUp = f.topUps+1, now
	return f.feed(ctx, t, []string{""}, true)
}

func (f *feeder) feed(ctx context.Context, t target, partitions []string, fresh bool) error {
	return f.announce(ctx, t, partitions, fresh)()
}

// announce records a message for each of partitions, and returns the function that puts them in.
func (f *feeder) announce(ctx context.Context, t target, partitions []string, fresh bool) (put func() error) {
	if len(partitions) == 0 {
		return func() error { return nil }
	}
	e := wire.Event{Kind: wire.Fed, Proxy: t.proxy, Entity: t.name, Count: len(partitions), Fresh: fresh}
	messages := make([]brokers.Message, len(partitions))
	for i, partition := range partitions {
		messages[i] = f.bed.compose(t.setup, f.sent[t.entityID]+i)
		if messages[i].Partition = cmp.Or(partition, t.setup.Session); partition != "" {
			e.Items = append(e.Items, wire.Item{Partition: partition})
		}
	}
	f.sent[t.entityID] += len(messages)
	f.bed.Engine.Observe(&e)
	return func() error {
		if t.setup.Produce != nil {
			err := t.setup.Produce(ctx, t.name, messages)
			f.bed.Engine.Observe(&wire.Event{Kind: wire.Fed, Proxy: t.proxy, Entity: t.name, Wait: f.bed.Engine.Now() - e.At})
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, feedTimeout)
		defer cancel()
		broker, running := f.bed.brokerOf(t.proxy).(brokers.Feeder)
		if !running {
			return nil
		}
		if err := broker.Feed(ctx, t.name, messages); err != nil {
			return fmt.Errorf("proxy %s: could not put messages in: %w", t.proxy, err)
		}
		return nil
	}
}

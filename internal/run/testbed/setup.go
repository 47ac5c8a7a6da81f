package testbed

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/wire"
)

// filled is an entity that was set up before the clients start.
type filled struct {
	proxy *Proxy
	setup brokers.Setup
}

// fill makes the entities. A broker with no setup still gets the scenario's entity, empty.
func (s *Testbed) fill(ctx context.Context) (all []filled, err error) {
	for _, p := range s.proxies {
		if p.broker == nil {
			continue
		}
		if len(s.Scenario.Setup) == 0 {
			err = p.fill(ctx, brokers.Setup{Entity: s.Scenario.Entity})
		}
		for _, setup := range s.Scenario.Setup {
			if err != nil || setup.Late || setup.Proxy != "" && setup.Proxy != p.Spec.Name {
				continue
			}
			setup = s.holdBack(p, setup)
			all = append(all, filled{p, setup})
			s.feeder.sent[entityID{p.Spec.Name, setup.Entity}] = setup.Messages
			made := setup
			made.Compose = func(i int) brokers.Message { return s.compose(setup, i) }
			if setup.Produce != nil { // they go in once the proxies listen
				made.Messages = 0
			}
			err = p.fill(ctx, made)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (p *Proxy) fill(ctx context.Context, setup brokers.Setup) error {
	err := p.broker.Fill(ctx, setup)
	if keeper, ok := p.broker.(brokers.GroupKeeper); ok {
		for i := 0; i < len(setup.Groups) && err == nil; i++ {
			err = keeper.CommitStart(ctx, setup.Entity, setup.Groups[i])
		}
	}
	if err != nil {
		return fmt.Errorf("proxy %s: set up %q: %w", p.Spec.Name, setup.Entity, err)
	}
	return nil
}

func (p *Proxy) delivers() bool {
	_, delivers := p.Spec.Entry.Support.Replies[wire.Deliver]
	return delivers
}

// holdBack leaves room for the fresh messages in the count of a driver that stops by itself.
func (s *Testbed) holdBack(p *Proxy, setup brokers.Setup) brokers.Setup {
	w := s.options.Workload
	listed := slices.ContainsFunc(s.Scenario.Assertions, func(a judge.Spec) bool { return a.Type == judge.Recovers })
	if w == nil || w.Role == driver.Produce || w.Count == 0 || !listed || s.Scenario.Clients > 1 || setup.Entity != s.Scenario.Entity || !p.delivers() {
		return setup
	}
	if backlog := w.Count - max(1, setup.Partitions); backlog > 0 {
		setup.Messages = min(setup.Messages, backlog)
	}
	s.feeder.reserve = max(0, w.Count-setup.Messages)
	return setup
}

// compose returns an entity's message at index i. With a prefix, its id is the run's next.
func (s *Testbed) compose(setup brokers.Setup, i int) brokers.Message {
	if s.options.IDPrefix == "" {
		return setup.Message(i)
	}
	return setup.WithID(s.id(s.composed.Add(1)))
}

func (s *Testbed) id(n int64) string { return fmt.Sprintf("%s%06d", s.options.IDPrefix, n) }

// IDs lists the ids of all the messages that were put in so far.
func (s *Testbed) IDs() (ids []string) {
	if s.options.IDPrefix != "" {
		for n := range s.composed.Load() {
			ids = append(ids, s.id(n+1))
		}
		return ids
	}
	s.feeder.mu.Lock()
	defer s.feeder.mu.Unlock()
	for _, count := range s.feeder.sent {
		for i := len(ids); i < count; i++ {
			ids = append(ids, string(brokers.Body(i)))
		}
	}
	return ids
}

func (s *Testbed) announceSetup(all []filled) {
	for _, f := range all {
		e := wire.Event{Kind: wire.Setup, Proxy: f.proxy.Spec.Name, Entity: f.setup.Entity}
		if f.proxy.delivers() {
			e.Count = f.setup.Messages
		}
		for i := range f.setup.Partitions {
			e.Items = append(e.Items, wire.Item{Partition: strconv.Itoa(i)})
		}
		s.Engine.Observe(&e)
	}
	if w := s.options.Workload; w != nil {
		e := wire.Event{Kind: wire.Workload, Op: wire.Settle, Count: w.Count, Wait: w.Handler}
		if w.Role == driver.Produce {
			e.Op, e.Wait = wire.Publish, w.Interval
		}
		s.Engine.Observe(&e)
	}
}

// produce has the user's own producer put in the backlog of the setups that name one.
func (s *Testbed) produce(ctx context.Context, all []filled) error {
	for _, f := range all {
		if f.setup.Produce == nil || f.setup.Messages == 0 || !f.proxy.delivers() {
			continue
		}
		messages := make([]brokers.Message, f.setup.Messages)
		for i := range messages {
			messages[i] = s.compose(f.setup, i)
		}
		if err := f.setup.Produce(ctx, f.setup.Entity, messages); err != nil {
			return err
		}
	}
	return nil
}

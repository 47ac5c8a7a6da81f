package service

import (
	"cmp"
	"slices"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// fit uses what the first run showed of the service. backlog is the scenario's own set-up.
func (a *adaptation) fit(backlog brokers.Setup) {
	use := a.profile.use(a.family)
	subjects := use.Inputs
	if !slices.Contains(a.AllNeeds(), scenario.NeedConsumer) {
		subjects = use.Outputs
	}
	for _, other := range a.profile.Uses {
		if other.Log && other.Family == a.family {
			a.makeTopics(other, subjects, backlog.Partitions)
		} else if other.Log {
			a.makeTopics(other, nil, 0)
		}
	}
	a.aim(use, subjects)
	a.allowForStart()
	if a.profile.Forwards {
		a.imply("forwards")
	}
}

// makeTopics makes the service's topics beforehand. Those that the scenario is about
// get as many partitions as it asks for. Its consumer groups get offsets, as they have
// in production: without any, one that starts at the latest offset skips messages at
// every rebalance. Queues are left to the service, which may declare them its own way.
func (a *adaptation) makeTopics(use Use, subjects []string, partitions int) {
	proxy := a.proxyFor(use.Family).Name
	for _, topic := range slices.Concat(use.Inputs, subjects) {
		at := slices.IndexFunc(a.Setup, func(s brokers.Setup) bool { return s.Entity == topic && !s.Late && cmp.Or(s.Proxy, proxy) == proxy })
		if at < 0 {
			at, a.Setup = len(a.Setup), append(a.Setup, brokers.Setup{Proxy: proxy, Entity: topic})
			if slices.Contains(subjects, topic) {
				a.Setup[at].Partitions = partitions
			}
		}
		if slices.Contains(use.Inputs, topic) {
			a.Setup[at].Groups = use.Groups
		}
	}
}

// aim points the faults and the assertions at the service's work, and away from
// any traffic that its framework makes for itself.
func (a *adaptation) aim(use Use, subjects []string) {
	for _, f := range a.filters() {
		switch {
		case f.Entity == a.Entity && len(subjects) > 0:
			f.Entity = subjects[0]
		case f.Entity != "" || !use.Chatty:
		case only(f.Op, wire.Publish) && len(use.Outputs) > 0:
			f.Entity = use.Outputs[0]
		case only(f.Op, wire.Subscribe, wire.Poll, wire.Deliver, wire.Renew, wire.Settle) && len(use.Inputs) > 0:
			f.Entity = use.Inputs[0]
		}
	}
	for i := range a.Assertions {
		spec := &a.Assertions[i]
		if slices.Equal(spec.Entity, []string{a.Entity}) {
			spec.Entity = subjects
		} else if len(spec.Entity) == 0 && use.Chatty {
			spec.Entity = a.profile.entities()
		}
	}
}

// only reports whether ops names something, and nothing but the allowed.
func only(ops []wire.Op, allowed ...wire.Op) bool {
	return len(ops) > 0 && !slices.ContainsFunc(ops, func(op wire.Op) bool { return !slices.Contains(allowed, op) })
}

// allowForStart moves the scenario's times back by as long as the service takes to start.
func (a *adaptation) allowForStart() {
	start := a.profile.Start
	a.Duration += 3 * start // it may be started again, and runs side by side start more slowly
	for i := range a.Faults {
		switch m := &a.Faults[i].Match; {
		case m.Following != "":
		case m.After > 0:
			m.After += start
		case m.For > 0:
			m.For += start
		}
	}
}

// imply adds an assertion with its defaults, unless the scenario has it.
func (a *adaptation) imply(name string) {
	for _, kind := range assertions.Types() {
		if kind.Name == name && !slices.ContainsFunc(a.Assertions, func(s judge.Spec) bool { return s.Type == name }) {
			a.Assertions = append(a.Assertions, judge.Implied(kind))
		}
	}
}

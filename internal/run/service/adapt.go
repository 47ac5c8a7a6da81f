package service

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

// pipelineInput is how many messages a service is fed in a scenario that has no
// backlog of its own, so that it has something to publish.
const pipelineInput = 6

// Adapt returns a copy of a scenario with what a project says of the service: its
// variables, its messages and its other brokers. With late, a catalogue scenario
// feeds what the service subscribes to, in place of the scenario's own entity.
func Adapt(sc *scenario.Scenario, p *project.Project, late bool) (*scenario.Scenario, error) {
	return adapt(sc, p, late, nil)
}

// adaptation is a scenario that is being fitted to a service.
type adaptation struct {
	*scenario.Scenario
	project *project.Project
	// profile is nil when the service has not been watched.
	profile *Profile
	// family is the scenario's own, or "" when it is not from the catalogue.
	family project.Family
}

func adapt(sc *scenario.Scenario, p *project.Project, late bool, profile *Profile) (*scenario.Scenario, error) {
	a := adaptation{clone(sc), p, profile, project.FamilyOf(sc)}
	maps.Copy(a.Env, p.Env)
	a.addBrokers()
	for i := range a.Setup {
		if !a.Setup[i].Given() {
			a.Setup[i].Content = p.Broker(a.familyAt(a.Setup[i].Proxy)).Content
		}
	}
	backlog := a.backlog()
	if late = late && a.family != ""; late {
		a.emptySetup()
	}
	for _, family := range a.families() {
		if err := a.prepare(family); err != nil {
			return nil, err
		}
		if late {
			a.feedLate(family, backlog)
		}
	}
	if profile != nil {
		a.fit(backlog)
	}
	return a.Scenario, nil
}

// clone copies the parts of a scenario that an adaptation changes.
func clone(sc *scenario.Scenario) *scenario.Scenario {
	c := *sc
	c.Proxies, c.Setup, c.Start = slices.Clone(c.Proxies), slices.Clone(c.Setup), slices.Clone(c.Start)
	c.Faults, c.Assertions = slices.Clone(c.Faults), slices.Clone(c.Assertions)
	c.Env = map[string]string{}
	maps.Copy(c.Env, sc.Env)
	if c.Until != nil {
		c.Until = new(*c.Until)
	}
	return &c
}

// filters returns the filters of the faults and of until.
func (a *adaptation) filters() (all []*match.Filter) {
	for i := range a.Faults {
		all = append(all, &a.Faults[i].Match.Filter)
	}
	if a.Until != nil {
		all = append(all, &a.Until.Filter)
	}
	return all
}

// families lists the scenario's own family and the project's.
func (a *adaptation) families() []project.Family {
	families := a.project.Families()
	if a.family != "" && !slices.Contains(families, a.family) {
		families = append(families, a.family)
	}
	return families
}

// proxyFor returns the proxy to the broker that holds a family's messages.
func (a *adaptation) proxyFor(family project.Family) *scenario.Proxy {
	return a.speaking(family.Protocols()[0])
}

func (a *adaptation) speaking(protocol string) *scenario.Proxy {
	if i := slices.IndexFunc(a.Proxies, func(p scenario.Proxy) bool { return p.Protocol == protocol }); i >= 0 {
		return &a.Proxies[i]
	}
	return nil
}

// familyAt returns the family that a proxy serves. No name stands for the first proxy.
func (a *adaptation) familyAt(name string) project.Family {
	for _, family := range a.families() {
		if p := a.proxyFor(family); p != nil && p.Name == cmp.Or(name, a.Proxies[0].Name) {
			return family
		}
	}
	return ""
}

// addBrokers gives the service the brokers that the scenario lacks. The faults and
// the set-up stay with the scenario's own.
func (a *adaptation) addBrokers() {
	own := len(a.Proxies)
	for _, family := range a.project.Families() {
		if !slices.ContainsFunc(family.Protocols(), func(protocol string) bool { return a.speaking(protocol) == nil }) {
			continue
		}
		for _, p := range family.Proxies(a.Overrides) {
			if a.speaking(p.Protocol) != nil {
				continue
			}
			if slices.ContainsFunc(a.Proxies, func(other scenario.Proxy) bool { return other.Name == p.Name }) {
				p.Name = p.Protocol
			}
			a.Proxies = append(a.Proxies, p)
		}
	}
	if own > 1 || len(a.Proxies) == own {
		return
	}
	for _, f := range a.filters() {
		f.Proxy = a.Proxies[0].Name
	}
	for i := range a.Setup {
		a.Setup[i].Proxy = a.Proxies[0].Name
	}
}

// backlog returns the entry of setup that the scenario is about: the first with messages, or else the first.
func (a *adaptation) backlog() brokers.Setup {
	if len(a.Setup) == 0 {
		return brokers.Setup{}
	}
	return a.Setup[max(0, slices.IndexFunc(a.Setup, func(s brokers.Setup) bool { return s.Messages > 0 }))]
}

// emptySetup leaves the scenario's entities in place, for a client that reads
// SKEWPROXY_ENTITY, and takes their messages out.
func (a *adaptation) emptySetup() {
	if len(a.Setup) == 0 {
		a.Setup = []brokers.Setup{{Proxy: a.Proxies[0].Name, Entity: a.Entity}}
	}
	for i := range a.Setup {
		a.Setup[i].Messages = 0
	}
}

// prepare gives a family's broker the project's options, and the entities that the service expects.
func (a *adaptation) prepare(family project.Family) error {
	proxy, b := a.proxyFor(family), a.project.Broker(family)
	if proxy == nil {
		return nil
	}
	var expected []brokers.Setup
	for _, setup := range b.Setup {
		if setup.Proxy = cmp.Or(setup.Proxy, proxy.Name); !setup.Given() {
			setup.Content = b.Content
		}
		expected = append(expected, setup)
	}
	a.Setup = append(expected, a.Setup...)
	if b.Options.Absent() || proxy.Broker == nil {
		return nil
	}
	options := reflect.New(reflect.TypeOf(proxy.Broker).Elem())
	options.Elem().Set(reflect.ValueOf(proxy.Broker).Elem())
	proxy.Broker = options.Interface().(brokers.Options)
	return cmp.Or(b.Configure(proxy.Broker), project.Broker{Options: proxy.BrokerKeys}.Configure(proxy.Broker))
}

// feedLate has the backlog go to each entity that the service takes its work from, once it asks for work.
func (a *adaptation) feedLate(family project.Family, backlog brokers.Setup) {
	proxy, b := a.proxyFor(family), a.project.Broker(family)
	if proxy == nil {
		return
	}
	patterns := b.Entities
	if a.profile != nil {
		use := a.profile.use(family)
		if len(use.Inputs) == 0 {
			return
		}
		if use.Chatty {
			patterns = use.Inputs
		}
	}
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	late := brokers.Setup{Proxy: proxy.Name, Late: true, Content: b.Content, Messages: pipelineInput}
	if family == a.family && backlog.Messages > 0 {
		late.Messages, late.Session = backlog.Messages, backlog.Session
	}
	for _, late.Entity = range patterns {
		a.Setup = append(a.Setup, late)
	}
}

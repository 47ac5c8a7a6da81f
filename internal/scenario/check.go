package scenario

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

func (s *Scenario) checkSetup(root settings.Value) error {
	for i := range s.Setup {
		setup, at := &s.Setup[i], root.At("setup").Items()[i]
		setup.Entity = cmp.Or(setup.Entity, s.Params["entity"])
		if err := CheckSetup(setup, filepath.Dir(s.Name), at); err != nil {
			return err
		}
		if _, err := s.named(setup.Proxy, at); err != nil {
			return err
		}
	}
	if len(s.Setup) > 0 && s.Entity == DefaultEntity {
		s.Entity = s.Setup[0].Entity
	}
	return nil
}

// CheckSetup checks one entry of setup, and reads its body_file from dir.
func CheckSetup(setup *brokers.Setup, dir string, at settings.Value) error {
	switch {
	case setup.Messages > MaxMessages:
		return at.At("messages").Errorf("this is over the limit of %d messages", MaxMessages)
	case setup.Partitions > MaxPartitions:
		return at.At("partitions").Errorf("this is over the limit of %d partitions", MaxPartitions)
	}
	if err := setup.Load(dir); err != nil {
		return at.Blame(err)
	}
	return nil
}

func (s *Scenario) checkStarts(root settings.Value) error {
	for i, start := range s.Start {
		at := root.At("start").Items()[i]
		if err := cmp.Or(s.checkClient(&start.Client, at), s.CheckCondition(start.When, at.At("when"))); err != nil {
			return err
		}
		if slices.ContainsFunc(s.Start[:i], func(other Start) bool { return other.Client == start.Client }) {
			return at.At("client").Errorf("client %d already has a start; remove one of them", start.Client)
		}
	}
	return s.CheckCondition(s.Until, root.At("until"))
}

var variableName = regexp.MustCompile(`^[^=\x00]+$`)

// CheckEnv refuses a name that no variable can have.
func CheckEnv(env map[string]string, root settings.Value) error {
	for name := range env {
		if !variableName.MatchString(name) {
			return root.At("env").Errorf("%q can't be a variable's name", name)
		}
	}
	return nil
}

// CheckCondition refuses a condition on a proxy or a client that the scenario lacks.
func (s *Scenario) CheckCondition(c *match.Condition, at settings.Value) error {
	if c == nil {
		return nil
	}
	_, err := s.reached(&c.Filter, at)
	return err
}

// reached returns the proxies whose traffic a filter can see.
func (s *Scenario) reached(f *match.Filter, at settings.Value) ([]Proxy, error) {
	if err := s.checkClient(f.Client, at); err != nil {
		return nil, err
	}
	return s.named(f.Proxy, at)
}

func (s *Scenario) checkClient(client *int, at settings.Value) error {
	if client != nil && *client >= s.Clients {
		return at.At("client").Errorf("there is no client %d, since they count from 0; write clients: %d to have one", *client, *client+1)
	}
	return nil
}

// named returns the proxy with a name, or all of them for no name.
func (s *Scenario) named(name string, at settings.Value) ([]Proxy, error) {
	if name == "" {
		return s.Proxies, nil
	}
	var names []string
	for i, p := range s.Proxies {
		if p.Name == name {
			return s.Proxies[i : i+1], nil
		}
		names = append(names, p.Name)
	}
	return nil, at.At("proxy").Errorf("there is no proxy %q; %s", name, settings.Suggest(name, names))
}

func (s *Scenario) parseAssertions() (err error) {
	var names judge.Panel
	parse := func(list settings.Value) ([]judge.Spec, error) {
		var specs []judge.Spec
		for _, v := range list.Items() {
			spec, err := s.ParseAssertion(v)
			if err != nil {
				return nil, err
			}
			if _, err := names.Add(spec); err != nil {
				return nil, v.Blame(err)
			}
			specs = append(specs, spec)
		}
		return specs, nil
	}
	if s.Assertions, err = parse(s.Keys.Assertions); err != nil {
		return err
	}
	s.DriverAssertions, err = parse(s.Driver.Assertions)
	return err
}

// ParseAssertion reads an assertion, and refuses one that none of the scenario's protocols supports.
func (s *Scenario) ParseAssertion(v settings.Value) (judge.Spec, error) {
	spec, err := judge.ParseSpec(v)
	if err != nil || slices.ContainsFunc(s.Proxies, func(p Proxy) bool { return Judges(p.Entry, spec.Kind) }) {
		return spec, err
	}
	return spec, v.At("type").Errorf("%s can't be judged on %s; it works on %s",
		spec.Type, protocolNames(s.Proxies), supporters(func(p Proxy) bool { return Judges(p.Entry, spec.Kind) }))
}

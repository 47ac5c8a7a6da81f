package scenario

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

// Fault is an entry of a scenario's faults. It has either Settings or Toxic.
type Fault struct {
	judge.FaultSpec
	Toxic toxics.Settings
}

// FaultType is a kind of fault or of toxic.
type FaultType struct {
	Name, Summary string
	// New returns a pointer to its settings: a faults.Fault or a toxics.Settings.
	New func() any
}

// FaultTypes lists the faults, and then the toxics.
func FaultTypes() []FaultType {
	var all []FaultType
	for _, t := range faults.Types() {
		all = append(all, FaultType{t.Name, t.Summary, func() any { return t.New() }})
	}
	for _, t := range toxics.Types() {
		all = append(all, FaultType{t.Name, t.Summary, func() any { return t.New() }})
	}
	return all
}

func (s *Scenario) parseFaults() error {
	for _, v := range s.Keys.Faults.Items() {
		f, err := s.ParseFault(v)
		if err != nil {
			return err
		}
		f.Name, err = judge.UniqueName(f.Name, f.Type, func(name string) bool {
			return slices.ContainsFunc(s.Faults, func(other Fault) bool { return other.Name == name })
		})
		if err != nil {
			return v.Blame(err)
		}
		if err := s.checkFollowing(f, v); err != nil {
			return err
		}
		s.Faults = append(s.Faults, f)
	}
	return nil
}

func (s *Scenario) checkFollowing(f Fault, v settings.Value) error {
	var names []string
	for _, earlier := range s.Faults {
		if earlier.Toxic == nil {
			names = append(names, earlier.Name)
		}
	}
	if f.Match.Following == "" || slices.Contains(names, f.Match.Following) {
		return nil
	}
	return v.At("match.following").Errorf("no fault before this one is named %q; %s", f.Match.Following, settings.Suggest(f.Match.Following, names))
}

// ParseFault reads a fault or a toxic, and refuses one that could never fire on the scenario's proxies.
func (s *Scenario) ParseFault(v settings.Value) (Fault, error) {
	var f Fault
	kind, v, err := settings.Pick(v, "type", "fault", FaultTypes(), func(t FaultType) string { return t.Name })
	if err != nil {
		return f, err
	}
	own := kind.New()
	if err := v.Decode(&f.FaultSpec, own); err != nil {
		return f, err
	}
	f.Type = kind.Name
	proxies, err := s.reached(&f.Match.Filter, v.At("match"))
	if err != nil {
		return f, err
	}
	if f.Toxic, _ = own.(toxics.Settings); f.Toxic != nil {
		return f, checkToxic(f, v)
	}
	f.Settings = own.(faults.Fault)
	if _, once := own.(interface{ Once() }); once && f.Match.Nth == nil && f.Match.Every == nil && f.Match.Times == nil {
		f.Match.Times = new(1)
	}
	if holder, ok := own.(interface {
		Awaits() (*match.Condition, time.Duration)
	}); ok {
		until, _ := holder.Awaits()
		err = s.CheckCondition(until, v.At("until"))
	}
	return f, cmp.Or(err, checkSupport(f, proxies, v))
}

func checkToxic(f Fault, v settings.Value) error {
	if !reflect.DeepEqual(f.Match, match.Match{Filter: match.Filter{Proxy: f.Match.Proxy}}) {
		return v.At("match").Errorf("%s acts on bytes and not on operations, so its match takes only proxy; use toxicity for chance", f.Type)
	}
	return nil
}

// checkSupport passes a fault that at least one of the proxies can carry out,
// and that none would be asked to carry out with a code or a scope that it lacks.
func checkSupport(f Fault, proxies []Proxy, v settings.Value) error {
	var possible []wire.Event
	fires := map[wire.Op]bool{}
	for _, p := range proxies {
		targets := Targets(p.Entry, f.Settings)
		possible = append(possible, targets...)
		for _, e := range targets {
			if allowed := (match.Filter{Op: f.Match.Op, Outcome: f.Match.Outcome}); allowed.Allows(&e) {
				fires[e.Op] = true
				if err := checkAction(f.Settings.Decide(&e, rand.New(rand.NewPCG(0, 0))), f, p, v); err != nil {
					return err
				}
			}
		}
	}
	if err := checkMatch(f, proxies, v); err != nil {
		return err
	}
	if len(possible) == 0 {
		return v.At("type").Errorf("%s can't be done on %s; as it is set, it works on %s", f.Type, protocolNames(proxies),
			supporters(func(p Proxy) bool { return len(Targets(p.Entry, f.Settings)) > 0 }))
	}
	if i := slices.IndexFunc(f.Match.Op, func(op wire.Op) bool { return !fires[op] }); i >= 0 {
		return v.At("match.op").Errorf("%s can't act on %s on %s; on this side it works on %s",
			f.Type, f.Match.Op[i], protocolNames(proxies), strings.Join(OpNames(possible), ", "))
	}
	if len(fires) == 0 {
		return v.At("match.outcome").Errorf("%s can't act on the outcome %s; leave it out", f.Type, f.Match.Outcome)
	}
	return nil
}

func checkAction(a wire.Action, f Fault, p Proxy, v settings.Value) error {
	if a.Verb == wire.Change && p.Entry.CheckEdit != nil {
		if err := p.Entry.CheckEdit(f.Match.Native, a.Edit); err != nil {
			return v.At("field").Errorf("%s", err)
		}
	}
	if a.Scope != 0 && !slices.Contains(p.Entry.Support.Scopes, a.Scope) {
		var scopes []string
		for _, scope := range p.Entry.Support.Scopes {
			scopes = append(scopes, scope.String())
		}
		return v.At("scope").Errorf("%s has no scope %s; %s", p.Protocol, a.Scope, settings.Suggest("", scopes))
	}
	if a.Code != "" && p.Entry.CheckCode != nil {
		if err := p.Entry.CheckCode(a.Code); err != nil {
			return v.At("code").Errorf("%s", err)
		}
	}
	return nil
}

// checkMatch refuses a match that every one of the proxies knows can never be met.
func checkMatch(f Fault, proxies []Proxy, v settings.Value) (err error) {
	for _, p := range proxies {
		if p.Entry.CheckMatch == nil {
			return nil
		}
		for _, e := range Targets(p.Entry, f.Settings) {
			if e.Op == wire.Deliver && !slices.Contains(f.Match.Op, wire.Deliver) && len(f.Match.Native)+len(f.Match.Op) > 0 {
				continue
			}
			if err = p.Entry.CheckMatch(f.Match.Native, e.Side, f.Match.Entity, f.Match.Partition); err == nil {
				return nil
			}
		}
	}
	if err != nil {
		return v.At("match").Errorf("%s", err)
	}
	return nil
}

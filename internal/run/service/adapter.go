package service

import (
	"context"
	"sync"

	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

// Adapter returns the function that adapts each scenario of run or explore, as Adapt does.
// A scenario that is based on a catalogue scenario is also fitted to the service, as in
// Test. For that the service is run once beforehand with o, and watched.
func Adapter(ctx context.Context, p *project.Project, late bool, o runner.Options) func(*scenario.Scenario) (*scenario.Scenario, error) {
	var mu sync.Mutex
	profiles := map[project.Family]*Profile{}
	return func(sc *scenario.Scenario) (_ *scenario.Scenario, err error) {
		family := project.FamilyOf(sc)
		if !late || family == "" || sc.BasedOn == "" {
			return Adapt(sc, p, late)
		}
		mu.Lock()
		defer mu.Unlock()
		if _, watched := profiles[family]; !watched {
			if profiles[family], err = watchOnce(ctx, sc, p, o); err != nil {
				return nil, err
			}
		}
		return adapt(sc, p, late, profiles[family])
	}
}

// watchOnce runs sc without its faults. It returns nil if the service showed nothing to go by.
func watchOnce(ctx context.Context, sc *scenario.Scenario, p *project.Project, o runner.Options) (*Profile, error) {
	sc, err := Adapt(sc, p, true)
	if err != nil {
		return nil, err
	}
	sc.Faults, o.Out = nil, ""
	w := newWatcher(p, sc)
	if _, _, err := w.run(ctx, sc, o); err != nil {
		return nil, err
	}
	if profile := w.profile(); profile.consumes() || profile.publishes() {
		return profile, nil
	}
	return nil, nil
}

package testbed

import (
	"context"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Refill brings each entity of the scenario's setup back to as many messages as it
// began with. Call it after Reset, so that those which are left are counted.
func (l *Live) Refill(ctx context.Context) error {
	left := map[entityID]int{}
	for _, a := range l.Verdict().Messages {
		left[entityID{a.Proxy, a.Entity}] = a.Left
	}
	l.feeder.mu.Lock()
	defer l.feeder.mu.Unlock()
	for _, p := range l.Proxies() {
		if _, feeds := l.brokerOf(p.Spec.Name).(brokers.Feeder); !feeds || !p.delivers() {
			continue
		}
		for _, setup := range l.Scenario.Setup {
			if setup.Late || setup.Proxy != "" && setup.Proxy != p.Spec.Name {
				continue
			}
			id := entityID{p.Spec.Name, setup.Entity}
			kept := min(left[id], setup.Messages)
			left[id] -= kept
			if err := l.feeder.feed(ctx, target{entityID: id, setup: setup}, make([]string, setup.Messages-kept), false); err != nil {
				return err
			}
		}
	}
	return nil
}

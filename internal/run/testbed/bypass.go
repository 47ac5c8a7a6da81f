package testbed

import (
	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/internal/report"
)

// Bypass returns the variables that Env does, with addresses that lead to the same
// brokers past the faults. What passes there is neither judged nor recorded. Call
// release when they are no longer used.
func (s *Testbed) Bypass() (env map[string]string, release func(), err error) {
	sc := *s.Scenario
	sc.Clients = 1
	side := &Testbed{Scenario: &sc, options: s.options, Engine: engine.New(report.About{}, new(trace.Window))}
	s.mu.Lock()
	side.ca, side.caDir = s.ca, s.caDir
	for _, p := range s.proxies {
		spec := p.Spec
		spec.Listen = ""
		side.proxies = append(side.proxies, &Proxy{Spec: spec, Toxics: toxics.NewSet(0), broker: p.broker})
	}
	s.mu.Unlock()
	release = func() {
		for _, p := range side.proxies {
			if p.Running != nil {
				p.Running.Close()
			}
		}
	}
	for _, p := range side.proxies {
		if err == nil {
			err = side.listen(p)
		}
	}
	if err == nil {
		env, err = side.Env(0)
	}
	if err != nil {
		release()
	}
	return env, release, err
}

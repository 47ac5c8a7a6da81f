package cli

import (
	"fmt"

	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/schema"
)

// findScenarios returns the scenarios that the arguments name. A skewproxy.yaml
// stands for the starter scenario of its first broker, which is what running the
// file that init writes has always meant.
func findScenarios(args ...string) (all []scenario.Source, _ error) {
	for _, arg := range args {
		sources, err := scenario.Find(arg)
		if err != nil {
			return nil, err
		}
		if len(sources) == 1 && sources[0].IsProject() {
			p, err := project.Parse(sources[0])
			if err != nil {
				return nil, err
			}
			if len(p.Brokers) > 0 {
				protocol, _ := registry.Find(p.Brokers[0].Family.Protocols()[0])
				sources[0].Data = schema.Starter(protocol)
			}
		}
		all = append(all, sources...)
	}
	return all, nil
}

func findScenario(arg string) (scenario.Source, error) {
	sources, err := findScenarios(arg)
	if err != nil {
		return scenario.Source{}, err
	}
	if len(sources) > 1 {
		return scenario.Source{}, fmt.Errorf("%s holds %d scenarios; name one of them", arg, len(sources))
	}
	return sources[0], nil
}

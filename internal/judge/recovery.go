package judge

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Recovery reports whether the scenario lists recovers, and returns its result. Only then does a
// run feed fresh messages, and end when that result is decided.
func (p *Panel) Recovery(now time.Duration) (listed bool, result assertions.Result) {
	for _, s := range p.entries {
		if s.Type == Recovers && !s.Implicit {
			return true, s.result(now)
		}
	}
	return false, result
}

// WithRecovery returns specs with recovers among them, implied if need be, and with
// the settings that a scenario's parameters within and patience give it.
func WithRecovery(specs []Spec, imply bool, params map[string]string) ([]Spec, error) {
	specs = slices.Clone(specs)
	if imply && !slices.ContainsFunc(specs, func(s Spec) bool { return s.Type == Recovers }) {
		kinds := assertions.Types()
		specs = append(specs, Implied(kinds[slices.IndexFunc(kinds, func(t assertions.Type) bool { return t.Name == Recovers })]))
	}
	for i, spec := range specs {
		for _, name := range []string{"within", "patience"} {
			// A scenario may have a parameter of that name for a purpose of its own.
			if value, set := params[name]; set && spec.Type == Recovers && !spec.Implicit {
				keys := specs[i].Keys()
				keys[name] = value
				var err error
				specs[i], err = ParseKeys(keys)
				if err != nil {
					return nil, fmt.Errorf("--set %s=%s: write a time with its unit, such as 20s", name, value)
				}
			}
		}
	}
	return specs, nil
}

// ParseKeys reads an assertion from what its Keys returned.
func ParseKeys(keys map[string]any) (Spec, error) {
	data, err := json.Marshal(keys)
	if err != nil {
		return Spec{}, err
	}
	v, err := settings.Parse(data)
	if err != nil {
		return Spec{}, err
	}
	return ParseSpec(v)
}

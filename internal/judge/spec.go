package judge

import (
	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Spec is an assertion as a scenario gives it.
type Spec struct {
	Type   string   `yaml:"type" required:"true" doc:"The kind of assertion."`
	Name   string   `yaml:"name" doc:"What reports call it. Left out, its type."`
	Level  Level    `yaml:"level" doc:"With warn, a failure is shown and never changes the run's verdict."`
	Entity []string `yaml:"entity" doc:"Judge only this queue, topic, container or table, or those in a list. * stands for any text, and ? for one character."`

	Kind     assertions.Type
	Settings assertions.Assertion
	// Implicit marks one that the scenario did not ask for. It passes when it
	// has nothing to judge.
	Implicit bool
}

// Level is how much an assertion's failure counts.
type Level string

// Warn is the level of an assertion that never changes the run's verdict.
const Warn Level = "warn"

// Choices lists the levels.
func (Level) Choices() []string { return []string{"fail", string(Warn)} }

// ParseSpec reads an assertion.
func ParseSpec(v settings.Value) (Spec, error) {
	kind, v, err := settings.Pick(v, "type", "assertion", assertions.Types(), func(t assertions.Type) string { return t.Name })
	if err != nil {
		return Spec{}, err
	}
	spec := Spec{Kind: kind, Settings: kind.New()}
	err = v.Decode(&spec, spec.Settings)
	spec.Type = kind.Name
	return spec, err
}

// Implied returns an assertion that a run has without asking, with its defaults.
func Implied(kind assertions.Type) Spec {
	return Spec{Type: kind.Name, Kind: kind, Settings: kind.New(), Implicit: true}
}

// Keys returns the assertion as ParseSpec would read it back, defaults included.
func (s Spec) Keys() map[string]any {
	keys := settings.EncodeOver(s.Settings, s.Kind.New())
	for key, value := range settings.Encode(&s) {
		keys[key] = value
	}
	return keys
}

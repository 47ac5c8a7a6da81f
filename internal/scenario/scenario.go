// Package scenario reads scenarios strictly, so that a mistake is named before anything starts.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

// Version is the version of the scenario format.
const Version = 1

// DefaultEntity is the entity of a scenario that names none.
const DefaultEntity = "skewproxy"

// The limits of a scenario.
const (
	MaxClients    = 64
	MaxMessages   = 1_000_000
	MaxPartitions = 1024
)

// Keys is a scenario's top level, as it is written. The keys of type
// settings.Value depend on a type or a protocol; Scenario has them decoded.
type Keys struct {
	Schema     string            `yaml:"$schema" doc:"Where an editor finds the JSON Schema. It has no other effect."`
	Version    int               `yaml:"version" doc:"The version of this format, which is 1."`
	Summary    string            `yaml:"summary" doc:"One sentence on what happens."`
	BasedOn    string            `yaml:"based_on" doc:"The built-in scenario that this one is a changed copy of. A service that skewproxy.yaml describes is then watched first, and fed as the test command would feed it."`
	Needs      []Need            `yaml:"needs" doc:"What a client must do for the scenario to apply to it. The test command leaves out those that don't."`
	Params     map[string]string `yaml:"params" doc:"Values that are used as ${name} and changed with --set."`
	Proxies    settings.Value    `yaml:"proxies" required:"true" doc:"The proxies by name, each with its protocol."`
	Setup      []brokers.Setup   `yaml:"setup" doc:"Entities to make and fill on a local broker, past the faults."`
	Clients    int               `yaml:"clients" doc:"How many copies of the command run, each with listeners of its own."`
	Start      []Start           `yaml:"start" doc:"Copies that start later than the run."`
	Env        map[string]string `yaml:"env" doc:"More variables for the command. ${NAME} in capitals is one that it is given."`
	Declare    []wire.Promise    `yaml:"declare" doc:"What the clients promise, where the wire can't show it."`
	Faults     settings.Value    `yaml:"faults" doc:"What goes wrong."`
	Assertions settings.Value    `yaml:"assertions" doc:"What must hold of the clients."`
	Duration   time.Duration     `yaml:"duration" doc:"When the run ends, if the clients have not exited."`
	Until      *match.Condition  `yaml:"until" doc:"A condition that ends the run before its duration."`
	FailFast   bool              `yaml:"fail_fast" doc:"End the run at the first failure."`
	Driver     DriverKeys        `yaml:"driver" doc:"What applies only when the command is a driver."`
}

// DriverKeys is what a scenario adds for a driver.
type DriverKeys struct {
	Workload   driver.Workload `yaml:"workload" doc:"What the driver is asked to do."`
	Declare    []wire.Promise  `yaml:"declare" doc:"More promises."`
	Assertions settings.Value  `yaml:"assertions" doc:"More assertions."`
}

// Start says when one copy of the command starts.
type Start struct {
	Client int              `yaml:"client" required:"true" doc:"Which copy, from 0."`
	When   *match.Condition `yaml:"when" doc:"A condition to wait for."`
	After  time.Duration    `yaml:"after" doc:"How long to wait: after the condition, if there is one."`
}

// Scenario is a valid scenario, with its parameters filled in.
type Scenario struct {
	Keys
	// Name is the catalogue name or the path, and Source the document as it was read.
	Name   string
	Source []byte
	Entity string
	// Overrides are the changes that it was read with.
	Overrides Overrides

	Proxies          []Proxy
	Faults           []Fault
	Assertions       []judge.Spec
	DriverAssertions []judge.Spec
}

// Empty returns a scenario with no proxies, for a server that gets them later.
func Empty(name string) *Scenario {
	return &Scenario{Keys: Defaults(), Name: name, Entity: DefaultEntity}
}

// Defaults returns the keys of a scenario that sets none.
func Defaults() Keys { return Keys{Version: Version, Clients: 1, Duration: time.Minute} }

// Parse reads a scenario. An error in it is a *settings.Error that names the file.
func Parse(source Source, o Overrides) (*Scenario, error) {
	s := Empty(source.Name)
	s.Source, s.Overrides = source.Data, o
	err := s.parse(o)
	if placed := new(settings.Error); errors.As(err, &placed) {
		placed.File = source.Name
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Scenario) parse(o Overrides) error {
	root, err := settings.Parse(s.Source)
	if err != nil {
		return err
	}
	if source := (Source{s.Name, s.Source}); source.IsProject() && !root.Absent() {
		return &settings.Error{Line: 1, Cause: "this describes a service and is no scenario; `skewproxy test` reads it"}
	}
	if root.Absent() {
		return &settings.Error{Line: 1, Cause: "the scenario is empty; `skewproxy init PROTOCOL FILE` writes one to start from"}
	}
	if err := CheckVersion(root); err != nil {
		return err
	}
	params, err := substitute(root, o.Set)
	if err != nil {
		return err
	}
	if err := root.Decode(&s.Keys); err != nil {
		return err
	}
	s.Params, s.Entity = params, params["entity"]
	s.Duration, s.FailFast = cmp.Or(o.Duration, s.Duration), s.FailFast || o.FailFast
	if err := s.parseProxies(o); err != nil {
		return err
	}
	return cmp.Or(s.checkSetup(root), s.checkStarts(root), CheckEnv(s.Env, root), s.parseFaults(), s.parseAssertions())
}

// CheckVersion comes first, since a later version may have keys that this one lacks.
func CheckVersion(root settings.Value) error {
	if v, ok := root.Get("version"); ok && !v.Absent() {
		if n, err := settings.ParseNumber(v.Node.Value); err != nil || n != Version {
			return v.Errorf("this skewproxy reads version %d; write that, or upgrade skewproxy", Version)
		}
	}
	return nil
}

// Validate checks the keys that stand alone.
func (k *Keys) Validate() error {
	switch {
	case k.Clients < 1 || k.Clients > MaxClients:
		return fmt.Errorf("clients: write a number from 1 to the limit of %d", MaxClients)
	case k.Duration == 0:
		return errors.New("duration: write a time above 0, such as 60s")
	}
	return nil
}

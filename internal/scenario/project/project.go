// Package project reads skewproxy.yaml, which says once how to run a service and
// what its messages look like.
package project

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// FileName is the file that is read from the current folder.
const FileName = "skewproxy.yaml"

// Keys is the file's top level, as it is written.
type Keys struct {
	Schema     string            `yaml:"$schema" doc:"Where an editor finds the JSON Schema. It has no other effect."`
	Version    int               `yaml:"version" doc:"The version of this format, which is 1."`
	Family     Family            `yaml:"family" doc:"The kind of broker that the service uses."`
	BrokerKeys settings.Value    `yaml:"brokers" doc:"In place of family, for a service with several brokers: each family, with the keys that are its own. All of them run in every scenario."`
	Command    []string          `yaml:"command" doc:"What starts the service: a shell command, or a program and its arguments as a list."`
	Env        map[string]string `yaml:"env" doc:"More variables for the command, --feed and --verify. ${NAME} is one that they are given."`
	// Shared holds the keys for every broker that does not set its own.
	Shared  Broker            `yaml:",inline"`
	Verify  string            `yaml:"verify" doc:"A shell command that checks the service's work after each run. A non-zero exit fails the run."`
	Restart bool              `yaml:"restart" doc:"Start the command again when it exits, as a supervisor would."`
	Has     []scenario.Need   `yaml:"has" doc:"What the service has that the wire can't show, so that test includes the scenarios which need it."`
	Set     map[string]string `yaml:"set" doc:"Parameters, for the scenarios that have them."`
	Only    []string          `yaml:"only" doc:"Patterns for the scenarios that test runs. Left out, all that apply."`
	Known   string            `yaml:"known" doc:"A file of the failures that test expects."`
	// Parallel is 0 when it is left out.
	Parallel int    `yaml:"parallel" doc:"How many runs to make at a time. Left out, 1."`
	Out      string `yaml:"out" doc:"The folder for the reports, the traces and the service's output."`
}

// Broker is what a service needs of one of its brokers.
type Broker struct {
	Family Family
	brokers.Content
	Entities []string        `yaml:"entities" doc:"Patterns for the queues or topics to feed. Left out, those that the service takes its work from."`
	Setup    []brokers.Setup `yaml:"setup" doc:"Entities that the service expects to exist, as in a scenario."`
	Options  settings.Value  `yaml:"broker" doc:"The local broker's options, where a scenario does not set them."`
}

// Configure sets a local broker's options. A name alone, such as apache, stands for the key type.
func (b Broker) Configure(options brokers.Options) (err error) {
	keys := b.Options
	if choice, several := options.(registry.BrokerChoice); several && !keys.Absent() && keys.Node.Kind == yaml.ScalarNode {
		if _, keys, err = settings.Pick(keys, "type", "broker", choice.Kinds(), func(kind string) string { return kind }); err != nil {
			return err
		}
	}
	return keys.Decode(options)
}

// Project is a valid skewproxy.yaml, or the flags that stand for one.
type Project struct {
	Keys
	// Path is the file, or empty when there is none.
	Path    string
	Brokers []Broker
}

// Load reads the project file in the current folder, and returns an empty project if there is none.
func Load() (*Project, error) {
	for _, name := range []string{FileName, "skewproxy.yml"} {
		source, err := scenario.ReadFile(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case source.IsProject(): // a scenario may have this name too
			return Parse(source)
		}
	}
	return new(Project), nil
}

// Parse reads a project file. An error in it is a *settings.Error that names the file.
func Parse(source scenario.Source) (*Project, error) {
	p := &Project{Path: source.Name}
	err := p.parse(source.Data)
	if placed, ok := errors.AsType[*settings.Error](err); ok {
		placed.File = source.Name
	}
	return p, err
}

func (p *Project) parse(data []byte) error {
	root, err := settings.Parse(data)
	if err != nil {
		return err
	}
	acceptFlagNames(root)
	if err := cmp.Or(scenario.CheckVersion(root), root.Decode(&p.Keys), scenario.CheckEnv(p.Env, root), p.loadContent(&p.Shared, root)); err != nil {
		return err
	}
	p.Known, p.Out = p.resolve(p.Known), p.resolve(p.Out)
	if p.Family != "" && !p.BrokerKeys.Absent() {
		return root.At("family").Errorf("brokers is given too; list this family there")
	}
	if p.Family != "" {
		p.Brokers = []Broker{{Family: p.Family}}
	}
	if err := p.parseBrokers(); err != nil {
		return err
	}
	return p.checkOptions(root)
}

// acceptFlagNames reads the key header, which is the flag's name, as headers.
func acceptFlagNames(v settings.Value) {
	entries, _ := v.Entries() // decoding reports the error
	for _, e := range entries {
		if strings.EqualFold(e.Name, "header") {
			e.Key.Node.Value = "headers"
		}
	}
}

// parseBrokers takes a mapping from families to their keys, or a list of families.
func (p *Project) parseBrokers() error {
	entries, err := p.BrokerKeys.Entries()
	if !p.BrokerKeys.Absent() && p.BrokerKeys.Node.Kind != yaml.MappingNode {
		entries, err = nil, nil
		for _, item := range p.BrokerKeys.Items() {
			entries = append(entries, settings.Entry{Key: item, Name: item.Node.Value})
		}
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		var b Broker
		if b.Family, err = ParseFamily(e.Name); err != nil {
			return e.Key.Errorf("%s", err)
		}
		if slices.Contains(p.Families(), b.Family) {
			return e.Key.Errorf("%s is listed twice; remove one", b.Family)
		}
		acceptFlagNames(e.Value)
		if err := cmp.Or(e.Value.Decode(&b), p.loadContent(&b, e.Value)); err != nil {
			return err
		}
		p.Brokers = append(p.Brokers, b)
	}
	return nil
}

func (p *Project) loadContent(b *Broker, at settings.Value) error {
	if err := b.Load(filepath.Dir(p.Path)); err != nil {
		return at.Blame(err)
	}
	for i := range b.Setup {
		item := at.At("setup").Items()[i]
		if b.Setup[i].Entity == "" {
			return item.Errorf(`"entity" is missing; name the queue or topic to make`)
		}
		if err := scenario.CheckSetup(&b.Setup[i], filepath.Dir(p.Path), item); err != nil {
			return err
		}
	}
	return nil
}

// checkOptions refuses options that a family's local broker lacks.
func (p *Project) checkOptions(root settings.Value) error {
	if len(p.Brokers) > 1 && (len(p.Shared.Setup) > 0 || !p.Shared.Options.Absent()) {
		return root.At("brokers").Errorf("with several brokers, setup and broker go under the one that they are for")
	}
	for _, family := range p.Families() {
		if err := p.Broker(family).Configure(family.Proxies(scenario.Overrides{})[0].Broker); err != nil {
			return err
		}
	}
	return nil
}

// resolve makes a path in the file relative to the current folder.
func (p *Project) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.Path), path)
}

// Families lists the families of the service's brokers.
func (p *Project) Families() (families []Family) {
	for _, b := range p.Brokers {
		families = append(families, b.Family)
	}
	return families
}

// Broker returns a family's own keys, with the shared ones where it has none.
func (p *Project) Broker(family Family) Broker {
	b := Broker{Family: family}
	if i := slices.Index(p.Families(), family); i >= 0 {
		b = p.Brokers[i]
	}
	if !b.Given() {
		b.Content = p.Shared.Content
	}
	if len(b.Entities) == 0 {
		b.Entities = p.Shared.Entities
	}
	// What is to be made on one family's broker means nothing to another's.
	if len(p.Brokers) == 0 || slices.Contains(p.Families(), family) {
		b.Setup = slices.Concat(p.Shared.Setup, b.Setup)
		if b.Options.Absent() {
			b.Options = p.Shared.Options
		}
	}
	return b
}

// Arguments returns the command as a program and its arguments.
func (p *Project) Arguments(shell func(line string) []string) []string {
	if len(p.Command) != 1 {
		return p.Command
	}
	if strings.ContainsAny(p.Command[0], "|&;<>()$`\\\"'*?[#~=\n") {
		return shell(p.Command[0])
	}
	return strings.Fields(p.Command[0])
}

// Validate checks the keys that stand alone.
func (k *Keys) Validate() error {
	if slices.Contains(k.Has, scenario.NeedDriver) {
		return errors.New("has: a service is no driver; `skewproxy certify` runs those scenarios")
	}
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/run/process"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/run/service"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// serviceFlags describe a service to test, run and explore. Each is also a key of skewproxy.yaml.
type serviceFlags struct {
	runFlags
	env, headers, entities            []string
	body, bodyFile, key, feed, verify string
	restart                           bool

	// project is the file with the flags laid over it, once load has run.
	project *project.Project
	// typed is the command after --, if there is one.
	typed []string
}

func (f *serviceFlags) add(cmd *cobra.Command) {
	f.runFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.env, "env", nil, "give the command a variable, as `NAME=VALUE`; ${NAME} is one that it is given")
	flags.StringVar(&f.body, "body", "", "feed messages with this `TEMPLATE` as their body; ${id} is each one's id")
	flags.StringVar(&f.bodyFile, "body-file", "", "take the body's template from `FILE`")
	flags.StringArrayVar(&f.headers, "header", nil, "give the messages a header, as `NAME=VALUE`")
	flags.StringVar(&f.key, "key", "", "give the messages a key, from this `TEMPLATE`")
	flags.StringVar(&f.feed, "feed", "", "have the shell command `CMD` send the messages: one for each line of $SKEWPROXY_IDS")
	flags.StringSliceVar(&f.entities, "entities", nil, "feed only the queues or topics that match a `PATTERN`")
	flags.StringVar(&f.verify, "verify", "", "run the shell command `CMD` after each run; a non-zero exit fails it")
	flags.BoolVar(&f.restart, "restart", false, "start the command again when it exits, as a supervisor would")
}

// load reads skewproxy.yaml, unless the command is a driver, and lays the flags over
// it. It returns the arguments before --.
func (f *serviceFlags) load(cmd *cobra.Command, args []string, driver bool) (own []string, err error) {
	if f.project = new(project.Project); !driver {
		if f.project, err = project.Load(); err != nil {
			return nil, err
		}
	}
	own = args
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		own, f.typed = args[:dash], args[dash:]
	}
	switch {
	case len(f.command()) > 0:
	case f.project.Path != "":
		return nil, fmt.Errorf("%s has no command; add one there, or give it after --", f.project.Path)
	default:
		return nil, usage(cmd)
	}
	p := f.project
	p.Verify, f.out = cmp.Or(f.verify, p.Verify), cmp.Or(f.out, p.Out)
	if cmd.Flags().Changed("restart") {
		p.Restart = f.restart
	}
	if p.Env, err = withPairs(p.Env, "--env", f.env); err != nil {
		return nil, err
	}
	if err := f.overlay(&p.Shared); err != nil {
		return nil, err
	}
	for i := range p.Brokers {
		if b := &p.Brokers[i]; b.Given() || len(b.Entities) > 0 {
			if !b.Given() {
				b.Content = p.Shared.Content
			}
			err = cmp.Or(err, f.overlay(b))
		}
	}
	return own, cmp.Or(err, checkNames(own), runner.CheckCommand(f.command()))
}

// overlay replaces what the file says of a broker's messages with what the flags say.
func (f *serviceFlags) overlay(b *project.Broker) (err error) {
	if len(f.entities) > 0 {
		b.Entities = f.entities
	}
	given := brokers.Content{Body: settings.Text(f.body), BodyFile: f.bodyFile, Key: f.key, Feed: f.feed}
	if given.Headers, err = withPairs(nil, "--header", f.headers); err != nil || !given.Given() {
		return err
	}
	if err := given.Load("."); err != nil {
		key, cause, _ := strings.Cut(err.Error(), ": ")
		return fmt.Errorf("--%s: %s", strings.ReplaceAll(key, "_", "-"), cause)
	}
	if given.Feed == "" {
		given.Body, given.Key = cmp.Or(given.Body, b.Body), cmp.Or(given.Key, b.Key)
		given.Headers, err = withPairs(b.Headers, "--header", f.headers)
	}
	b.Content = given
	return err
}

// withPairs returns base with the NAME=VALUE pairs added. Its error does not repeat a pair, which may be a secret.
func withPairs(base map[string]string, flag string, pairs []string) (map[string]string, error) {
	all := map[string]string{}
	maps.Copy(all, base)
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !ok || name == "" || strings.ContainsAny(name, " \t") {
			return nil, fmt.Errorf("%s: write NAME=VALUE", flag)
		}
		all[name] = value
	}
	return all, nil
}

func (f *serviceFlags) command() []string {
	if len(f.typed) > 0 {
		return f.typed
	}
	return f.project.Arguments(process.Shell)
}

// options returns the runner's options for the service.
func (f *serviceFlags) options(a *app, driver bool) runner.Options {
	o := f.runFlags.options(a, f.command(), driver)
	o.Verify, o.Restart = f.project.Verify, f.project.Restart
	a.tail = f.repeatTail()
	o.RepeatTail = a.tail.stored()
	return o
}

// adapting makes each run of o take what the project says of the service. Once
// there is a project or a kind of message, and no entity is named, a catalogue
// scenario feeds what the service subscribes to.
func (f *serviceFlags) adapting(ctx context.Context, o runner.Options) runner.Options {
	p := f.project
	described := p.Path != "" || p.Shared.Given() || len(p.Shared.Entities) > 0
	late := described && !o.Driver && f.Set["entity"] == "" && p.Set["entity"] == ""
	o.Adapt = service.Adapter(ctx, p, late, o)
	return o
}

// repeatTail lists the flags that were given, and the command.
func (f *serviceFlags) repeatTail() (t repeatTail) {
	for _, pair := range f.env {
		t.addPair("--env", pair)
	}
	for _, pair := range f.headers {
		t.addPair("--header", pair)
	}
	for _, flag := range [][2]string{{"--body", f.body}, {"--key", f.key}, {"--feed", f.feed}, {"--verify", f.verify}} {
		if flag[1] != "" {
			t.add(flag[0])
			t.addPrivate(flag[1])
		}
	}
	if f.bodyFile != "" {
		t.add("--body-file", f.bodyFile)
	}
	if len(f.entities) > 0 {
		t.add("--entities", strings.Join(f.entities, ","))
	}
	if f.restart {
		t.add("--restart")
	}
	t.addCommand(f.typed)
	return t
}

// checkNames refuses a variable that was put where a scenario goes, without repeating its value.
func checkNames(names []string) error {
	if slices.ContainsFunc(names, func(name string) bool {
		before, _, pair := strings.Cut(name, "=")
		return pair && !strings.ContainsAny(before, `/\.`)
	}) {
		return errors.New("NAME=VALUE needs a flag before it: --set for a parameter, or --env for a variable")
	}
	return nil
}

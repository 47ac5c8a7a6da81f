package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// runFlags are the flags of every command that runs a scenario.
type runFlags struct {
	scenario.Overrides
	seed uint64
	out  string
}

func (f *runFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(paramsFlag{&f.Set}, "set", "change a parameter, as `NAME=VALUE`")
	flags.StringArrayVar(&f.Upstream, "upstream", nil, "use the broker at `[PROXY=]ADDR` in place of a local one")
	flags.StringArrayVar(&f.Listen, "listen", nil, "listen at `[PROXY=]ADDR`")
	flags.StringVar(&f.Broker, "broker", "", "start this `KIND` of local Kafka: kfake or apache")
	flags.BoolVar(&f.TLS, "tls", false, "speak TLS to the client, with the run's own CA")
	flags.Var(durationFlag{&f.Duration}, "duration", "end the run after this long")
	flags.BoolVar(&f.FailFast, "fail-fast", false, "end the run at the first failure")
	flags.StringVar(&f.out, "out", "", "write the reports, the traces and the clients' output to `DIR`")
	flags.Uint64Var(&f.seed, "seed", 0, "draw every chance from this seed (default: a new one)")
	f.seed = rand.Uint64N(1_000_000)
}

// options returns the runner's options for a command.
func (f *runFlags) options(a *app, command []string, driver bool) runner.Options {
	o := runner.Options{Command: command, Driver: driver, Seed: f.seed, Out: f.out, Log: a.log}
	a.tail = repeatTail{}
	a.tail.addCommand(command)
	o.RepeatTail = a.tail.stored()
	if a.verbose {
		o.Echo = a.stderr
	}
	return o
}

// splitAtDash separates a command's own arguments from the command after --.
func splitAtDash(cmd *cobra.Command, args []string) (own, command []string, err error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 1 || dash == len(args) {
		return nil, nil, usage(cmd)
	}
	return args[:dash], args[dash:], checkNames(args[:dash])
}

// usage repeats none of the arguments, which may hold credentials.
func usage(cmd *cobra.Command) error {
	return fmt.Errorf("name what to run, then --, then the command: skewproxy %s", cmd.Use)
}

// completeScenario offers the catalogue's names, and files as the shell does.
func completeScenario(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(scenario.Catalogue(), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveDefault
}

type paramsFlag struct{ params *map[string]string }

func (paramsFlag) String() string { return "" }
func (paramsFlag) Type() string   { return "NAME=VALUE" }

func (f paramsFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write NAME=VALUE, such as skew=9s")
	}
	if *f.params == nil {
		*f.params = map[string]string{}
	}
	(*f.params)[strings.TrimSpace(name)] = value
	return nil
}

// durationFlag takes a time above zero, as a scenario writes it.
type durationFlag struct{ value *time.Duration }

func (durationFlag) Type() string { return "duration" }

func (f durationFlag) String() string {
	if *f.value == 0 {
		return ""
	}
	return f.value.String()
}

func (f durationFlag) Set(text string) (err error) {
	if *f.value, err = units.ParseDuration(text); err == nil && *f.value <= 0 {
		return errors.New("write a time above 0, such as 60s")
	}
	return err
}

// Package runner runs a command through a scenario, from set-up to verdict.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// TraceFile is the name of the trace in a run's folder.
const TraceFile = "trace.jsonl"

// Options says how to run a scenario.
type Options struct {
	Command []string
	// ShownAs, if set, stands for Command in reports.
	ShownAs []string
	// Driver says that the command speaks the driver contract.
	Driver bool
	Seed   uint64
	// Out is the folder of the report, and Folder the one below it, with slashes,
	// for this run's trace and its clients' output. With no Out, nothing is kept.
	Out, Folder string
	// Pool shares costly brokers between runs. It may be nil.
	Pool *brokers.Pool
	Log  zerolog.Logger
	// Echo also gets the clients' output, if it is set.
	Echo io.Writer
	// Progress is called several times a second with the result so far, if it is set.
	Progress func(report.Run)
}

// Run runs a scenario. When ctx ends, the clients are stopped and the run is
// inconclusive at best. An error with an empty Verdict means that the run never
// began; one with a Verdict means that its files are not whole.
func Run(ctx context.Context, sc *scenario.Scenario, o Options) (report.Run, error) {
	if err := CheckCommand(o.Command); err != nil {
		return report.Run{}, err
	}
	dir, discard, err := o.folder()
	if err != nil {
		return report.Run{}, err
	}
	defer discard()
	options := testbed.Options{Seed: o.Seed, Repeat: o.repeat(sc), Trace: filepath.Join(dir, TraceFile), Pool: o.Pool, Log: o.Log}
	if o.Driver {
		options.Workload = &sc.Driver.Workload
	}
	st, err := testbed.Open(ctx, forCommand(*sc, o.Driver), options)
	if err != nil {
		return report.Run{}, err
	}
	s := &session{Options: o, stage: st, dir: dir}
	cutShort, failure := s.play(ctx)
	run, err := st.Finish(cutShort)
	if failure != nil {
		return report.Run{}, failure
	}
	if run.Output = s.output.String(); o.Out != "" {
		run.Trace = path.Join(o.Folder, TraceFile)
	}
	return run, errors.Join(err, s.logErr)
}

// CheckCommand says why a command can't start, if that is plain beforehand.
func CheckCommand(command []string) error {
	if len(command) == 0 {
		return errors.New("there is no command to run; put it after --, as in: skewproxy run SCENARIO -- node app.js")
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("can't start the command: %w", err)
	}
	return nil
}

func (o Options) folder() (dir string, discard func(), err error) {
	if o.Out == "" {
		dir, err = os.MkdirTemp("", "skewproxy-run-")
		return dir, func() { _ = os.RemoveAll(dir) }, err
	}
	dir = filepath.Join(o.Out, filepath.FromSlash(o.Folder))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, fmt.Errorf("--out: %w", err)
	}
	return dir, func() {}, nil
}

func (o Options) repeat(sc *scenario.Scenario) string {
	args := append([]string{"skewproxy", "run", sc.Name}, sc.Overrides.Flags()...)
	if o.Driver {
		args = append(args, "--driver")
	}
	command := o.Command
	if o.ShownAs != nil {
		command = o.ShownAs
	}
	return report.Command(slices.Concat(args, []string{"--seed", strconv.FormatUint(o.Seed, 10), "--"}, command)...)
}

// forCommand returns the scenario with all that a run of a command adds to it.
func forCommand(sc scenario.Scenario, driven bool) *scenario.Scenario {
	if driven {
		sc.Assertions, sc.Declare = slices.Concat(sc.Assertions, sc.DriverAssertions), slices.Concat(sc.Declare, sc.Driver.Declare)
	}
	for _, kind := range assertions.Types() {
		implied := kind.Name == judge.ClientExit || driven && kind.Driven
		if implied && !slices.ContainsFunc(sc.Assertions, func(s judge.Spec) bool { return s.Type == kind.Name }) {
			sc.Assertions = append(slices.Clip(sc.Assertions), judge.Implied(kind))
		}
	}
	return &sc
}

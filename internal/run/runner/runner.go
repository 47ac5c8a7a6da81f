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
	"runtime"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/process"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// TraceFile is the name of the trace in a run's folder.
const TraceFile = "trace.jsonl"

// Options says how to run a scenario.
type Options struct {
	Command []string
	// ShownAs, if set, stands for Command in reports.
	ShownAs []string
	// RepeatHead, if set, gives the start of the line that repeats a run, in place of
	// skewproxy run and the scenario. RepeatTail is its end, as a shell reads it.
	RepeatHead func(*scenario.Scenario) []string
	RepeatTail string
	// Adapt, if set, returns a changed copy of each scenario, to run in its place.
	Adapt func(*scenario.Scenario) (*scenario.Scenario, error)
	// Verify is a shell command that checks the clients' work after the run.
	Verify string
	// Restart starts the command again whenever it exits.
	Restart bool
	// Watch, if set, is shown every event, under the terms of Engine.Listen.
	Watch func(*wire.Event)
	// Lingers is that of testbed.Limits.
	Lingers func() bool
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
	sc, err := o.complete(sc)
	if err != nil {
		return report.Run{}, err
	}
	dir, discard, err := o.folder()
	if err != nil {
		return report.Run{}, err
	}
	defer discard()
	s := &session{Options: o, dir: dir, stopping: make(chan struct{})}
	if s.workspace, err = NewWorkspace(dir); err != nil {
		return report.Run{}, err
	}
	defer s.workspace.Close()
	if err := s.open(ctx, sc); err != nil {
		return report.Run{}, err
	}
	cutShort, failure := s.play(ctx)
	run, err := s.bed.Finish(cutShort)
	if failure != nil {
		return report.Run{}, failure
	}
	s.showCheck(&run)
	if run.Output = s.output.String(); o.Out != "" {
		run.Trace = path.Join(o.Folder, TraceFile)
	}
	return run, errors.Join(err, s.logErr)
}

func (s *session) open(ctx context.Context, sc *scenario.Scenario) (err error) {
	options := testbed.Options{Seed: s.Seed, Repeat: s.repeat(sc), Pool: s.Pool, Log: s.Log}
	if s.Out != "" {
		options.Trace = filepath.Join(s.dir, TraceFile)
	}
	if s.Driver {
		options.Workload = &sc.Driver.Workload
	}
	options.IDPrefix = IDPrefix(sc)
	if s.bed, err = testbed.Open(ctx, s.workspace.Prepare(*sc), options); err == nil {
		s.workspace.Attach(s.bed)
	}
	return err
}

// complete returns the scenario as it is to be run, or says why it can't be.
func (o Options) complete(sc *scenario.Scenario) (_ *scenario.Scenario, err error) {
	if err := CheckCommand(o.Command); err != nil {
		return nil, err
	}
	if !process.CanPause && slices.Contains(sc.ProcessFaults(), "pause-client") {
		return nil, fmt.Errorf("%s: pause-client does not work on %s", sc.Name, runtime.GOOS)
	}
	if o.Adapt != nil {
		if sc, err = o.Adapt(sc); err != nil {
			return nil, err
		}
	}
	return o.forCommand(*sc), nil
}

// CheckCommand says why a command can't start, if that is plain beforehand. It
// repeats nothing but a program's name, since the rest may hold credentials.
func CheckCommand(command []string) error {
	if len(command) == 0 {
		return errors.New("there is no command to run; put it after --, as in: skewproxy run SCENARIO -- node app.js")
	}
	switch _, err := exec.LookPath(command[0]); {
	case err == nil:
		return nil
	case strings.ContainsAny(command[0], " \t\n"):
		return errors.New("can't start the command: its first word has a space in it, and names no program; give each argument as a word of its own, or use sh -c")
	case strings.Contains(command[0], "="):
		return errors.New("can't start the command: it begins with a variable; give that with --env NAME=VALUE")
	default:
		return fmt.Errorf("can't start the command: %w", err)
	}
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

// forCommand returns the scenario with all that a run of a command adds to it.
func (o Options) forCommand(sc scenario.Scenario) *scenario.Scenario {
	if o.Driver {
		sc.Assertions, sc.Declare = slices.Concat(sc.Assertions, sc.DriverAssertions), slices.Concat(sc.Declare, sc.Driver.Declare)
	}
	for _, kind := range assertions.Types() {
		verifies := kind.Name == verifyAssertion && o.Verify != ""
		implied := kind.Name == judge.ClientExit || o.Driver && kind.Driven || verifies
		if implied && !slices.ContainsFunc(sc.Assertions, func(s judge.Spec) bool { return s.Type == kind.Name }) {
			spec := judge.Implied(kind)
			spec.Implicit = !verifies // a check that did not run is no pass
			sc.Assertions = append(slices.Clip(sc.Assertions), spec)
		}
	}
	return &sc
}

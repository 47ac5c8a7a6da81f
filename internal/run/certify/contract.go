package certify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// exitWithin is how long a driver has to exit when it has no more to do.
	exitWithin = 30 * time.Second
	// workFor is how long a driver works before its input ends.
	workFor = time.Second
)

// Check is one rule of the contract, and how a driver kept it.
type Check struct {
	Rule   string
	Status report.Status // pass, fail or unsupported
	Detail string
	// Output is the end of the driver's log.
	Output string
}

func checked(rule, problem, output string) Check {
	if problem == "" {
		return Check{Rule: rule, Status: report.StatusPass}
	}
	return Check{rule, report.StatusFail, problem, output}
}

// CheckDriver tries a driver on a suite's controls, and then on the corners of
// the contract. o must have an Out.
func CheckDriver(ctx context.Context, suite *Suite, o runner.Options, done func(Check)) (err error) {
	o.Driver, o.Pool = true, new(brokers.Pool)
	defer func() { err = errors.Join(err, o.Pool.Close()) }()
	var working *scenario.Scenario
	for i, c := range suite.Cases {
		if c.Grade != report.Control {
			break
		}
		o.Folder = runner.Folder(i, c.Name)
		check, err := checkControl(ctx, c, o)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if done(check); check.Status == report.StatusPass && working == nil {
			working = c.Scenario
		}
	}
	if working == nil {
		done(checked("does the workload of some control", "It passed none, so the rest of the contract can't be tried.", ""))
		return nil
	}
	return checkCorners(ctx, working, o, done)
}

func checkControl(ctx context.Context, c Case, o runner.Options) (Check, error) {
	rule := "does and reports the workload of " + c.Name
	run, err := runner.Run(ctx, c.Scenario, o)
	if err != nil {
		return Check{}, err
	}
	status, detail := run.Status()
	if status == report.StatusUnsupported {
		return Check{Rule: rule, Status: status, Detail: detail}, nil
	}
	seen, err := readConduct(filepath.Join(o.Out, run.Trace))
	return checked(rule, cmp.Or(detail, seen.undone(c.Scenario), seen.unjoined(), seen.unended()), run.Output), err
}

func checkCorners(ctx context.Context, sc *scenario.Scenario, o runner.Options, done func(Check)) error {
	endless := sc.Driver.Workload
	endless.Count, endless.Interval = 0, 100*time.Millisecond
	strangeRole, strangeOption := endless, endless
	strangeRole.Role, strangeOption.Options = "no-such-role", map[string]string{"no-such-option": "1"}
	laterVersion := bytes.Replace(endless.Line(sc.Entity), fmt.Append(nil, `"version":`, driver.Version), []byte(`"version":999`), 1)
	for _, c := range []corner{
		{"works until its input ends, then says done and exits", endless.Line(sc.Entity), wire.Done},
		{"answers unsupported to an unknown role", strangeRole.Line(sc.Entity), wire.Unsupported},
		{"answers unsupported to an unknown option", strangeOption.Line(sc.Entity), wire.Unsupported},
		{"answers unsupported to a later version", laterVersion, wire.Unsupported},
	} {
		check, err := c.try(ctx, sc, o)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		done(check)
	}
	return nil
}

// corner is a workload that no scenario can ask for, and the report that must answer it.
type corner struct {
	rule string
	line []byte
	want wire.Kind
}

func (c corner) try(ctx context.Context, sc *scenario.Scenario, o runner.Options) (Check, error) {
	st, err := testbed.Open(ctx, sc, testbed.Options{Pool: o.Pool, Log: o.Log})
	if err != nil {
		return Check{}, err
	}
	defer st.Close()
	p, err := startProbe(st, o.Command, c.line)
	if err != nil {
		return Check{}, err
	}
	p.finish(ctx)
	return checked(c.rule, c.judge(p), p.log.String()), nil
}

func (c corner) judge(p *probe) string {
	_, answered := p.said[c.want]
	switch broken, isBroken := p.said[wire.Broken]; {
	case isBroken:
		return "It broke the contract: " + broken
	case p.killed:
		return fmt.Sprintf("It was still running %s after its input ended.", exitWithin)
	case !answered:
		return fmt.Sprintf("It never said %s.", c.want)
	case p.process.Status() != "":
		return "It ended with " + p.process.Status() + "."
	case p.early && c.want == wire.Done:
		return "It exited before its input ended, though its count was 0."
	}
	return ""
}

// Package report holds the results of runs, as report.json stores them.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Version is the version of report.json.
const Version = 1

// The limits of a report.json that is read. An empty run takes a hundred times its
// length in memory, so objects and values are counted before any is decoded.
const (
	maxBytes   = 64 << 20
	maxObjects = 300_000
	maxValues  = 2_000_000
)

// The exit codes.
const (
	ExitPass         = 0
	ExitFail         = 1
	ExitError        = 2
	ExitInconclusive = 3
)

// Report is the result of one command.
type Report struct {
	Version int                `json:"version"`
	Verdict assertions.Verdict `json:"verdict"`
	Suite   *Suite             `json:"suite,omitzero"`
	// Conclusions are what a search found, a sentence each.
	Conclusions []string `json:"conclusions,omitzero"`
	Runs        []Run    `json:"runs"`
}

// About says which run a report or a trace belongs to.
type About struct {
	Scenario string            `json:"scenario"`
	Summary  string            `json:"summary,omitzero"`
	Seed     uint64            `json:"seed"`
	Params   map[string]string `json:"params,omitzero"`
	// Repeat is the command that repeats the run, without its credentials.
	Repeat  string    `json:"repeat,omitzero"`
	Started time.Time `json:"started,omitzero"`
}

// Run is the result of one scenario.
type Run struct {
	About
	Case    *Case              `json:"case,omitzero"`
	Verdict assertions.Verdict `json:"verdict"`
	// Reasons say what keeps the run from passing, beyond its assertions.
	Reasons  []string      `json:"reasons,omitzero"`
	Trace    string        `json:"trace,omitzero"` // relative to the report
	Duration time.Duration `json:"duration"`
	Events   uint64        `json:"events"`
	Driver   *Driver       `json:"driver,omitzero"`
	Clocks   []Clock       `json:"clocks,omitzero"`
	// Messages is the account of each entity.
	Messages []Account `json:"messages,omitzero"`
	// Recovery is how long the clients took to recover from the faults, if they did.
	Recovery *time.Duration `json:"recovery,omitzero"`

	Faults     []Fault     `json:"faults"`
	Assertions []Assertion `json:"assertions"`

	// Output is the end of the clients' output. It goes to the terminal when a
	// client failed, and into no report.
	Output string `json:"-"`
}

// Driver is what a driver said of itself.
type Driver struct {
	SDK         string `json:"sdk,omitzero"`
	Version     string `json:"version,omitzero"`
	Unsupported string `json:"unsupported,omitzero"` // why it can't do the workload
	Broken      string `json:"broken,omitzero"`      // how it broke the contract
	// Settings holds what the driver changed from its SDK's defaults.
	Settings map[string]string `json:"settings,omitzero"`
}

// Clock is the last estimate of a remote broker's clock.
type Clock struct {
	Proxy  string        `json:"proxy"`
	Ahead  time.Duration `json:"ahead"`
	Within time.Duration `json:"within"`
}

// Fault is how often a fault matched an operation, and how often it fired.
type Fault struct {
	Type     string `json:"type"`
	Name     string `json:"name"`
	Matched  int    `json:"matched"`
	Fired    int    `json:"fired"`
	MinFired int    `json:"min_fired"`
	// GaveUp counts the holds that ended before what they waited for.
	GaveUp int `json:"gave_up,omitzero"`
	// Overflowed says that it met more messages than it could count.
	Overflowed bool `json:"overflowed,omitzero"`
}

// Assertion is one assertion's result.
type Assertion struct {
	Type     string             `json:"type"`
	Name     string             `json:"name"`
	Level    string             `json:"level,omitzero"`
	Verdict  assertions.Verdict `json:"verdict"`
	Reason   string             `json:"reason,omitzero"`
	Findings []Finding          `json:"findings"`
}

// Finding is a failure with its story: its events and marks in words, in order.
type Finding struct {
	assertions.Finding
	Story []Line `json:"story,omitzero"`
	// Forgotten is how many of its events the story lacks, because a long run had no trace.
	Forgotten int `json:"forgotten,omitzero"`
}

// Line is one moment of a story. A mark has no Seq.
type Line struct {
	Seq  uint64        `json:"seq,omitzero"`
	At   time.Duration `json:"at"`
	Text string        `json:"text"`
}

// New returns the report of some runs. A failure outranks an inconclusive run.
func New(runs ...Run) Report {
	r := Report{Version: Version, Verdict: assertions.Pass, Runs: append([]Run{}, runs...)}
	if len(runs) == 0 {
		r.Verdict = assertions.Inconclusive
	}
	for _, run := range runs {
		r.Verdict = Worse(r.Verdict, run.Verdict)
	}
	return r
}

// Worse returns the verdict that outranks the other.
func Worse(a, b assertions.Verdict) assertions.Verdict {
	if a == assertions.Fail || b == assertions.Pass {
		return a
	}
	return b
}

// ExitCode returns the exit code for a verdict.
func ExitCode(v assertions.Verdict) int {
	switch v {
	case assertions.Pass:
		return ExitPass
	case assertions.Fail:
		return ExitFail
	default:
		return ExitInconclusive
	}
}

// Save writes the report as JSON.
func (r Report) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// Load reads a report.json.
func Load(path string) (Report, error) {
	var r Report
	data, err := settings.ReadFile(path, maxBytes)
	if err != nil {
		return r, err
	}
	if bytes.Count(data, []byte("{")) > maxObjects || bytes.Count(data, []byte(",")) > maxValues {
		return r, fmt.Errorf("%s is over the limit of %d objects or %d values", path, maxObjects, maxValues)
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s is not a skewproxy report: %w", path, err)
	}
	if r.Version != Version {
		return r, fmt.Errorf("%s has report version %d, and this skewproxy reads version %d", path, r.Version, Version)
	}
	return r, nil
}

package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync/atomic"
	"time"
)

// Driver is a workload, and the means to report on it from any goroutine.
type Driver struct {
	Role, Entity      string
	Count             int // 0 is "until stopped"
	Handler, Interval time.Duration
	Options           map[string]string

	calls atomic.Int64
}

// Call describes one call of the SDK.
type Call struct {
	Op   string        // publish, poll, settle, renew, subscribe, close, ...
	Name string        // the SDK's name for it
	ID   string        // its message, if it has one
	Wait time.Duration // how long the SDK was asked to wait for messages
}

// ErrUnknown is wrapped by the error of a call that may have taken effect. A
// context's error counts as one too.
var ErrUnknown = errors.New("outcome unknown")

// More reports whether there is work left after that many messages.
func (d *Driver) More(ctx context.Context, finished int) bool {
	return ctx.Err() == nil && (d.Count == 0 || finished < d.Count)
}

// IDs yields the ids to publish, one each Interval.
func (d *Driver) IDs(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		for n := 0; d.More(ctx, n); n++ {
			if n > 0 && !Sleep(ctx, d.Interval) || !yield(fmt.Sprint("m", n+1)) {
				return
			}
		}
	}
}

// Duration returns an option that holds a duration, and exits if it holds none.
func (d *Driver) Duration(option string) time.Duration {
	value, err := time.ParseDuration(d.Options[option])
	if err != nil {
		fmt.Fprintf(os.Stderr, "option %s: %v\n", option, err)
		os.Exit(2)
	}
	return value
}

// Received reports that the SDK handed a message over.
func (d *Driver) Received(id string) { report(line{Event: "received", ID: id}) }

// Handle reports a message as received, and works on it for the handler's time.
// It returns false if ctx ended first.
func (d *Driver) Handle(ctx context.Context, id string) bool {
	d.Received(id)
	return Sleep(ctx, d.Handler)
}

// Start reports a call's start. Call end when it returns.
func (d *Driver) Start(c Call) (end func(error)) {
	call := d.calls.Add(1)
	report(line{Event: "start", Call: call, Op: c.Op, Name: c.Name, ID: c.ID, WaitMS: c.Wait.Milliseconds()})
	return func(err error) {
		result := line{Event: "end", Call: call, Outcome: "ok"}
		if err != nil {
			result.Outcome, result.Error = "failed", err.Error()
		}
		if errors.Is(err, ErrUnknown) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			result.Outcome = "unknown"
		}
		report(result)
	}
}

// Do makes a call, reports it and returns its error.
func (d *Driver) Do(c Call, action func() error) error {
	end := d.Start(c)
	err := action()
	end(err)
	return err
}

// Error reports a failure that the SDK announced unasked. id may be empty.
func (d *Driver) Error(op, id string, err error) {
	report(line{Event: "error", Op: op, ID: id, Error: fmt.Sprint(err)})
}

// Sleep waits, and returns false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

type line struct {
	Event   string `json:"event"`
	SDK     string `json:"sdk,omitzero"`
	Version string `json:"version,omitzero"`
	Call    int64  `json:"call,omitzero"`
	Op      string `json:"op,omitzero"`
	Name    string `json:"name,omitzero"`
	ID      string `json:"id,omitzero"`
	WaitMS  int64  `json:"wait_ms,omitzero"`
	Outcome string `json:"outcome,omitzero"`
	Error   string `json:"error,omitzero"`
	Reason  string `json:"reason,omitzero"`

	Settings map[string]string `json:"settings,omitempty"`
}

// report writes a line in one piece, so that goroutines can't mix theirs.
func report(l line) { _ = json.NewEncoder(os.Stdout).Encode(l) }

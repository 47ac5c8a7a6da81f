// Package contract is the driver contract for Go. See docs/drivers.md.
package contract

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

// Spec describes a driver.
type Spec struct {
	// SDK is the name to report, and Module the Go module that gives its version.
	SDK, Module string
	// Options are those that the driver knows, with their defaults.
	Options map[string]string
	// Settings returns what the driver changes from the SDK's defaults for a
	// workload, under the SDK's own names. It may be nil.
	Settings func(*Driver) map[string]string
	Roles    Roles
}

// Roles holds the function for each role. Its context ends at the stop.
type Roles map[string]func(context.Context, *Driver) error

// Unsupported is the error of a role that can't do its workload.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// Main runs the workload's role and exits: with 1 if the role failed before the stop.
func Main(spec Spec) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	driven := os.Getenv("SKEWPROXY_DRIVER") == "1"
	w, err := readWorkload(driven, stop)
	if err != nil {
		fmt.Fprintln(os.Stderr, "reading the workload:", err)
		os.Exit(2)
	}
	d := spec.driverFor(w)
	ready := line{Event: "ready", SDK: spec.SDK, Version: versionOf(spec.Module)}
	if spec.Settings != nil {
		ready.Settings = spec.Settings(d)
	}
	report(ready)
	var reason Unsupported
	switch err := spec.run(ctx, w, d); {
	case driven && errors.As(err, &reason):
		report(line{Event: "unsupported", Reason: string(reason)})
	case err == nil || ctx.Err() != nil:
		report(line{Event: "done"})
	default:
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (s Spec) driverFor(w workload) *Driver {
	d := &Driver{
		Role: w.Role, Entity: w.Entity, Count: w.Count, Options: map[string]string{},
		Handler:  time.Duration(w.HandlerMS * float64(time.Millisecond)),
		Interval: time.Duration(w.IntervalMS * float64(time.Millisecond)),
	}
	maps.Copy(d.Options, s.Options)
	maps.Copy(d.Options, w.Options)
	return d
}

func (s Spec) run(ctx context.Context, w workload, d *Driver) error {
	if w.Version != 1 {
		return Unsupported(fmt.Sprint("unknown contract version ", w.Version))
	}
	for name := range w.Options {
		if _, known := s.Options[name]; !known {
			return Unsupported("unknown option " + name)
		}
	}
	role, known := s.Roles[w.Role]
	if !known {
		return Unsupported("unknown role " + w.Role)
	}
	return role(ctx, d)
}

type workload struct {
	Version    int               `json:"version"`
	Role       string            `json:"role"`
	Entity     string            `json:"entity"`
	Count      int               `json:"count"`
	HandlerMS  float64           `json:"handler_ms"`
	IntervalMS float64           `json:"interval_ms"`
	Options    map[string]string `json:"options"`
}

// readWorkload lays the command line's flags over the line on standard input.
func readWorkload(driven bool, stop func()) (workload, error) {
	w := workload{
		Version: 1, Role: "consume", Options: map[string]string{},
		Entity: cmp.Or(os.Getenv("SKEWPROXY_ENTITY"), "skewproxy"),
	}
	if driven {
		input := bufio.NewReader(os.Stdin)
		text, err := input.ReadBytes('\n')
		if err == nil {
			err = json.Unmarshal(text, &w)
		}
		if err != nil {
			return w, err
		}
		go func() {
			_, _ = io.Copy(io.Discard, input)
			stop()
		}()
	}
	w.parseFlags()
	return w, nil
}

func (w *workload) parseFlags() {
	flag.StringVar(&w.Role, "role", w.Role, "produce or consume")
	flag.StringVar(&w.Entity, "entity", w.Entity, "the queue, topic or hub")
	flag.IntVar(&w.Count, "count", w.Count, "how many messages; 0 is until stopped")
	flag.Func("handler", "the `time` spent on each message", milliseconds(&w.HandlerMS))
	flag.Func("interval", "the `time` between publishes", milliseconds(&w.IntervalMS))
	flag.Func("option", "an option, as `NAME=VALUE`", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write it as NAME=VALUE")
		}
		w.Options[name] = value
		return nil
	})
	flag.Parse()
}

func milliseconds(ms *float64) func(string) error {
	return func(text string) error {
		d, err := time.ParseDuration(text)
		*ms = float64(d) / float64(time.Millisecond)
		return err
	}
}

func versionOf(module string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range build.Deps {
			if dep.Path == module {
				return strings.TrimPrefix(cmp.Or(dep.Replace, dep).Version, "v")
			}
		}
	}
	return "unknown"
}

// Package cli is the skewproxy command. A module that registers faults,
// assertions or protocols of its own builds its binary by calling [Main].
package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/skewproxy/skewproxy/internal/run/process"
)

// version is set by the release build.
var version string

// Main runs the command line in os.Args, and exits the process with its code.
func Main() {
	// With this, a write to a closed pipe only fails, and the reports are still saved.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	bypassHTTPProxy()
	os.Exit(execute(interruptible(), os.Args[1:], os.Stdout, os.Stderr))
}

// interruptible returns a context that the first signal ends. The second signal
// kills the children without their grace, and the third ends skewproxy at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup asks for it to be
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		<-signals
		process.Hurry()
		signal.Stop(signals)
	}()
	return ctx
}

// bypassHTTPProxy keeps the children's loopback traffic from an HTTP proxy that the environment names.
func bypassHTTPProxy() {
	isSet := func(name string) bool { return os.Getenv(name)+os.Getenv(strings.ToUpper(name)) != "" }
	if !slices.ContainsFunc([]string{"http_proxy", "https_proxy", "all_proxy"}, isSet) {
		return
	}
	lower, upper := os.Getenv("no_proxy"), os.Getenv("NO_PROXY")
	for name, hosts := range map[string]string{"no_proxy": cmp.Or(lower, upper), "NO_PROXY": cmp.Or(upper, lower)} {
		if hosts != "*" {
			_ = os.Setenv(name, strings.TrimPrefix(hosts+",127.0.0.1,localhost,::1", ",")) // the name is valid
		}
	}
}

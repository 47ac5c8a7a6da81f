// Package cli is the skewproxy command. A module that registers faults,
// assertions or protocols of its own builds its binary by calling [Main].
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// version is set by the release build.
var version string

// Main runs the command line in os.Args, and exits the process with its code.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal ends skewproxy at once, and its children with it.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

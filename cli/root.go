package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/artifacts"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
)

// app is what every command shares.
type app struct {
	out     *terminal.Printer
	stderr  io.Writer
	log     zerolog.Logger
	verbose bool
	tail    repeatTail
}

var commands []func(*app) *cobra.Command

// register adds a command. Each does so from its own file.
func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

// exitCode ends a command with a code and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// exitWith ends a command with a verdict's code.
func exitWith(v assertions.Verdict) error { return exitCode(report.ExitCode(v)) }

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{out: terminal.New(stdout)}
	a.stderr = a.out.Above(stderr)
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	a.out.Status("")
	var code exitCode
	if err == nil || errors.As(err, &code) {
		return int(code)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == os.Stdout.Name() && errors.Is(err, syscall.EPIPE) {
		return report.ExitError // the reader has gone, which needs no words
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted before there was a result")
	}
	_, _ = io.WriteString(stderr, terminal.Lines("", err.Error()))
	return report.ExitError
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "skewproxy",
		Short: "Make a rare thing happen between a messaging client and its broker, and judge how the client coped",
		Long: `skewproxy sits between an unmodified client and its broker, makes one rare thing
happen on the wire, and judges from the wire whether the client coped.

Exit codes: 0 pass, 1 fail, 2 usage or set-up error, 3 inconclusive.`,
		Example:          "  skewproxy demo\n  skewproxy test kafka -- node worker.js\n  skewproxy list\n  skewproxy run servicebus/lock-skew -- node app.js",
		Version:          fullVersion(),
		SilenceUsage:     true,
		SilenceErrors:    true,
		PersistentPreRun: func(*cobra.Command, []string) { a.log = a.newLog() },
	}
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "show the clients' output and the proxy's debug log")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// What follows an unknown letter may be a password that was meant for the command.
		text := err.Error()
		if strings.HasPrefix(text, "unknown shorthand flag") {
			text, _, _ = strings.Cut(text, " in -")
		}
		return fmt.Errorf("%s; see `%s --help`", text, cmd.CommandPath())
	})
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

func (a *app) newLog() zerolog.Logger {
	console := zerolog.ConsoleWriter{Out: a.stderr, NoColor: true, TimeFormat: time.TimeOnly, FormatMessage: func(message any) string {
		text, _ := message.(string)
		return terminal.Text(text)
	}}
	level := zerolog.InfoLevel
	if a.verbose {
		level = zerolog.DebugLevel
	}
	return zerolog.New(console).Level(level).With().Timestamp().Logger()
}

// save writes the report to the folder out, if there is one.
func (a *app) save(r report.Report, out string) error {
	if out == "" {
		return nil
	}
	if err := artifacts.Write(out, r); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// conclude saves the report, and ends with its verdict's code.
func (a *app) conclude(r report.Report, out string) error {
	return cmp.Or(a.save(r, out), exitWith(r.Verdict))
}

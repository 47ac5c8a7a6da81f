// Package demo runs a fragile and a sound client through one fault, and explains both verdicts.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Demo is a scenario with its two clients.
type Demo struct {
	name, scenario string
	set            map[string]string
	story          string
	// client reads its settings from env, as an application would.
	client func(ctx context.Context, env map[string]string, sound bool, out io.Writer) error
}

var strategies = []string{"fragile", "sound"}

// Names lists the demos. The first is the usual one.
func Names() (names []string) {
	for _, d := range demos {
		names = append(names, d.name)
	}
	return names
}

// Find returns a demo, or the usual one for no name.
func Find(asked string) (Demo, error) {
	if asked == "" {
		return demos[0], nil
	}
	name, ok := settings.Choose(asked, Names())
	if !ok {
		return Demo{}, fmt.Errorf("there is no demo %q; %s", asked, settings.Suggest(asked, Names()))
	}
	return demos[slices.Index(Names(), name)], nil
}

// Client is one of the demo's clients, as a process of its own.
func (d Demo) Client(ctx context.Context, strategy string, out io.Writer) error {
	if !slices.Contains(strategies, strategy) {
		return fmt.Errorf("--client: %s", settings.Suggest(strategy, strategies))
	}
	env := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	if env["SKEWPROXY_ADDR"] == "" {
		return fmt.Errorf("--client needs a proxy: skewproxy run %s -- skewproxy demo %s --client %s", d.scenario, d.name, strategy)
	}
	if err := d.client(ctx, env, strategy == "sound", out); ctx.Err() == nil {
		return err
	}
	return nil
}

// Show runs both clients side by side, as the program self, and prints their results.
func (d Demo) Show(ctx context.Context, out *terminal.Printer, self string, o runner.Options) ([]report.Run, error) {
	out.Printf("%s\n\n", d.story)
	runs := make([]report.Run, len(strategies))
	group, ctx := errgroup.WithContext(ctx)
	for i, strategy := range strategies {
		o := o
		o.Command, o.Folder = []string{self, "demo", d.name, "--client", strategy}, runner.Folder(i, strategy)
		o.ShownAs = append([]string{"skewproxy"}, o.Command[1:]...)
		if strategy == "sound" && out.Live() {
			o.Progress = out.Progress
		}
		group.Go(func() (err error) {
			runs[i], err = d.run(ctx, o)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, run := range runs {
		out.Printf("%s\n%s", out.Paint(terminal.Bold, "The "+strategies[i]+" client says:"), terminal.Lines("  ", run.Output))
		out.Run(run)
		out.Printf("\n")
	}
	out.Printf("Now try your own application, unchanged:\n  skewproxy run %s --set entity=NAME -- CMD...\n", d.scenario)
	return runs, nil
}

func (d Demo) run(ctx context.Context, o runner.Options) (report.Run, error) {
	source, err := scenario.BuiltIn(d.scenario)
	if err != nil {
		return report.Run{}, err
	}
	sc, err := scenario.Parse(source, scenario.Overrides{Set: d.set})
	if err != nil {
		return report.Run{}, err
	}
	return runner.Run(ctx, sc, o)
}

// Verdict is a pass when the fragile client failed and the sound one passed.
func Verdict(runs []report.Run) assertions.Verdict {
	switch fragile, sound := runs[0].Verdict, runs[1].Verdict; {
	case fragile == assertions.Fail && sound == assertions.Pass:
		return assertions.Pass
	case fragile == assertions.Pass || sound == assertions.Fail:
		return assertions.Fail
	default:
		return assertions.Inconclusive
	}
}

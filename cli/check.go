package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
)

func init() { register(newCheckCommand) }

func newCheckCommand(a *app) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "check TRACE...",
		Short:   "Judge a recorded trace again",
		Example: "  skewproxy check out/001-servicebus-lock-skew/trace.jsonl",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(_ *cobra.Command, paths []string) error { return a.check(paths, out) },
	}
	cmd.Flags().StringVar(&out, "out", "", "write the reports to `DIR`")
	return cmd
}

func (a *app) check(paths []string, out string) error {
	var runs []report.Run
	for _, path := range paths {
		run, err := trace.Check(path)
		if err == nil && out != "" {
			run.Trace, err = pathFrom(out, path)
		}
		if err != nil {
			return err
		}
		a.out.Run(run)
		runs = append(runs, run)
	}
	return a.conclude(report.New(runs...), out)
}

// pathFrom makes the folder dir, and returns the way from there to path.
func pathFrom(dir, path string) (string, error) {
	dir, _ = filepath.Abs(dir) // without a working directory, Rel fails below
	path, _ = filepath.Abs(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	way, err := filepath.Rel(dir, path)
	return filepath.ToSlash(way), err
}

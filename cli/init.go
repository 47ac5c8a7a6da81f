package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/schema"
)

func init() {
	register(newInitCommand)
	register(newSchemaCommand)
}

func newInitCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "init PROTOCOL [FILE]",
		Short:   "Write a commented scenario to start from",
		Long:    "Writes a commented scenario for a protocol to FILE: skewproxy.yaml unless you name one, or - for the output.",
		Example: "  skewproxy init kafka chaos/slow.yaml",
		Args:    cobra.MaximumNArgs(2),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return registry.Names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			args = append(args, "", "")
			return a.writeStarter(args[0], cmp.Or(args[1], "skewproxy.yaml"))
		},
	}
}

func (a *app) writeStarter(name, path string) error {
	protocol, err := registry.Choose(name)
	if err != nil {
		return err
	}
	text := schema.Starter(protocol)
	if path == "-" {
		_, err := a.out.Write(text)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	a.out.Printf("Wrote %s. Try it with: %s -- YOUR-CLIENT\n", terminal.Text(path), terminal.Text(report.Command("skewproxy", "run", path)))
	return nil
}

func newSchemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a scenario, for editors",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.out.Write(schema.JSON())
			return err
		},
	}
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/schema"
)

func init() {
	register(newInitCommand)
	register(newSchemaCommand)
}

func newInitCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "init [FAMILY... [-- CMD...] | PROTOCOL FILE | SCENARIO [FILE]]",
		Short: "Write skewproxy.yaml for a service, or a scenario to edit",
		Long: `With families, or nothing, writes a commented skewproxy.yaml that describes a service.
With a protocol and a file, writes a commented scenario. With a catalogue name, copies
that scenario out. A FILE of - is the output.`,
		Example: "  skewproxy init kafka -- node worker.js\n  skewproxy init kafka chaos/slow.yaml\n  skewproxy init kafka/outage",
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return slices.Concat(registry.NamesAndAliases(), scenario.Catalogue()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: a.initialize,
	}
}

func (a *app) initialize(cmd *cobra.Command, args []string) error {
	var command []string
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, command = args[:dash], args[dash:]
	}
	var families []project.Family
	for _, arg := range args {
		if family, err := project.ParseFamily(arg); err == nil {
			families = append(families, family)
		}
	}
	switch {
	case len(families) == len(args):
		return a.create(project.FileName, schema.ProjectStarter(slices.Compact(families), command), "Fit it to your service, and then run: skewproxy test")
	case len(args) > 2 || len(command) > 0:
		return fmt.Errorf("name families, or one protocol or scenario and a file: skewproxy %s", cmd.Use)
	}
	return a.writeScenario(args[0], strings.Join(args[1:], ""))
}

// writeScenario writes a catalogue scenario, or else a protocol's starter.
func (a *app) writeScenario(name, file string) error {
	var text []byte
	if strings.Contains(name, "/") {
		source, err := scenario.BuiltIn(name)
		if err != nil {
			return err
		}
		text, file = fmt.Appendf(nil, "# yaml-language-server: $schema=%s\n%s", schema.URL, source.Data), cmp.Or(file, path.Base(source.Name)+".yaml")
	} else {
		protocol, err := registry.Choose(name)
		if err != nil {
			return err
		}
		text, file = schema.Starter(protocol), cmp.Or(file, project.FileName)
	}
	return a.create(file, text, "Try it with: "+report.Command("skewproxy", "run", file)+" -- YOUR-CLIENT")
}

// create writes a new file, or the output for "-", and says what to do next.
func (a *app) create(path string, text []byte, next string) error {
	if path == "-" {
		_, err := a.out.Write(text)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; remove it, or name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	a.out.Printf("Wrote %s. %s\n", terminal.Text(path), terminal.Text(next))
	return nil
}

func newSchemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:       "schema [scenario|project]",
		Short:     "Print the JSON Schema of a scenario or of skewproxy.yaml, for editors",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"scenario", "project"},
		RunE: func(_ *cobra.Command, args []string) error {
			write := schema.JSON
			if slices.Contains(args, "project") {
				write = schema.ProjectJSON
			}
			_, err := a.out.Write(write())
			return err
		},
	}
}

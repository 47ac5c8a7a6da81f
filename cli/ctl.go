package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/control"
	"github.com/skewproxy/skewproxy/internal/run/control/toxiproxy"
	"github.com/skewproxy/skewproxy/wire"
)

func init() { register(newCtlCommand) }

type ctl struct {
	*app
	client control.Client
}

func newCtlCommand(a *app) *cobra.Command {
	c := &ctl{app: a, client: control.Client{Token: os.Getenv(tokenVariable)}}
	cmd := group("ctl", "Change and question a running `skewproxy serve`",
		leaf("health", "Exit 0 if the server is up", c.bare("GET", "/v1/health")),
		c.envCommand(), c.proxyCommand(),
		c.collection("fault", "/v1/faults", `'{type: delay, by: 2s, match: {op: settle}}'`, c.listFaults),
		c.collection("assertion", "/v1/assertions", `'{type: idle-hang, after: 10s}'`, c.listAssertions),
		leaf("verdict", "Print the verdict so far, and exit with its code", c.verdict("GET", "/v1/verdict")),
		leaf("finish", "End the judging, print the final verdict, and exit with its code", c.verdict("POST", "/v1/finish")),
		c.resetCommand(), c.waitCommand(), c.eventsCommand(),
	)
	cmd.PersistentFlags().StringVar(&c.client.Addr, "control", cmp.Or(os.Getenv("SKEWPROXY_CONTROL"), defaultControl),
		"the server's control `ADDR`; SKEWPROXY_CONTROL sets the default")
	return cmd
}

type action func(ctx context.Context, args []string) error

// leaf makes a command that takes as many arguments as its usage names.
func leaf(use, short string, run action) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " ")),
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

// group makes a command of commands, which refuses one that it lacks.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func (c *ctl) bare(method, path string) action {
	return func(ctx context.Context, _ []string) error { return c.client.Call(ctx, method, path, "", nil) }
}

func (c *ctl) remove(path string) action {
	return func(ctx context.Context, args []string) error {
		return c.client.Call(ctx, "DELETE", path+"/"+url.PathEscape(args[0]), "", nil)
	}
}

// list prints a line for each thing that a path lists.
func list[T any](ctx context.Context, c *ctl, path string, line func(T) string) error {
	var all []T
	err := c.client.Call(ctx, "GET", path, "", &all)
	for _, one := range all {
		c.out.Printf("%s\n", terminal.Text(line(one)))
	}
	return err
}

func (c *ctl) collection(noun, path, example string, listAll action) *cobra.Command {
	add := leaf("add SPEC", "Add one, written as in a scenario, and print its name", func(ctx context.Context, args []string) error {
		var added struct{ Name string }
		if err := c.client.Call(ctx, "POST", path, args[0], &added); err != nil {
			return err
		}
		c.out.Printf("%s\n", terminal.Text(added.Name))
		return nil
	})
	add.Example = fmt.Sprintf("  skewproxy ctl %s add %s", noun, example)
	return group(noun, fmt.Sprintf("List, add, replace and remove %ss", noun),
		leaf("list", "List them", listAll), add,
		leaf("set NAME SPEC", "Replace one", func(ctx context.Context, args []string) error {
			return c.client.Call(ctx, "PUT", path+"/"+url.PathEscape(args[0]), args[1], nil)
		}),
		leaf("remove NAME", "Remove one", c.remove(path)),
	)
}

func (c *ctl) listFaults(ctx context.Context, _ []string) error {
	return list(ctx, c, "/v1/faults", func(f control.Fault) string {
		return fmt.Sprintf("%s  %s  matched %d  fired %d", f.Name, f.Type, f.Matched, f.Fired)
	})
}

func (c *ctl) listAssertions(ctx context.Context, _ []string) error {
	return list(ctx, c, "/v1/assertions", func(a control.Assertion) string {
		return fmt.Sprintf("%s  %s  %s", a.Name, a.Type, a.Verdict)
	})
}

func describeProxy(p toxiproxy.Status) string {
	line := fmt.Sprintf("%s  %s  %s -> %s", p.Name, p.Protocol, p.Listen, report.Redact(p.Upstream))
	if !p.Enabled {
		line += "  disabled"
	}
	for _, t := range p.Toxics {
		line += fmt.Sprintf("  [%s fired %d]", t.Name, t.Fired)
	}
	return terminal.Text(line)
}

func (c *ctl) proxyCommand() *cobra.Command {
	p := toxiproxy.Proxy{Enabled: true}
	add := leaf("add NAME UPSTREAM", "Add a proxy, and print its address", func(ctx context.Context, args []string) error {
		p.Name, p.Upstream = args[0], args[1]
		body, _ := json.Marshal(p) // it holds only text and a flag
		if err := c.client.Call(ctx, "POST", "/proxies", string(body), &p); err != nil {
			return err
		}
		c.out.Printf("%s\n", terminal.Text(p.Listen))
		return nil
	})
	add.Flags().StringVar(&p.Listen, "listen", "", "listen at `ADDR` (default: a free port)")
	add.Flags().StringVar(&p.Protocol, "protocol", "", "decode this `PROTOCOL` (default: tcp)")
	return group("proxy", "List, add and remove proxies",
		leaf("list", "List them", func(ctx context.Context, _ []string) error { return list(ctx, c, "/v1/proxies", describeProxy) }),
		add, leaf("remove NAME", "Remove one", c.remove("/proxies")),
	)
}

func (c *ctl) envCommand() *cobra.Command {
	var client int
	cmd := leaf("env", `Print a client's variables, for eval "$(skewproxy ctl env)"`, func(ctx context.Context, _ []string) error {
		var env map[string]string
		err := c.client.Call(ctx, "GET", fmt.Sprint("/v1/env?client=", client), "", &env)
		for _, name := range slices.Sorted(maps.Keys(env)) {
			c.out.Printf("export '%s'\n", strings.ReplaceAll(name+"="+env[name], "'", `'\''`))
		}
		return err
	})
	cmd.Flags().IntVar(&client, "client", 0, "which client, from 0")
	return cmd
}

func (c *ctl) verdict(method, path string) action {
	return func(ctx context.Context, _ []string) error {
		var run report.Run
		if err := c.client.Call(ctx, method, path, "", &run); err != nil {
			return err
		}
		c.out.Run(run)
		return exitWith(run.Verdict)
	}
}

func (c *ctl) resetCommand() *cobra.Command {
	var name string
	var feed, forget bool
	cmd := leaf("reset", "End the test under way, and go back to the scenario as it was loaded", func(ctx context.Context, _ []string) error {
		return c.client.Call(ctx, "POST", fmt.Sprintf("/v1/reset?test=%s&feed=%t&forget=%t", url.QueryEscape(name), feed, forget), "", nil)
	})
	cmd.Flags().StringVar(&name, "test", "", "call the next test `NAME` in the reports")
	cmd.Flags().BoolVar(&feed, "feed", false, "put the scenario's messages in again")
	cmd.Flags().BoolVar(&forget, "forget", false, "leave the test that ends out of the reports")
	return cmd
}

func (c *ctl) waitCommand() *cobra.Command {
	timeout := 30 * time.Second
	var since uint64
	cmd := leaf("wait CONDITION", "Wait for something on the wire; exit 1 if it does not happen", func(ctx context.Context, args []string) error {
		var e wire.Event
		err := c.client.Call(ctx, "POST", fmt.Sprintf("/v1/wait?since=%d&timeout=%s", since, url.QueryEscape(timeout.String())), args[0], &e)
		if refused, ok := errors.AsType[*control.Refusal](err); ok && refused.Status == http.StatusRequestTimeout {
			fmt.Fprintln(c.stderr, terminal.Text(err.Error()))
			return exitCode(report.ExitFail)
		} else if err == nil {
			c.out.Printf("%d  %s\n", e.Seq, terminal.Text(report.Describe(&e)))
		}
		return err
	})
	cmd.Example = "  skewproxy ctl wait '{op: settle, count: 3}'"
	cmd.Flags().Var(durationFlag{&timeout}, "timeout", "give up after this long")
	cmd.Flags().Uint64Var(&since, "since", 0, "count only the events after this `SEQ`")
	return cmd
}

func (c *ctl) eventsCommand() *cobra.Command {
	var follow bool
	var since uint64
	cmd := leaf("events", "Print the latest events as JSON Lines", func(ctx context.Context, _ []string) error {
		lines, err := c.client.Open(ctx, "GET", fmt.Sprintf("/v1/events?since=%d&follow=%t", since, follow), "")
		if err != nil {
			return err
		}
		defer lines.Close()
		if _, err = io.Copy(c.out, lines); ctx.Err() != nil {
			return nil
		}
		return err
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new ones")
	cmd.Flags().Uint64Var(&since, "since", 0, "print only the events after this `SEQ`")
	return cmd
}

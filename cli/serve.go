package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"
	"github.com/spf13/cobra"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/control"
	"github.com/skewproxy/skewproxy/internal/run/runner"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

const (
	defaultControl = "127.0.0.1:8474"
	tokenVariable  = "SKEWPROXY_TOKEN"
)

func init() {
	register(newServeCommand)
	log.Logger = zerolog.Nop() // only Toxiproxy's toxics use it, to trace
}

type serveCommand struct {
	*app
	runFlags
	control, config, readyFile string
	noToken                    bool
}

func newServeCommand(a *app) *cobra.Command {
	c := &serveCommand{app: a}
	cmd := &cobra.Command{
		Use:   "serve [SCENARIO] [flags]",
		Short: "Stay up for clients started elsewhere",
		Long: `Starts a scenario's brokers and proxies, or none, and a control port that also speaks
Toxiproxy's API. On SIGTERM it writes its reports and exits with the verdict's code.
Callers must present ` + tokenVariable + ` when it is set.`,
		Example:           "  skewproxy serve\n  skewproxy serve kafka/marginal-throttle --listen 9092 --out reports",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeScenario,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	c.add(cmd)
	cmd.Flags().StringVar(&c.control, "control", defaultControl, "serve the control API at `ADDR`")
	cmd.Flags().StringVar(&c.config, "config", "", "make the proxies in Toxiproxy's JSON config `FILE`")
	cmd.Flags().StringVar(&c.readyFile, "ready-file", "", "write the addresses to `FILE` as JSON once everything listens")
	cmd.Flags().BoolVar(&c.noToken, "no-token", false, "allow a control port off loopback without "+tokenVariable)
	return cmd
}

func (c *serveCommand) run(ctx context.Context, args []string) error {
	sc, err := c.load(args)
	if err != nil {
		return err
	}
	listener, err := control.Listen(c.control, c.noToken || os.Getenv(tokenVariable) != "")
	if err != nil {
		return fmt.Errorf("--control: %w", err)
	}
	defer listener.Close()
	if err := c.withdraw(); err != nil {
		return err
	}
	options, tracePath, err := c.testbedOptions(sc, args)
	if err != nil {
		return err
	}
	live, discard, err := openLive(ctx, sc, options)
	if err != nil {
		return err
	}
	defer discard()
	host := listener.Addr().(*net.TCPAddr).IP.String()
	api := control.New(live, control.Options{Token: os.Getenv(tokenVariable), Host: host, Version: fullVersion()})
	cutShort, failure := c.serve(ctx, live, api, listener)
	last, err := live.Finish(cutShort)
	if failure != nil {
		return failure
	}
	return cmp.Or(err, live.Err(), c.withdraw(), c.conclude(c.report(api.Results(last), tracePath), c.runFlags.out))
}

// openLive makes a temporary folder only for a scenario with a feed command, since a container may have none.
func openLive(ctx context.Context, sc *scenario.Scenario, o testbed.Options) (live *testbed.Live, discard func(), err error) {
	if o.IDPrefix = runner.IDPrefix(sc); !slices.ContainsFunc(sc.Setup, func(s brokers.Setup) bool { return s.Feed != "" }) {
		live, err = testbed.OpenLive(ctx, sc, o)
		return live, func() {}, err
	}
	workspace, err := runner.NewWorkspace("")
	if err != nil {
		return nil, nil, err
	}
	if live, err = testbed.OpenLive(ctx, workspace.Prepare(*sc), o); err != nil {
		workspace.Close()
		return nil, nil, err
	}
	workspace.Attach(live.Testbed)
	return live, workspace.Close, nil
}

// report prints the result of each test, and returns them all. They share one trace.
func (c *serveCommand) report(runs []report.Run, tracePath string) report.Report {
	for i, run := range runs {
		runs[i].Trace, run.Scenario = tracePath, run.Name()
		c.app.out.Run(run)
	}
	result := report.New(runs...)
	if len(runs) > 1 {
		c.app.out.Totals(result)
	}
	return result
}

func (c *serveCommand) load(args []string) (*scenario.Scenario, error) {
	if len(args) > 0 {
		source, err := findScenario(args[0])
		if err != nil {
			return nil, err
		}
		return scenario.Parse(source, c.Overrides)
	}
	if len(c.Set)+len(c.Upstream)+len(c.Listen) > 0 || c.TLS {
		return nil, errors.New("--set, --upstream, --listen and --tls change a scenario; name one, or make proxies through the API")
	}
	return scenario.Empty("serve"), nil
}

// testbedOptions also returns the trace's path within --out.
func (c *serveCommand) testbedOptions(sc *scenario.Scenario, args []string) (o testbed.Options, trace string, err error) {
	repeat := slices.Concat([]string{"skewproxy", "serve"}, args, c.Flags(), []string{"--seed", strconv.FormatUint(c.seed, 10)})
	if c.config != "" {
		repeat = append(repeat, "--config", c.config)
	}
	o = testbed.Options{Seed: c.seed, Log: c.log, Repeat: report.Command(repeat...)}
	if c.runFlags.out == "" {
		return o, "", nil
	}
	if err := clearOut(c.runFlags.out); err != nil {
		return o, "", err
	}
	trace = path.Join(runner.Folder(0, sc.Name), runner.TraceFile)
	o.Trace = filepath.Join(c.runFlags.out, filepath.FromSlash(trace))
	if err := os.MkdirAll(filepath.Dir(o.Trace), 0o755); err != nil {
		return o, "", fmt.Errorf("--out: %w", err)
	}
	return o, trace, nil
}

// serve returns when the judging has ended and the control port is closed.
func (c *serveCommand) serve(ctx context.Context, live *testbed.Live, api *control.Server, listener net.Listener) (cutShort string, err error) {
	if err := c.configure(api); err != nil {
		return "", err
	}
	calls, endCalls := context.WithCancel(context.Background())
	server := &http.Server{Handler: api, ReadHeaderTimeout: 15 * time.Second, BaseContext: func(net.Listener) context.Context { return calls }}
	go func() { _ = server.Serve(listener) }() // it ends only when it is shut down
	defer func() {
		endCalls()
		grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	}()
	if err := c.announce(live, api, listener.Addr()); err != nil {
		return "", err
	}
	if live.Await(ctx, testbed.Limits{Duration: c.Duration, FailFast: c.FailFast}) != testbed.Interrupted {
		live.Stop(ctx)
	}
	return c.endJudging(live), nil
}

func (c *serveCommand) configure(api *control.Server) error {
	if c.config == "" {
		return nil
	}
	data, err := settings.ReadFile(c.config, 16<<20)
	if err == nil {
		err = api.Proxies.Configure(data)
	}
	if err != nil {
		return fmt.Errorf("--config %s: %w", c.config, err)
	}
	return nil
}

// endJudging lets a second signal skip the wait for deadlines, and still get reports.
func (c *serveCommand) endJudging(live *testbed.Live) (cutShort string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	notice := time.AfterFunc(2*time.Second, func() { c.log.Info().Msg("waiting for open deadlines; signal again to skip that") })
	defer notice.Stop()
	if live.Conclude(ctx) != nil {
		return "The wait for open deadlines was interrupted."
	}
	return ""
}

// readiness is the ready file.
type readiness struct {
	PID     int               `json:"pid"`
	Control string            `json:"control"`
	Proxies map[string]string `json:"proxies"`
	Env     map[string]string `json:"env"`
}

func (c *serveCommand) announce(live *testbed.Live, api *control.Server, bound net.Addr) error {
	env, err := live.Env(0)
	if err != nil {
		return err
	}
	ready := readiness{os.Getpid(), bound.String(), map[string]string{}, env}
	c.app.out.Printf("control  %s\n", bound)
	for _, p := range api.Proxies.Statuses() {
		ready.Proxies[p.Name] = p.Listen
		c.app.out.Printf("proxy    %s\n", describeProxy(p))
	}
	if len(ready.Proxies) > 0 {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			c.app.out.Printf("env      %s\n", terminal.Text(report.Redact(name+"="+env[name])))
		}
	}
	if c.readyFile == "" {
		return nil
	}
	data, _ := json.MarshalIndent(ready, "", "  ") // it holds only text and a number
	partial := c.readyFile + ".part"
	if err := cmp.Or(os.WriteFile(partial, append(data, '\n'), 0o600), os.Rename(partial, c.readyFile)); err != nil {
		return fmt.Errorf("--ready-file: %w", err)
	}
	return nil
}

// withdraw removes the ready file, so that it is there only while its addresses are.
func (c *serveCommand) withdraw() error {
	info, err := os.Lstat(c.readyFile)
	if err != nil {
		return nil
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("--ready-file: %s is not a regular file", c.readyFile)
	}
	return os.Remove(c.readyFile)
}

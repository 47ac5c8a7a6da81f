package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/run/process"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

const (
	runDirVariable = "SKEWPROXY_RUN_DIR"
	// commandLimit is how long a --feed or a --verify command may take. It is below a
	// client's usual patience, so that a feed which hangs is found before the client is blamed.
	commandLimit = 40 * time.Second
	// slowFeed is how long a feed command may have been running at the end of a run that still counts.
	slowFeed = 20 * time.Second
	// maxCommandOutput is how much of such a command's output is kept.
	maxCommandOutput = 1 << 20
)

// Workspace is where the user's own commands work during one run. It has their
// temporary folder, and runs --feed and --verify with addresses that lead past the
// faults. Ids reach them in a file and never on a command line, so they stay data.
type Workspace struct {
	temp string
	// logs is the folder for the commands' output, or empty to keep none.
	logs   string
	bed    *testbed.Testbed
	opened chan struct{} // closed once the testbed is set
	// feedingSince is when the feed command that is running began, or nil.
	feedingSince atomic.Pointer[time.Time]
}

// NewWorkspace makes the temporary folder. Close removes it.
func NewWorkspace(logs string) (*Workspace, error) {
	temp, err := os.MkdirTemp("", "skewproxy-run-")
	if err != nil {
		return nil, err
	}
	w := &Workspace{temp: temp, logs: logs, opened: make(chan struct{})}
	return w, os.Mkdir(w.runDir(), 0o755)
}

// Close removes the temporary folder.
func (w *Workspace) Close() { _ = os.RemoveAll(w.temp) }

func (w *Workspace) runDir() string { return filepath.Join(w.temp, "run") }

// Prepare returns a copy of a scenario whose env can name the run's folder, and
// whose feed commands run here. Call Attach with the testbed that is opened for it.
func (w *Workspace) Prepare(sc scenario.Scenario) *scenario.Scenario {
	env := map[string]string{}
	for name, value := range sc.Env {
		env[name] = strings.ReplaceAll(value, "${"+runDirVariable+"}", w.runDir())
	}
	env[runDirVariable] = w.runDir()
	var setups []brokers.Setup
	for _, setup := range sc.Setup {
		if line := setup.Feed; line != "" {
			if !setup.Late { // the command sends once the client has subscribed
				empty := setup
				empty.Messages = 0
				setups = append(setups, empty)
			}
			setup.Late, setup.Produce = true, func(ctx context.Context, entity string, messages []brokers.Message) error {
				return w.feed(ctx, line, entity, messages)
			}
		}
		setups = append(setups, setup)
	}
	sc.Env, sc.Setup = env, setups
	return &sc
}

// Attach names the testbed whose brokers the commands reach.
func (w *Workspace) Attach(bed *testbed.Testbed) {
	w.bed = bed
	close(w.opened)
}

func (w *Workspace) feed(ctx context.Context, line, entity string, messages []brokers.Message) error {
	<-w.opened
	w.feedingSince.Store(new(time.Now()))
	defer w.feedingSince.Store(nil)
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	done := w.execute(ctx, "feed", line, ids, map[string]string{"SKEWPROXY_ENTITY": entity})
	if done.trouble == "" && done.status == "" {
		return nil
	}
	text := "the --feed command " + cmp.Or(done.trouble, "ended with "+done.status)
	if lines := done.lastLines(); len(lines) > 0 {
		text += ". Its output ends:\n" + terminal.Lines("  | ", strings.Join(lines, "\n"))
	}
	return errors.New(text)
}

// stuckFeed returns an error if a feed command has long been running, since the client may be waiting for its messages.
func (w *Workspace) stuckFeed() error {
	if since := w.feedingSince.Load(); since != nil && time.Since(*since) > slowFeed {
		return fmt.Errorf("the --feed command had not ended after %.0fs, when the run did", time.Since(*since).Seconds())
	}
	return nil
}

// outcome is how one of the user's commands ended.
type outcome struct {
	// status is empty for success. trouble says why there is none, in words that follow "the command".
	status, trouble string
	output          []byte
}

func (o outcome) lastLines() []string {
	lines := strings.FieldsFunc(string(o.output[max(0, len(o.output)-4096):]), func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(0, len(lines)-12):]
}

// execute runs a shell command, and appends its output to the log with its name.
func (w *Workspace) execute(ctx context.Context, name, line string, ids []string, more map[string]string) outcome {
	env, release, err := w.bed.Bypass()
	if err != nil {
		return outcome{trouble: "could not be started: " + err.Error()}
	}
	defer release()
	maps.Copy(env, more)
	env["SKEWPROXY_IDS"] = filepath.Join(w.temp, name+"-ids")
	var list []byte
	for _, id := range ids {
		list = fmt.Appendln(list, id)
	}
	if err := os.WriteFile(env["SKEWPROXY_IDS"], list, 0o644); err != nil {
		return outcome{trouble: "could not be started: " + err.Error()}
	}
	done := runShell(ctx, line, env)
	if w.logs != "" {
		if log, err := os.OpenFile(filepath.Join(w.logs, name+".log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
			_, _ = log.Write(done.output) // its end is shown anyway
			_ = log.Close()
		}
	}
	return done
}

func runShell(ctx context.Context, line string, env map[string]string) (done outcome) {
	args, output := process.Shell(line), new(boundedBuffer)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(env), output, output
	p, err := process.StartTree(cmd)
	if err != nil {
		return outcome{trouble: "could not be started: " + err.Error()}
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
		done.trouble = "was interrupted"
	case <-time.After(commandLimit):
		done.trouble = fmt.Sprintf("did not end within %s, and was killed", commandLimit)
	}
	p.Kill()
	<-p.Done()
	done.output = output.kept.Bytes()
	// A shell exits with 126 for what it can't execute, and 127 for what it can't find.
	if code := p.ExitCode(); done.trouble == "" && (code == 126 || code == 127) {
		done.trouble = fmt.Sprintf("could not be started (%s): check its path, and that it is executable", p.Status())
	} else if done.trouble == "" {
		done.status = p.Status()
	}
	return done
}

// boundedBuffer keeps the last maxCommandOutput bytes that are written to it.
type boundedBuffer struct{ kept bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.kept.Write(p)
	b.kept.Next(max(0, b.kept.Len()-maxCommandOutput))
	return len(p), nil
}

// environment returns our own variables, with more.
func environment(more map[string]string) []string {
	env := os.Environ()
	for name, value := range more {
		env = append(env, name+"="+value)
	}
	return env
}

package certify

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/run/process"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/wire"
)

// probe is a driver that is stopped by the end of its input alone.
type probe struct {
	process *process.Process
	input   io.Closer
	reports io.Closer
	log     process.Tail
	reading sync.WaitGroup
	spoke   chan struct{}
	// These are set once it has finished. said holds the note of each kind of report.
	said          map[wire.Kind]string
	early, killed bool
}

func startProbe(st *testbed.Testbed, command []string, line []byte) (*probe, error) {
	env, err := st.Env(0)
	if err != nil {
		return nil, err
	}
	reports, stdout := io.Pipe()
	p := &probe{reports: stdout, spoke: make(chan struct{}), said: map[wire.Kind]string{}}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "SKEWPROXY_DRIVER=1"), stdout, &p.log
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if p.process, err = process.Start(cmd); err != nil {
		return nil, err
	}
	p.input = input
	p.reading.Go(func() { driver.Read(reports, &p.log, st.Engine.Digest, p.hear) })
	_, _ = input.Write(line) // one that does not read it fails the check
	return p, nil
}

func (p *probe) hear(e *wire.Event) {
	if len(p.said) == 0 {
		close(p.spoke)
	}
	p.said[e.Kind] = e.Note
}

func (p *probe) finish(ctx context.Context) {
	p.early = p.exits(ctx, exitWithin, p.spoke) || p.exits(ctx, workFor, nil)
	_ = p.input.Close()
	p.killed = !p.exits(ctx, exitWithin, nil)
	p.process.Stop(0)
	_ = p.reports.Close()
	p.reading.Wait()
}

// exits reports whether the driver exits before the time is up or unless is closed.
func (p *probe) exits(ctx context.Context, within time.Duration, unless <-chan struct{}) bool {
	select {
	case <-p.process.Done():
		return true
	case <-unless:
	case <-ctx.Done():
	case <-time.After(within):
	}
	return false
}

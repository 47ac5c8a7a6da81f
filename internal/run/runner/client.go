package runner

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/run/process"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// stopGrace is how long a client has after SIGTERM, and inputGrace how long a
	// driver has before it, once its input has ended.
	stopGrace  = 5 * time.Second
	inputGrace = 2 * time.Second
	// drainGrace bounds the wait for an exited client's last bytes.
	drainGrace = 2 * time.Second
	// readyWithin is how long a driver has to say that it is ready.
	readyWithin = 30 * time.Second
)

// client is one copy of the command.
type client struct {
	*session
	index int
	env   map[string]string

	// It starts once condition is met, if it has one, and the run is as old as after.
	condition <-chan wire.Event
	after     time.Duration

	process *process.Process
	log     *clientLog
	input   io.Closer     // a driver's
	ready   atomic.Bool   // a driver has said that it is
	gone    chan struct{} // closed once its exit is recorded
}

func (c *client) due() bool {
	if len(c.condition) > 0 {
		c.condition, c.after = nil, c.after+c.stage.Engine.Now()
	}
	return c.condition == nil && c.stage.Engine.Now() >= c.after
}

func (c *client) observe(e *wire.Event) {
	e.Client = c.index
	c.stage.Engine.Observe(e)
}

func (c *client) start() (err error) {
	if c.log, err = newClientLog(filepath.Join(c.dir, fmt.Sprintf("client-%d.log", c.index)), &c.output, c.Echo); err != nil {
		return err
	}
	cmd := exec.Command(c.Command[0], c.Command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = os.Environ(), c.log, c.log
	for name, value := range c.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	endReports := func() {}
	if c.Driver {
		if endReports, err = c.drive(cmd); err != nil {
			return err
		}
	}
	c.observe(&wire.Event{Kind: wire.Started})
	if c.process, err = process.Start(cmd); err != nil {
		endReports()
		return err
	}
	go func() {
		<-c.process.Done()
		endReports()
		c.recordExit()
	}()
	return nil
}

// drive gives cmd its workload and reads its reports. Call end when it has exited.
func (c *client) drive(cmd *exec.Cmd) (end func(), err error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	c.input = input
	sc, done := c.stage.Scenario, make(chan struct{})
	reports, stdout := io.Pipe()
	cmd.Env, cmd.Stdout = append(cmd.Env, "SKEWPROXY_DRIVER=1"), stdout
	// A driver that never reads its workload is found out by not being ready.
	go func() { _, _ = input.Write(sc.Driver.Workload.Line(sc.Entity)) }()
	go func() {
		defer close(done)
		driver.Read(reports, c.log, c.stage.Engine.Digest, func(e *wire.Event) {
			if e.Kind == wire.Ready {
				c.ready.Store(true)
			}
			c.observe(e)
		})
		_, _ = io.Copy(io.Discard, reports)
	}()
	late := time.AfterFunc(readyWithin, func() { c.requireReady(fmt.Sprintf("it did not say that it was ready within %s", readyWithin)) })
	return func() {
		late.Stop()
		_ = stdout.Close()
		<-done
	}, nil
}

func (c *client) requireReady(otherwise string) {
	if c.Driver && !c.ready.Load() {
		c.observe(&wire.Event{Kind: wire.Broken, Note: otherwise})
	}
}

// recordExit comes after what the client sent last, which may still be on its way.
func (c *client) recordExit() {
	defer close(c.gone)
	if c.stopping.Load() {
		return
	}
	for deadline := time.Now().Add(drainGrace); c.stage.Conns(c.index) > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	status := c.process.Status()
	c.requireReady(fmt.Sprintf("it ended (%s) before it said that it was ready", cmp.Or(status, "exit status 0")))
	c.observe(&wire.Event{Kind: wire.Exited, Status: status, Code: status})
}

// settle records what is true of the client as the judging ends.
func (c *client) settle() {
	switch {
	case c.process == nil:
	case closed(c.process.Done()):
		<-c.gone
	default:
		c.requireReady("it never said that it was ready")
	}
}

func (c *client) stop() {
	if c.process == nil {
		return
	}
	if c.input != nil {
		_ = c.input.Close()
		select {
		case <-c.process.Done():
		case <-time.After(inputGrace):
		}
	}
	c.process.Stop(stopGrace)
	<-c.gone
}

package runner

import (
	"cmp"
	"fmt"
	"io"
	"os/exec"
	"sync"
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
	// The wait before a restart doubles with each exit, from firstBackoff to lastBackoff.
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 3 * time.Second
)

// client is one copy of the command, through all its restarts.
type client struct {
	*session
	index int
	env   map[string]string

	// It starts once condition is met, if it has one, and the run is as old as after.
	condition <-chan wire.Event
	after     time.Duration

	log   *clientLog    // nil until it starts
	ready atomic.Bool   // a driver has said that it is
	gone  chan struct{} // closed once it has ended for good, and that is recorded
	err   error         // why it could not be started again; read it after gone

	// mu is taken with the engine locked, so nothing may be observed while it is held.
	mu      sync.Mutex
	current *instance
}

// instance is one start of a client's command.
type instance struct {
	*process.Process
	input      io.Closer // a driver's
	endReports func()
	// doomed is set once a fault is ending it, and signals counts the faults still at work on it.
	doomed  atomic.Bool
	signals sync.WaitGroup
	reaped  bool // its exit has been seen, and it takes no more signals; guarded by client.mu
}

func (c *client) started() bool { return c.log != nil }

func (c *client) due() bool {
	if len(c.condition) > 0 {
		c.condition, c.after = nil, c.after+c.bed.Engine.Now()
	}
	return c.condition == nil && c.bed.Engine.Now() >= c.after
}

func (c *client) observe(e *wire.Event) {
	e.Client = c.index
	c.bed.Engine.Observe(e)
}

func (c *client) start() (err error) {
	if c.log, err = newClientLog(c.dir, c.index, c.bed.Engine.Now, &c.output, c.Echo); err != nil {
		return err
	}
	first, err := c.launch()
	if err != nil {
		close(c.gone)
		return err
	}
	go c.supervise(first)
	return nil
}

// launch starts the command. It returns nil once the run is stopping.
func (c *client) launch() (in *instance, err error) {
	cmd := exec.Command(c.Command[0], c.Command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(c.env), c.log, c.log
	in = &instance{endReports: func() {}}
	c.observe(&wire.Event{Kind: wire.Started})
	c.mu.Lock()
	defer c.mu.Unlock()
	if closed(c.stopping) {
		return nil, nil
	}
	if c.Driver {
		if err := c.drive(cmd, in); err != nil {
			return nil, err
		}
	}
	if in.Process, err = process.StartTree(cmd); err != nil {
		in.endReports()
		return nil, err
	}
	c.current = in
	return in, nil
}

// supervise records each exit, and starts the command again after a fault has ended it, or under Restart.
func (c *client) supervise(in *instance) {
	defer close(c.gone)
	for backoff := firstBackoff; in != nil && c.awaitExit(in); backoff = min(2*backoff, lastBackoff) {
		select {
		case <-c.stopping:
			return
		case <-time.After(backoff):
			in, c.err = c.launch()
		}
	}
}

// awaitExit records an exit after what the client sent last, which may still be on
// its way. It reports whether the command is to be started again.
func (c *client) awaitExit(in *instance) (again bool) {
	<-in.Done()
	in.endReports()
	c.mu.Lock()
	in.reaped = true
	c.mu.Unlock()
	in.signals.Wait()
	if closed(c.stopping) {
		return false
	}
	status := in.Status()
	if again = in.doomed.Load() || c.Restart && (!c.Driver || status != ""); again {
		in.Kill() // as a supervisor clears away what a service leaves behind
	}
	for deadline := time.Now().Add(drainGrace); c.bed.Conns(c.index) > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	if !in.doomed.Load() {
		c.requireReady(fmt.Sprintf("it ended (%s) before it said that it was ready", cmp.Or(status, "exit status 0")))
	}
	c.observe(&wire.Event{Kind: wire.Exited, Status: status, Code: status, Supervised: again})
	return again
}

// drive gives cmd its workload and reads its reports, until in.endReports.
func (c *client) drive(cmd *exec.Cmd, in *instance) error {
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	sc, done := c.bed.Scenario, make(chan struct{})
	reports, stdout := io.Pipe()
	cmd.Env, cmd.Stdout = append(cmd.Env, "SKEWPROXY_DRIVER=1"), stdout
	// A driver that never reads its workload is found out by not being ready.
	go func() { _, _ = input.Write(sc.Driver.Workload.Line(sc.Entity)) }()
	go func() {
		defer close(done)
		driver.Read(reports, c.log, c.bed.Engine.Digest, func(e *wire.Event) {
			if e.Kind == wire.Ready {
				c.ready.Store(true)
			}
			if e.Kind != wire.Broken || !in.doomed.Load() { // a killed driver may leave half a line
				c.observe(e)
			}
		})
		_, _ = io.Copy(io.Discard, reports)
	}()
	late := time.AfterFunc(readyWithin, func() { c.requireReady(fmt.Sprintf("it did not say that it was ready within %s", readyWithin)) })
	in.input, in.endReports = input, func() {
		late.Stop()
		_ = stdout.Close()
		<-done
	}
	return nil
}

func (c *client) requireReady(otherwise string) {
	if c.Driver && !c.ready.Load() {
		c.observe(&wire.Event{Kind: wire.Broken, Note: otherwise})
	}
}

func (c *client) running() *instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

func (c *client) alive() bool {
	in := c.running()
	return in != nil && !closed(in.Done())
}

// settle records what is true of the client as the judging ends.
func (c *client) settle() {
	switch in := c.running(); {
	case in == nil || in.doomed.Load() || c.Restart:
	case closed(in.Done()):
		<-c.gone
	default:
		c.requireReady("it never said that it was ready")
	}
}

// stop ends the client for good. The session must be stopping.
func (c *client) stop() {
	in := c.running()
	if in == nil {
		return
	}
	if in.input != nil {
		_ = in.input.Close()
		in.Await(inputGrace)
	}
	in.Stop(stopGrace)
	<-c.gone
}

// Package process runs a process so that it and its descendants can all be signalled and ended.
package process

import (
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

// scanInterval is how often a wait looks at which descendants are left.
const scanInterval = 25 * time.Millisecond

var hurried = make(chan struct{})

// Hurry makes every Stop, now and later, kill without waiting out its grace.
var Hurry = sync.OnceFunc(func() { close(hurried) })

// Process is a running command, with all that it starts.
type Process struct {
	cmd   *exec.Cmd
	group group
	done  chan struct{}
	// shuttingDown keeps the output open for the descendants that outlive the command.
	shuttingDown atomic.Bool

	mu    sync.Mutex
	ended bool // the group is killed, and its id may go to another
}

// Start starts cmd in a process group of its own.
func Start(cmd *exec.Cmd) (*Process, error) { return start(cmd, false) }

// StartTree is Start for a command that must leave nothing behind. On Linux it
// also follows the descendants that leave its group, as under setsid or timeout.
func StartTree(cmd *exec.Cmd) (*Process, error) { return start(cmd, true) }

func start(cmd *exec.Cmd, tree bool) (*Process, error) {
	out, err := pipeOutput(cmd)
	if err != nil {
		return nil, err
	}
	cmd.WaitDelay = outputGrace // for its input
	g, err := startGroup(cmd, tree)
	out.started()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, group: g, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Status tells how it ended
		out.finish(&p.shuttingDown)
	}()
	return p, nil
}

// Done is closed when the command has exited and its output is read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Status says how the command ended, such as "exit status 1", and is empty for
// success. Call it after Done.
func (p *Process) Status() string {
	if p.cmd.ProcessState.Success() {
		return ""
	}
	return p.cmd.ProcessState.String()
}

// ExitCode is the command's exit code, or -1 if a signal ended it. Call it after Done.
func (p *Process) ExitCode() int { return p.cmd.ProcessState.ExitCode() }

// Halt is the first part of Pause: it freezes the process group, and
// does not look for descendants outside it.
func (p *Process) Halt() { p.send(p.group.halt) }

// Pause freezes every process, until Resume.
func (p *Process) Pause() { p.send(p.group.pause) }

// Resume lets paused processes go on.
func (p *Process) Resume() { p.send(p.group.resume) }

// Terminate asks every process to end, and does not wait.
func (p *Process) Terminate() { p.send(p.group.terminate) }

// Kill ends every process at once, and does not wait.
func (p *Process) Kill() {
	p.send(func() {
		p.group.kill()
		p.ended = true
	})
}

func (p *Process) send(signal func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ended {
		signal()
	}
}

// Stop asks every process to end, gives them grace to exit, and kills what is left.
func (p *Process) Stop(grace time.Duration) {
	p.Terminate()
	p.Await(grace)
	p.Kill()
	<-p.done
}

// Shutdown is Stop as a deployment does it. Only the command gets SIGTERM, so that it can
// let its workers finish. A descendant gets it once its parent has gone, as a shell does at once.
func (p *Process) Shutdown(grace time.Duration) {
	p.shuttingDown.Store(true)
	over := make(chan struct{})
	go func() {
		defer close(over)
		p.Await(grace)
	}()
	for told := map[int]bool{}; ; {
		p.send(func() { p.group.terminateRoots(told) })
		select {
		case <-over:
			p.Kill()
			p.shuttingDown.Store(false)
			<-p.done
			return
		case <-time.After(scanInterval):
		}
	}
}

// Await waits, for grace at most, until the command has exited. Under StartTree it
// waits for the descendants too, since a shell exits at SIGTERM before its child does.
func (p *Process) Await(grace time.Duration) {
	over := time.After(grace)
	for wake := p.done; ; {
		var again <-chan time.Time
		if wake == nil {
			if !p.group.lingers() {
				return
			}
			again = time.After(scanInterval)
		}
		select {
		case <-wake:
			wake = nil
		case <-again:
		case <-over:
			return
		case <-hurried:
			return
		}
	}
}

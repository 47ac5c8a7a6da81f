// Package process runs a process so that it and its descendants can all be ended.
package process

import (
	"os/exec"
	"sync"
	"time"
)

// outputGrace bounds the wait for output that a descendant keeps open.
const outputGrace = time.Second

// Process is a running command, with all that it starts.
type Process struct {
	cmd   *exec.Cmd
	group group
	done  chan struct{}
	kill  sync.Once
}

// Start starts cmd in a process group of its own.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.WaitDelay = outputGrace
	g, err := startGroup(cmd)
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, group: g, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Status tells how it ended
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

// Stop asks the group to end, gives the command grace to exit, and kills what is left.
func (p *Process) Stop(grace time.Duration) {
	p.kill.Do(func() {
		p.group.terminate()
		select {
		case <-p.done:
		case <-time.After(grace):
		}
		p.group.kill()
	})
	<-p.done
}

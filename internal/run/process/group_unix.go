//go:build unix

package process

import (
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

// watchdog kills a process group when its input ends, which also happens when
// skewproxy itself is killed.
const watchdog = `read -r _; kill -s KILL -- "-$1"`

type group struct {
	id    int
	guard *exec.Cmd
	leash io.Closer // the watchdog's input, kept open
}

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	g := group{id: cmd.Process.Pid}
	// A system with no shell, such as a minimal container, goes without the watchdog.
	guard := exec.Command("/bin/sh", "-c", watchdog, "skewproxy-watchdog", strconv.Itoa(g.id))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if leash, err := guard.StdinPipe(); err == nil && guard.Start() == nil {
		g.guard, g.leash = guard, leash
	}
	return g, nil
}

// A signal fails only when the group is already gone.
func (g group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g group) kill() {
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	if g.guard != nil {
		_ = g.guard.Process.Kill()
		_ = g.guard.Wait()
	}
}

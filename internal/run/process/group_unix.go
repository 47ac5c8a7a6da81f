//go:build unix

package process

import (
	"crypto/rand"
	"io"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// CanPause says whether this system can freeze a process.
const CanPause = true

// watchdog kills a process group, and the processes that have its mark, when its
// input ends. That also happens when skewproxy itself is killed.
const watchdog = `read -r _; kill -s KILL -- "-$1"
[ -z "$2" ] || for file in $(grep -lsF "$2" /proc/[0-9]*/environ); do file=${file%/environ}; kill -s KILL "${file#/proc/}"; done`

type group struct {
	id    int
	tree  *tree // nil when only the group is followed
	guard *exec.Cmd
	leash io.Closer // the watchdog's input, kept open
}

func startGroup(cmd *exec.Cmd, followTree bool) (group, error) {
	var mark string
	if followTree {
		mark = "SKEWPROXY_PROCESS_" + rand.Text() + "=1"
		cmd.Env = append(cmd.Environ(), mark)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	g := group{id: cmd.Process.Pid}
	if followTree {
		g.tree = newTree(g.id, mark)
	}
	// A system with no shell, such as a minimal container, goes without the watchdog.
	guard := exec.Command("/bin/sh", "-c", watchdog, "skewproxy-watchdog", strconv.Itoa(g.id), mark)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if leash, err := guard.StdinPipe(); err == nil && guard.Start() == nil {
		g.guard, g.leash = guard, leash
	}
	return g, nil
}

// signal reaches the group, and then the strays. It fails only for those already gone.
func (g group) signal(signal syscall.Signal, strays []int) {
	_ = syscall.Kill(-g.id, signal)
	for _, pid := range strays {
		_ = syscall.Kill(pid, signal)
	}
}

// freeze stops the group before it looks for the strays, which takes a moment.
func (g group) freeze() (strays []int) {
	g.halt()
	strays = g.tree.strays()
	g.signal(syscall.SIGSTOP, strays)
	return strays
}

// haltWithin bounds the wait for a thread that can't stop yet, as during a slow read from disk.
const haltWithin = 500 * time.Millisecond

// halt returns once the group has stopped. A process takes SIGSTOP on one of its threads,
// and on a busy machine the others can do much work before that one gets to run.
func (g group) halt() {
	g.signal(syscall.SIGSTOP, nil)
	for start := time.Now(); g.tree.groupRuns() && time.Since(start) < haltWithin; {
		time.Sleep(time.Millisecond)
	}
}

func (g group) pause() { g.freeze() }

func (g group) resume() { g.signal(syscall.SIGCONT, g.tree.strays()) }

func (g group) terminate() { g.signal(syscall.SIGTERM, g.tree.strays()) }

// terminateRoots sends SIGTERM to the roots of the tree that are not in told, and adds
// them to it. Where the tree can't be seen, the whole group stands for its root.
func (g group) terminateRoots(told map[int]bool) {
	for _, pid := range g.tree.roots() {
		if !told[pid] {
			told[pid] = true
			_ = syscall.Kill(pid, syscall.SIGTERM) // it may have ended
		}
	}
	if len(told) == 0 {
		told[g.id] = true
		g.terminate()
	}
}

func (g group) lingers() bool { return len(g.tree.members()) > 0 }

func (g group) kill() {
	g.signal(syscall.SIGKILL, g.freeze())
	if g.guard != nil {
		_ = g.guard.Process.Kill()
		_ = g.guard.Wait()
	}
}

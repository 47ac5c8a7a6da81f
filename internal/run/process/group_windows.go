package process

import (
	"fmt"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// CanPause says whether this system can freeze a process.
const CanPause = false

// group is a job that kills its processes when its last handle closes.
type group struct {
	pid uint32
	job windows.Handle
}

// startGroup always follows the whole tree, since a job does.
func startGroup(cmd *exec.Cmd, _ bool) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return group{}, fmt.Errorf("create a job object: %w", err)
	}
	g := group{job: job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.kill()
		return group{}, err
	}
	g.pid = uint32(cmd.Process.Pid)
	// This fails only for a process that has already exited.
	_ = cmd.Process.WithHandle(func(h uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(h)) })
	return g, nil
}

func (g group) terminate() { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, g.pid) }

func (g group) terminateRoots(told map[int]bool) {
	if !told[int(g.pid)] {
		told[int(g.pid)] = true
		g.terminate()
	}
}

func (group) halt()         {}
func (group) pause()        {}
func (group) resume()       {}
func (group) lingers() bool { return false }

func (g group) kill() { _ = windows.CloseHandle(g.job) }

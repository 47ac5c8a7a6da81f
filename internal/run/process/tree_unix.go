//go:build unix

package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// tree finds a command's descendants in /proc, and finds none where there is no
// such folder. An orphan has lost its parent, so it is known by the mark: a
// variable that it inherited, and that no other process has.
type tree struct {
	group int
	mark  []byte
	born  uint64 // when the command began; no descendant is older
}

// stat is what /proc/PID/stat says of a process.
type stat struct {
	pid, parent, group int
	born               uint64
	dead, stopped      bool
}

func newTree(pid int, mark string) *tree {
	root, _ := readStat(pid)
	return &tree{group: pid, mark: []byte(mark), born: root.born}
}

func readStat(pid int) (s stat, ok bool) {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // it may have ended
	// The name, in brackets, may hold anything. proc_pid_stat(5) numbers the rest from 3.
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) < 20 {
		return s, false
	}
	s.pid, s.dead, s.stopped = pid, fields[0] == "Z", fields[0] == "T"
	s.parent, _ = strconv.Atoi(fields[1])
	s.group, _ = strconv.Atoi(fields[2])
	s.born, _ = strconv.ParseUint(fields[19], 10, 64)
	return s, true
}

// members returns the command and its descendants that are alive, by process id.
func (t *tree) members() map[int]stat {
	if t == nil {
		return nil
	}
	younger := t.younger()
	ours := map[int]bool{}
	var belongs func(s stat) bool
	belongs = func(s stat) bool {
		if _, known := ours[s.pid]; !known {
			ours[s.pid] = false
			parent, young := younger[s.parent]
			ours[s.pid] = s.group == t.group || young && belongs(parent) || !young && t.marks(s.pid)
		}
		return ours[s.pid]
	}
	members := map[int]stat{}
	for pid, s := range younger {
		if !s.dead && belongs(s) {
			members[pid] = s
		}
	}
	return members
}

// strays lists the descendants that have left the process group.
func (t *tree) strays() (pids []int) {
	for pid, s := range t.members() {
		if s.group != t.group {
			pids = append(pids, pid)
		}
	}
	return pids
}

// groupRuns reports whether some thread in the process group has not stopped.
func (t *tree) groupRuns() bool {
	for pid, s := range t.members() {
		if s.group != t.group {
			continue
		}
		threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
		for _, entry := range threads {
			id, _ := strconv.Atoi(entry.Name())
			if thread, ok := readStat(id); ok && !thread.stopped && !thread.dead {
				return true
			}
		}
	}
	return false
}

// roots lists the members whose parent is not a member: the command, and the orphans.
func (t *tree) roots() (pids []int) {
	members := t.members()
	for pid, s := range members {
		if _, hasParent := members[s.parent]; !hasParent {
			pids = append(pids, pid)
		}
	}
	return pids
}

// younger returns the processes that began with the command or after it.
func (t *tree) younger() map[int]stat {
	entries, _ := os.ReadDir("/proc")
	younger := map[int]stat{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, ok := readStat(pid); ok && s.born >= t.born && pid != os.Getpid() {
				younger[pid] = s
			}
		}
	}
	return younger
}

func (t *tree) marks(pid int) bool {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environment, t.mark)
}

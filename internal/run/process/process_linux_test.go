package process_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/run/process"
)

func TestShutdownSignalsAWorkerOnlyOnceItsParentHasGone(t *testing.T) {
	// The worker says that it is ready, and finishes when the file $1 appears.
	const worker = `sh -c 'trap "echo signalled; exit" TERM; echo ready; until [ -e "$1" ]; do sleep 0.05; done; echo finished' worker "$1" &`
	for name, c := range map[string]struct{ script, want string }{
		"a parent that waits for it": {`trap 'sleep 0.2; touch "$1"; wait; exit' TERM; ` + worker + ` wait`, "finished\n"},
		"a parent that exits":        {worker + ` wait`, "signalled\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command("sh", "-c", c.script, "parent", t.TempDir()+"/finish")
			cmd.Stdout = w
			p, err := process.StartTree(cmd)
			if err != nil {
				t.Fatal(err)
			}
			_ = w.Close()
			output := bufio.NewReader(r)
			_, _ = output.ReadString('\n')
			p.Shutdown(time.Minute)
			if said, _ := io.ReadAll(output); string(said) != c.want {
				t.Errorf("the worker said %q, want %q", said, c.want)
			}
		})
	}
}

func TestAWorkerCanPrintUntilItHasShutDown(t *testing.T) {
	const script = `sh -c 'trap "sleep 2; echo finished; exit" TERM; echo ready; while :; do sleep 0.05; done' & wait`
	r, w := io.Pipe()
	cmd := exec.Command("sh", "-c", script)
	cmd.Stdout = w
	p, err := process.StartTree(cmd)
	if err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(r)
	_, _ = output.ReadString('\n')
	go func() {
		p.Shutdown(time.Minute)
		_ = w.Close()
	}()
	if said, _ := io.ReadAll(output); string(said) != "finished\n" {
		t.Errorf("the worker said %q", said)
	}
}

func TestHaltReturnsOnlyOnceTheProcessHasStopped(t *testing.T) {
	cmd := exec.Command("sleep", "60")
	p, err := process.StartTree(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	p.Halt()
	if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", cmd.Process.Pid)); !bytes.Contains(stat, []byte(") T ")) {
		t.Errorf("it still runs: %s", stat)
	}
}

package process

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

// outputGrace bounds the wait for output that a descendant keeps open.
const outputGrace = time.Second

// output copies what a command prints to its writers. os/exec would do that too, but it
// can only stop at a fixed time after the command's exit. That would break the pipe of a
// service that is still shutting down when the shell that started it has gone.
type output struct {
	readEnds, writeEnds []*os.File
	copying             sync.WaitGroup
}

// pipeOutput puts a pipe in the place of each of cmd's writers that is not a file.
func pipeOutput(cmd *exec.Cmd) (*output, error) {
	o, shared := new(output), cmd.Stdout == cmd.Stderr
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		to := *stream
		if _, isFile := to.(*os.File); isFile || to == nil {
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			o.started()
			return nil, err
		}
		o.readEnds, o.writeEnds, *stream = append(o.readEnds, r), append(o.writeEnds, w), w
		o.copying.Go(func() {
			_, _ = io.Copy(to, r) // if the writer fails, the command learns so from its broken pipe
			_ = r.Close()
		})
		if shared {
			cmd.Stderr = w
		}
	}
	return o, nil
}

// started closes our copies of the ends that the command writes to.
func (o *output) started() {
	for _, w := range o.writeEnds {
		_ = w.Close()
	}
}

// finish returns when the output has ended. If that takes more than outputGrace, it
// stops copying, unless keepOpen is set.
func (o *output) finish(keepOpen *atomic.Bool) {
	ended := make(chan struct{})
	go func() {
		o.copying.Wait()
		close(ended)
	}()
	for waits := true; waits; waits = keepOpen.Load() {
		select {
		case <-ended:
			return
		case <-time.After(outputGrace):
		}
	}
	for _, r := range o.readEnds {
		_ = r.Close()
	}
	<-ended
}
